import asyncio
from contextlib import contextmanager

import pytest
from convotree_client import AsyncClient, Client, exchange


class Awaited:
    """An AsyncClient behind a blocking face, so that one test serves both clients."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        method = getattr(self._client, name)
        return lambda *arguments, **named: self._runner.run(method(*arguments, **named))


@contextmanager
def _awaited(*arguments, **options):
    with asyncio.Runner() as runner:
        client = AsyncClient(*arguments, **options)
        yield Awaited(client, runner)
        runner.run(client.aclose())


@pytest.fixture(params=[Client, _awaited], ids=["sync", "async"])
def connect(request):
    return request.param


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(exchange, "_FIRST_PAUSE", 0.001)


@pytest.fixture
def indexing(wiped, cohere, serve):
    """A server that makes its messages searchable, and waits for that even on a loaded machine."""
    return serve(
        **cohere.settings, background=True, background_extractor="none", index_wait_seconds=25
    )
