"""`convotree serve` as an operator runs it: with signals, restarts and a log."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import convotree
from tests.support.api import Api, eventually


def environment_with(variables):
    """A developer's own database, keys and paid services stay out of it."""
    own = ("NEO4J_", "CO_API_", "CONVOTREE_API_KEY", "CONVOTREE_JWT_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    return kept | {"PYTHONPATH": str(Path(convotree.__file__).parents[1])} | variables


def run_command(variables, *words):
    """`convotree ...` in a process of its own, away from any `.env`."""
    with TemporaryDirectory() as folder:
        return subprocess.run(
            [sys.executable, "-m", "convotree", *words],
            env=environment_with(variables),
            cwd=folder,
            capture_output=True,
            text=True,
        )


class Server:
    def __init__(self, variables, *options, workers=1):
        self._variables = variables
        self._command = [sys.executable, "-m", "convotree", "serve", *options]
        self._workers = workers
        self._folder = TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self.url = None
        self.process = None

    def start(self):
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*self._command, "--port", "0", "--workers", str(self._workers)],
                env=environment_with(self._variables),
                cwd=self._folder.name,
                stderr=log,
            )
        return self

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.log
            return self.log.count('"Ready."') >= self._workers and self.is_listening()

        eventually(is_ready, seconds=600)
        self.url = re.search(r"(http://\S+)/graphql", self.log)[1]
        return self

    def is_listening(self):
        sockets = psutil.Process(self.process.pid).net_connections("tcp")
        return any(each.status == psutil.CONN_LISTEN for each in sockets)

    def client(self):
        return Api(self.url, key=self._variables.get("CONVOTREE_API_KEY"))

    @property
    def log(self):
        return self._log.read_text()

    @property
    def events(self):
        return [json.loads(line) for line in self.log.splitlines()]

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if "--multiprocessing-fork" in child.cmdline()]

    def stop(self, number=signal.SIGTERM):
        with suppress(ProcessLookupError):
            self.process.send_signal(number)
        return self.process.wait(300)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()


def variables_for(address, tenant):
    return {
        "NEO4J_URI": address.uri,
        "NEO4J_USERNAME": address.username,
        "NEO4J_PASSWORD": address.password,
        "CONVOTREE_DEFAULT_TENANT": tenant,
    }
