"""The rate limit: a bucket for each credential, which holds a minute's worth of requests."""

import math
from time import monotonic_ns

from convotree.errors import LimitExceededError
from convotree.server.credentials import Credential
from convotree.settings import Settings

_SECOND = 10**9
_MINUTE = 60 * _SECOND


class RateLimitedError(LimitExceededError):
    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after

    @property
    def extensions(self) -> dict[str, object]:
        return {**super().extensions, "retryAfter": self.retry_after}


class Rates:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._full_at: dict[str, int] = {}
        """When each bucket will be full again. A full one needs no entry."""
        self._swept_at = monotonic_ns()

    def charge(self, credential: Credential) -> None:
        limit = "user_rate_limit_per_minute" if credential.user else "rate_limit_per_minute"
        per_minute: int | None = getattr(self._settings, limit)
        if per_minute is None:
            return
        now = monotonic_ns()
        if now > self._swept_at + _MINUTE:
            self._full_at = {name: when for name, when in self._full_at.items() if when > now}
            self._swept_at = now
        debt = max(self._full_at.get(credential.id, now) - now, 0) + _MINUTE // per_minute
        if debt > _MINUTE:
            refusal = self._settings.exceeded(limit, "This credential's rate of requests")
            raise RateLimitedError(str(refusal), math.ceil((debt - _MINUTE) / _SECOND))
        self._full_at[credential.id] = now + debt
