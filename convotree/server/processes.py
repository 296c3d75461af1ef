"""The processes of `convotree serve`: their socket, their signals, and what each sets up."""

import asyncio
import logging
import multiprocessing
import os
import signal
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType

import psutil
import uvicorn
from starlette.applications import Starlette
from uvicorn.supervisors import Multiprocess

from convotree.errors import SetupError
from convotree.server.access import Gate
from convotree.server.app import create_app
from convotree.server.garbage import collect_by_size
from convotree.server.health import METRICS_FOLDER
from convotree.server.logs import configure_logging
from convotree.settings import Settings

# Longer than a load balancer keeps an idle connection, so that it is never we who close first.
_KEEP_ALIVE_SECONDS = 75
_WORKER_PATIENCE_SECONDS = 60
_TRACE_ENDPOINTS = {"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"}

logger = logging.getLogger(__name__)


@contextmanager
def bound(host: str, port: int) -> Iterator[socket.socket]:
    """A socket that refuses connections until a server is ready to listen on it."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        try:
            listener.bind((host, port))
        except OSError as error:
            raise SetupError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
        yield listener


def run(settings: Settings, listener: socket.socket, workers: int) -> None:
    """Serve until a signal comes, then finish the requests in flight."""
    config = uvicorn.Config(
        f"{__name__}:worker_app",
        factory=True,
        workers=workers,
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        ws_max_size=settings.max_request_bytes,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_lame_duck=settings.lame_duck_seconds,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        timeout_worker_healthcheck=_WORKER_PATIENCE_SECONDS,
    )
    if workers == 1:
        uvicorn.Server(config).run([listener])
        return
    with TemporaryDirectory(prefix="convotree-metrics-") as folder:
        os.environ.setdefault(METRICS_FOLDER, folder)
        supervisor = _Supervisor(config, [listener])
        supervisor.run()
    if any(worker.exitcode == uvicorn.config.STARTUP_FAILURE for worker in supervisor.processes):
        raise SetupError("A server process could not start: see the log above.")


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        """While its copy of the socket is open, new clients wait for workers that have left."""
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def worker_app() -> Starlette:
    """The app, with what only the owner of a process may do: its log, signals and traces."""
    settings = Settings()
    configure_logging(settings)
    flush_traces = _export_traces()
    app = create_app(settings)
    serving = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with serving(app):
            _on_stop_signals(app.state.runtime.shared(Gate).keyring.stop)
            if parent := multiprocessing.parent_process():
                _stop_with(parent)
                _forget_dead_workers()
            app.state.runtime.spawn(collect_by_size())
            logger.info("Ready.")
            yield
        flush_traces()

    app.router.lifespan_context = lifespan
    return app


def _export_traces() -> Callable[[], object]:
    if not any(map(os.environ.get, _TRACE_ENDPOINTS)):
        return lambda: None
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    os.environ.setdefault("OTEL_SERVICE_NAME", "convotree")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return provider.shutdown


def _on_stop_signals(notify: Callable[[], None]) -> None:
    """uvicorn tells an app of a stop only after its last response, and a stream has no last."""
    loop = asyncio.get_running_loop()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def handle(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(notify)
        if callable(handler := handlers[signal.Signals(number)]):
            handler(number, frame)

    for number in handlers:
        signal.signal(number, handle)


def _stop_with(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker that outlived `kill -9` of its parent would keep the port from the next server."""
    loop = asyncio.get_running_loop()

    def stop() -> None:
        loop.remove_reader(parent.sentinel)
        signal.raise_signal(signal.SIGTERM)

    if os.name == "posix":
        loop.add_reader(parent.sentinel, stop)


def _forget_dead_workers() -> None:
    """Their counts go on adding up, but their requests are in progress no longer."""
    for file in Path(os.environ[METRICS_FOLDER]).glob("gauge_live*.db"):
        if not psutil.pid_exists(int(file.stem.rpartition("_")[2])):
            file.unlink(missing_ok=True)
