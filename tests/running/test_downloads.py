import asyncio
import hashlib
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from convotree.downloads import ATTEMPTS, PinnedFile, fetch_files
from convotree.errors import SetupError
from convotree.localdb.releases import fetch_jars
from convotree.settings.database import DatabaseSettings

CONTENTS = {f"{number}.jar": bytes([number]) * 100_000 for number in range(12)}


class Mirror(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.contents = dict(CONTENTS)
        self.breaks = Counter()
        self.requests = Counter()

    def handle_error(self, request, client_address):
        """Clients hang up when another download has failed."""

    def fetch(self, folder):
        files = [
            PinnedFile(name, f"{self.url}/{name}", hashlib.sha256(content).hexdigest())
            for name, content in CONTENTS.items()
        ]
        return fetch_files("the jars", files, folder)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        self.server.requests[name] += 1
        content = self.server.contents.get(name)
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        is_broken = self.server.requests[name] <= self.server.breaks[name]
        return self.wfile.write(content[:1000] if is_broken else content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror():
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache" / "jars"


def stored(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_two_fetches_at_once_download_each_file_once_and_show_progress(mirror, folder, capsys):
    async def both():
        await asyncio.gather(mirror.fetch(folder), mirror.fetch(folder))

    asyncio.run(both())

    assert stored(folder) == CONTENTS
    assert set(mirror.requests.values()) == {1}
    output = capsys.readouterr()
    assert "12/12" in output.err
    assert output.out == ""


def test_a_broken_off_file_is_tried_again(mirror, folder):
    mirror.breaks["3.jar"] = 1

    asyncio.run(mirror.fetch(folder))

    assert stored(folder) == CONTENTS


def test_a_failed_fetch_resumes_with_the_files_that_it_lacks(mirror, folder):
    mirror.breaks["3.jar"] = ATTEMPTS
    with pytest.raises(SetupError, match=r"^Could not fetch the jars: 3\.jar: .+$"):
        asyncio.run(mirror.fetch(folder))
    arrived = stored(folder)
    assert arrived
    assert "3.jar" not in arrived
    (folder / "3.jar.part").write_bytes(b"left by a process that was killed")

    asyncio.run(mirror.fetch(folder))

    assert stored(folder) == CONTENTS
    assert {mirror.requests[name] for name in arrived} == {1}


def test_a_file_with_another_hash_is_never_kept(mirror, folder):
    mirror.contents["5.jar"] = b"something else"

    with pytest.raises(SetupError, match=r"5\.jar: it does not have its pinned SHA-256"):
        asyncio.run(mirror.fetch(folder))

    assert stored(folder).items() < CONTENTS.items()


def test_neo4j_is_asked_of_the_mirror_by_its_maven_paths(mirror, tmp_path):
    settings = DatabaseSettings(cache_dir=tmp_path, maven_mirror=f"{mirror.url}/maven/")

    with pytest.raises(SetupError, match=r"Could not fetch Neo4j .* answered HTTP 404"):
        asyncio.run(fetch_jars(settings))

    for path in mirror.requests:
        root, *_, artifact, version, name = path.split("/")
        assert root == "maven"
        assert name.startswith(f"{artifact}-{version}")
    assert mirror.requests
