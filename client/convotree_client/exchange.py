"""One GraphQL request with its retries. It does no I/O: it yields what to send, and when."""

import itertools
import json
import random
from collections.abc import Generator, Mapping
from typing import Any, NamedTuple

import httpx

from convotree_client.errors import ConvotreeError, UnavailableError, error_for

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
# What the statuses of a proxy or a load balancer mean, when their body is not ours.
_CODES = {
    401: "UNAUTHENTICATED",
    403: "FORBIDDEN",
    **dict.fromkeys((413, 429), "LIMIT_EXCEEDED"),
    **dict.fromkeys((408, 502, 503, 504), "UNAVAILABLE"),
}


class Attempt(NamedTuple):
    pause: float
    body: bytes


type Outcome = httpx.Response | httpx.RequestError
type Steps[T] = Generator[Attempt, Outcome, T]


def exchange(
    document: str, variables: Mapping[str, Any] | None, *, retries: int, repeatable: bool
) -> Steps[dict[str, Any]]:
    """A request that is not `repeatable` is sent again only if it cannot have been executed."""
    body = json.dumps({"query": document, "variables": variables}, allow_nan=False).encode()
    pause = 0.0
    for attempt in itertools.count():
        outcome = yield Attempt(pause, body)
        try:
            return _data(outcome)
        except ConvotreeError as error:
            pause = _pause(outcome, attempt)
            is_safe = _was_turned_away(outcome) or (
                repeatable and isinstance(error, UnavailableError)
            )
            if not is_safe or attempt >= retries or pause > _LONGEST_PAUSE:
                raise
    raise AssertionError


def _data(outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, httpx.RequestError):
        reason = f"No answer from {_address(outcome)} ({type(outcome).__name__})."
        raise error_for("UNAVAILABLE", reason) from outcome
    try:
        answer = outcome.json()
    except ValueError:
        answer = None
    match answer:
        case {"errors": [{"message": str(message), "extensions": {"code": str(code)}}, *_]}:
            raise error_for(code, message)
        case {"data": dict(data)} if outcome.is_success:
            return data
    reason = f"{_address(outcome)} answered HTTP {outcome.status_code}, and not as convotree does."
    raise error_for(_CODES.get(outcome.status_code, "INTERNAL"), reason)


def _address(outcome: Outcome) -> httpx.URL:
    return outcome.request.url.copy_with(userinfo=b"")


def _was_turned_away(outcome: Outcome) -> bool:
    if isinstance(outcome, httpx.Response):
        return outcome.status_code == httpx.codes.TOO_MANY_REQUESTS
    return isinstance(outcome, _NEVER_SENT)


def _pause(outcome: Outcome, attempt: int) -> float:
    backoff = min(_FIRST_PAUSE * 2.0**attempt, _LONGEST_PAUSE) * random.uniform(0.5, 1)
    asked = outcome.headers.get("retry-after", "") if isinstance(outcome, httpx.Response) else ""
    return max(backoff, int(asked)) if asked.isdecimal() else backoff
