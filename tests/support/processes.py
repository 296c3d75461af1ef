"""`convotree serve` in a process of its own."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx

from tests.support.api import Api, eventually


@contextmanager
def server_process(environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    api = Api(f"http://127.0.0.1:{port}")

    def is_up():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return api.http.get("/healthz").is_success

    with (
        api.http,
        subprocess.Popen(
            [sys.executable, "-m", "convotree", "serve", "--port", str(port)],
            env=os.environ | environment | {"CONVOTREE_BACKGROUND": "false"},
        ) as process,
    ):
        try:
            eventually(is_up)
            yield api
        finally:
            process.terminate()
