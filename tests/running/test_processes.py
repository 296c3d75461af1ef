"""Real commands on a local Neo4j of their own. A start takes seconds, so the tests share them."""

import os
import signal
from contextlib import ExitStack

import psutil
import pytest

from convotree.localdb.home import Home
from tests.support.api import ADD, eventually
from tests.support.servers import Server, run_command

PATIENCE = 300


class DataFolder(ExitStack):
    def __init__(self, path):
        super().__init__()
        self.home = Home(path / "neo4j")
        self._variables = {
            "CONVOTREE_DATA_DIR": str(path),
            "CONVOTREE_BACKGROUND": "false",
        }
        self._servers = []

    def run(self, *words):
        return run_command(self._variables, *words)

    def start_server(self):
        server = self.enter_context(Server(self._variables)).wait_until_ready()
        api = server.client()
        self.enter_context(api.http)
        api.process = server.process
        self._servers.append(api)
        return api

    def server(self):
        running = (api for api in self._servers if api.process.poll() is None)
        return next(running, None) or self.start_server()


def end(server, signal_number):
    server.process.send_signal(signal_number)
    server.process.wait(PATIENCE)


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
    messages = [{"role": "USER", "content": "during"}]
    assert server.error(ADD, sessionId="crash", messages=messages)[0] == "UNAVAILABLE"
    assert server.error("{ sessions { totalCount } }")[0] == "UNAVAILABLE"
    eventually(lambda: "errors" not in server.send("{ sessions { totalCount } }"), PATIENCE)
    server.add("crash", "after")
    assert server.contents("crash") == ["before", "after"]


def test_neo4j_outlives_a_killed_server_only_while_another_uses_it(folder):
    first, second = folder.server(), folder.start_server()
    first.add("killed", "one")
    neo4j = folder.home.process()

    end(first, signal.SIGKILL)
    second.add("killed", "two")
    assert folder.home.process() == neo4j

    end(second, signal.SIGKILL)
    eventually(lambda: folder.home.process() is None, PATIENCE)
    assert folder.server().contents("killed") == ["one", "two"]


def test_ctrl_c_stops_both_and_a_backup_then_restores_elsewhere(folder, tmp_path):
    server = folder.server()
    question, _ = server.add("kept", "question", "answer")
    server.add("kept", "another answer", parentId=question)
    dump, damaged = tmp_path / "backups/all.dump", tmp_path / "damaged.dump"

    # A terminal signals a whole process group, which Neo4j must not be in.
    assert os.getpgid(folder.home.process().pid) != os.getpgid(server.process.pid)
    end(server, signal.SIGINT)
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
