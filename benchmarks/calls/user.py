"""Makes the requests of calls.toml, each by the interface that it names."""

import shlex
import subprocess
import sys
from string import Template
from typing import Any
from uuid import uuid4

import httpx
import orjson

from benchmarks.calls import catalog
from benchmarks.calls.inputs import Input
from tests.support.servers import Server, environment_with

_JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


def command(variables: dict[str, str], *arguments: str) -> bytes:
    return subprocess.run(
        [sys.executable, "-m", "convotree", *arguments],
        env=environment_with(variables),
        stdout=subprocess.PIPE,
        check=True,
    ).stdout


class User:
    """One input's tenant. Each value in an answer becomes a variable, under its key."""

    def __init__(self, size: Input, url: str, key: str, environment: dict[str, str]) -> None:
        headers = {"Authorization": f"Bearer {key}"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False)
        self._environment = environment
        self.variables: dict[str, Any] = {
            "tenant": size.tenant,
            "deep": size.sessions - 100,
            "characters": size.characters,
            "message": "A few words. " * (size.characters // 13) + "." * (size.characters % 13),
            "batch": [{"role": "USER", "content": "A few words."}] * size.forks,
        }

    def start_over(self) -> None:
        self.variables["fresh"] = f"scratch-{uuid4()}"

    def send(self, request: str) -> bytes:
        """The answer, not yet read, so that reading it is not timed."""
        if catalog.is_graphql(request):
            text, names, _ = catalog.document(request)
            given = {name: self.variables[name] for name in names}
            return self._post("/graphql", {"query": text, "variables": given})
        interface, rest = Template(request).substitute(self.variables).split(" ", 1)
        if interface == "GET":
            return self.http.get(rest).raise_for_status().content
        if interface == "mcp":
            name, arguments = rest.split(" ", 1)
            call = {"name": name, "arguments": orjson.loads(arguments)}
            envelope = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            return self._post("/mcp", envelope)
        if rest == "serve":
            with Server(self._environment) as server:
                server.wait_until_ready().process.kill()
            return b""
        return command(self._environment, *shlex.split(rest))

    def read(self, request: str, answer: bytes) -> None:
        """Raises if the request failed."""
        if catalog.is_graphql(request) or request.startswith("mcp"):
            parsed = orjson.loads(answer)
            is_unfinished = any(f'"state":"{s}"'.encode() in answer for s in ("FAILED", "RUNNING"))
            if {"error", "errors"} & parsed.keys() or b'"isError":true' in answer or is_unfinished:
                raise RuntimeError(f"{request} failed: {answer[:500].decode()}")
            self._learn(parsed)

    def ask(self, *requests: str) -> None:
        for request in requests:
            self.read(request, self.send(request))

    def is_indexed(self) -> bool:
        self.ask("{ status { pendingIndexing } }")
        return not self.variables["pendingIndexing"]

    def _post(self, path: str, body: object) -> bytes:
        return self.http.post(path, content=orjson.dumps(body), headers=_JSON).content

    def _learn(self, value: object, key: str = "") -> None:
        if isinstance(value, dict):
            for name, item in value.items():
                self._learn(item, name)
        elif isinstance(value, list):
            for item in value[-1:]:
                self._learn(item, key)
        else:
            self.variables[key] = value
