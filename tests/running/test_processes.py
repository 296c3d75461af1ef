"""Real commands on a local Neo4j of their own. A start takes seconds, so the tests share them."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from convotree.localdb.home import Home
from tests.support.api import ADD, Api, eventually

PATIENCE = 180


class Server(Api):
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        super().__init__(f"http://127.0.0.1:{port}")
        self.process = subprocess.Popen(
            **folder.invocation("serve", "--port", port), start_new_session=True
        )

    def is_up(self):
        assert self.process.poll() is None
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").is_success

    def end(self, signal_number):
        """Signals the whole process group, as a terminal does."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal_number)
        self.process.wait(PATIENCE)
        self.http.close()


class DataFolder:
    def __init__(self, path):
        self.path = path
        self.home = Home(path / "neo4j")
        self._servers = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for server in self._servers:
            server.end(signal.SIGKILL)
        eventually(lambda: self.home.process() is None, PATIENCE)

    def invocation(self, *words):
        variables = {
            "CONVOTREE_DATA_DIR": str(self.path),
            "CONVOTREE_BACKGROUND": "false",
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        command = [sys.executable, "-m", "convotree", *map(str, words)]
        return {"args": command, "env": os.environ | variables}

    def run(self, *words):
        return subprocess.run(**self.invocation(*words), capture_output=True, text=True)

    def start_server(self):
        self._servers.append(server := Server(self))
        eventually(server.is_up, PATIENCE)
        return server

    def server(self):
        running = (server for server in self._servers if server.process.poll() is None)
        return next(running, None) or self.start_server()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with DataFolder(tmp_path_factory.mktemp("local") / "my data") as folder:
        yield folder


def test_neo4j_is_private(folder):
    folder.server()
    neo4j = folder.home.process()

    ways_in = [s.laddr for s in neo4j.net_connections("inet") if not s.raddr]
    assert [(ip.removeprefix("::ffff:"), port) for ip, port in ways_in] == [
        ("127.0.0.1", int(folder.home.recall("port")))
    ]
    assert folder.home.path.stat().st_mode & 0o777 == 0o700
    assert (folder.home.path / "state/password").stat().st_mode & 0o777 == 0o600
    assert folder.home.recall("password") not in " ".join(
        neo4j.cmdline() + neo4j.parent().cmdline()
    )


def test_a_command_shares_the_servers_database_and_leaves_it_running(folder):
    server = folder.server()
    server.add("shared", "hello")
    neo4j = folder.home.process()

    assert folder.run("check").returncode == 0

    assert folder.home.process() == neo4j
    assert server.contents("shared") == ["hello"]


@pytest.mark.parametrize("name", ["backup", "restore"])
def test_backup_and_restore_refuse_a_database_in_use(folder, tmp_path, name):
    folder.server()
    (tmp_path / "dump").write_text("an earlier backup")

    result = folder.run(name, tmp_path / "dump")

    assert result.returncode == 1
    assert "must be stopped" in result.stderr
    assert (tmp_path / "dump").read_text() == "an earlier backup"


def test_a_killed_supervisor_is_replaced_while_neo4j_runs_on(folder):
    folder.server()
    neo4j = folder.home.process()
    first = neo4j.parent()

    first.kill()

    def successors():
        children = psutil.Process(folder.server().process.pid).children()
        return [child for child in children if child != first]

    eventually(successors)
    assert folder.home.process() == neo4j


def test_a_killed_neo4j_is_unavailable_and_then_comes_back_with_its_data(folder):
    server = folder.server()
    server.add("crash", "before")
    neo4j = folder.home.process()

    neo4j.kill()

    eventually(lambda: folder.home.process() != neo4j)
    asked = time.monotonic()
    messages = [{"role": "USER", "content": "during"}]
    assert server.error(ADD, sessionId="crash", messages=messages)[0] == "UNAVAILABLE"
    assert server.error("{ sessions { totalCount } }")[0] == "UNAVAILABLE"
    assert time.monotonic() - asked < 20
    eventually(lambda: "errors" not in server.send("{ sessions { totalCount } }"), PATIENCE)
    server.add("crash", "after")
    assert server.contents("crash") == ["before", "after"]


def test_neo4j_outlives_a_killed_server_only_while_another_uses_it(folder):
    first, second = folder.server(), folder.start_server()
    first.add("killed", "one")
    neo4j = folder.home.process()

    first.end(signal.SIGKILL)
    second.add("killed", "two")
    assert folder.run("check").returncode == 0
    assert folder.home.process() == neo4j

    second.end(signal.SIGKILL)
    eventually(lambda: folder.home.process() is None, PATIENCE)
    assert folder.server().contents("killed") == ["one", "two"]


def test_ctrl_c_stops_both_and_a_backup_then_restores_elsewhere(folder, tmp_path):
    server = folder.server()
    question, _ = server.add("kept", "question", "answer")
    server.add("kept", "another answer", parentId=question)
    dump, damaged = tmp_path / "backups/all.dump", tmp_path / "damaged.dump"

    server.end(signal.SIGINT)
    assert folder.home.process() is None

    assert folder.run("backup", dump).returncode == 0
    assert dump.stat().st_mode & 0o777 == 0o600
    damaged.write_bytes(dump.read_bytes()[:-1000])

    with DataFolder(tmp_path / "elsewhere") as elsewhere:
        elsewhere.home.data.mkdir(parents=True)
        (elsewhere.home.data / "older").touch()
        assert elsewhere.run("restore", dump).returncode == 0
        assert len(list(elsewhere.home.path.glob("replaced-*/older"))) == 1

        refused = elsewhere.run("restore", damaged)
        assert refused.returncode == 1
        [line] = refused.stderr.splitlines()
        assert "Could not restore" in line

        restored = elsewhere.server()
        assert restored.contents("kept") == ["question", "another answer"]
        assert restored.contents("kept", "branches: ALL") == [
            "question",
            "answer",
            "another answer",
        ]
