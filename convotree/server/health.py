"""Health checks and metrics."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from convotree import telemetry
from convotree.errors import ForbiddenError, UnavailableError
from convotree.server.access import caller_of, gate_of
from convotree.store import workload
from convotree.store.database import Database

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that has each process keep its metrics in a file that the others can read."""

_PATIENCE_SECONDS = 5


async def _alive(_: Request) -> Response:
    return PlainTextResponse("ok\n")


async def _ready(request: Request) -> Response:
    keyring = gate_of(request.scope).keyring
    if keyring.is_stopping:
        return PlainTextResponse("The server is stopping.\n", 503)
    # Anyone may ask, and this query is shared by all who ask at once.
    if not await keyring.refresh():
        return PlainTextResponse("Neo4j does not answer.\n", 503)
    return PlainTextResponse("ok\n")


async def _metrics(request: Request) -> Response:
    caller = caller_of(request.scope)
    if caller.store.user is not None:
        raise ForbiddenError("The metrics need a credential that names no user.")
    own = MultiProcessCollector(None) if METRICS_FOLDER in os.environ else telemetry.REGISTRY  # type: ignore[no-untyped-call]
    scrape = _Scrape([*await _database_gauges(caller.runtime.database), *own.collect()])
    return Response(generate_latest(scrape), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _database_gauges(database: Database) -> list[Metric]:
    """They describe the database, so every server on it reports the same."""
    waiting = GaugeMetricFamily(
        "convotree_backlog", "Messages and jobs that wait for background work.", labels=["stage"]
    )
    failed = GaugeMetricFamily(
        "convotree_backlog_failed", "Messages that background work gave up on.", labels=["stage"]
    )
    stages = []
    with suppress(TimeoutError, UnavailableError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            stages = await workload.by_stage(database)
    for stage in stages:
        waiting.add_metric([stage.name], stage.waiting)
        if stage.failed is not None:
            failed.add_metric([stage.name], stage.failed)
    is_up = GaugeMetricFamily("convotree_neo4j_up", "Whether Neo4j answers.", int(bool(stages)))
    return [is_up, waiting, failed]


@dataclass
class _Scrape(Collector):
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


routes: list[BaseRoute] = [
    Route("/healthz", _alive),
    Route("/readyz", _ready),
    Route("/metrics", _metrics),
]
