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


class Server:
    def __init__(self, variables, *options, workers=1, prefix=()):
        """`prefix` is a command that runs the server, such as one that limits its memory."""
        self._variables = {"PYTHONPATH": str(Path(convotree.__file__).parents[1]), **variables}
        self._command = [*prefix, sys.executable, "-m", "convotree", "serve", *options]
        self._workers = workers
        self._folder = TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self.port = 0
        self.process = None

    def start(self):
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*self._command, "--port", str(self.port), "--workers", str(self._workers)],
                env=os.environ | self._variables,
                cwd=self._folder.name,
                stderr=log,
            )
        return self

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.log
            return self.log.count('"Ready."') >= self._workers and self.is_listening()

        eventually(is_ready, seconds=600)
        self.port = int(re.search(r":(\d+)/graphql", self.log)[1])
        return self

    def is_listening(self):
        sockets = psutil.Process(self.process.pid).net_connections("tcp")
        return any(each.status == psutil.CONN_LISTEN for each in sockets)

    def client(self):
        return Api(f"http://127.0.0.1:{self.port}", key=self._variables.get("CONVOTREE_API_KEY"))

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
