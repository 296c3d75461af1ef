"""Metrics, spans and the request's id. No label or attribute holds a value that a caller chose."""

from contextvars import ContextVar
from time import perf_counter
from types import TracebackType
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

if TYPE_CHECKING:
    from opentelemetry.trace import Span

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
request_span: ContextVar[Span | None] = ContextVar("request_span", default=None)
"""Set only while a request is being traced."""

REGISTRY = CollectorRegistry()
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Timings:
    """A histogram of seconds. `with timings(*labels):` adds the outcome as the last label."""

    def __init__(self, name: str, description: str, *labels: str) -> None:
        self.name = name
        self._histogram = Histogram(
            f"convotree_{name}_seconds", description, labels, registry=REGISTRY, buckets=_BUCKETS
        )
        self._series: dict[tuple[str, ...], Histogram] = {}

    def __call__(self, *labels: str) -> _Timer:
        return _Timer(self, labels)

    def observe(self, labels: tuple[str, ...], seconds: float) -> None:
        if labels not in self._series:
            self._series[labels] = self._histogram.labels(*labels)
        self._series[labels].observe(seconds)


class _Timer:
    __slots__ = ("_labels", "_span", "_started", "_timings", "outcome")

    def __init__(self, timings: Timings, labels: tuple[str, ...]) -> None:
        self._timings = timings
        self._labels = labels
        self._span: Span | None = None
        self.outcome = "ok"

    def __enter__(self) -> _Timer:
        if (parent := request_span.get()) and parent.is_recording():
            from opentelemetry import trace

            name = " ".join((self._timings.name, *self._labels))
            self._span = trace.get_tracer("convotree").start_span(name)
        self._started = perf_counter()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, _: TracebackType | None
    ) -> None:
        if kind:
            self.outcome = "error" if issubclass(kind, Exception) else "cancelled"
        self._timings.observe((*self._labels, self.outcome), perf_counter() - self._started)
        if self._span:
            end_span(self._span, has_failed=self.outcome == "error")


def end_span(span: Span, has_failed: bool) -> None:
    """The exception stays out of it: its message may quote a conversation."""
    from opentelemetry.trace import StatusCode

    if has_failed:
        span.set_status(StatusCode.ERROR)
    span.end()


REQUESTS = Timings("request", "Time until a response began.", "route", "status")
OPERATIONS = Timings("graphql", "Time of a GraphQL operation.", "field", "outcome")
CYPHER = Timings("cypher", "Time spent on Neo4j, with retries.", "kind", "outcome")
MODEL_CALLS = Timings("model_call", "Time of a call to a model.", "provider", "task", "outcome")
ERRORS = Counter("convotree_errors", "Errors sent to clients.", ["code"], registry=REGISTRY)
IN_PROGRESS = Gauge(
    "convotree_requests_in_progress",
    "Requests and streams being served.",
    registry=REGISTRY,
    multiprocess_mode="livesum",
)
