"""Bounds what one process takes on at once, and with that every queue behind it."""

import asyncio

from convotree.errors import UnavailableError
from convotree.settings import Settings

SMALL_BYTES = 64 * 1024
"""Data of this size needs no room: the number of requests and streams bounds it."""


class Capacity:
    """An amount that callers borrow from. No one holder can take its last tenth."""

    def __init__(self, settings: Settings, limit: str) -> None:
        self._limit = limit
        self._size: int = getattr(settings, limit)
        self._reserve = self._size // 10
        self._held: dict[str, int] = {}
        self.held_by_waiters = 0
        self._freed = asyncio.Event()
        self.in_use = 0

    def has_room(self, holder: str, amount: int, beside: int) -> bool:
        """What does not fit is let in if only `beside` is in use, or it never would be."""
        held, left = self._held.get(holder, 0) + amount, self._size - self.in_use - amount
        return self.in_use <= beside or left >= (self._reserve if held > self._reserve else 0)

    def take(self, holder: str, amount: int = 1, beside: int = 0) -> None:
        if not self.has_room(holder, amount, beside):
            raise self.refusal()
        self._held[holder] = self._held.get(holder, 0) + amount
        self.in_use += amount

    async def take_when_free(self, holder: str, amount: int, beside: int) -> None:
        """When all that hold some wait for more, one goes ahead, or none ever would."""
        self.held_by_waiters += beside
        try:
            while not self.has_room(holder, amount, self.held_by_waiters):
                self._freed.clear()
                await self._freed.wait()
            self.take(holder, amount, self.held_by_waiters)
        finally:
            self.held_by_waiters -= beside

    def give_back(self, holder: str, amount: int = 1) -> None:
        self.in_use -= amount
        if held := self._held.pop(holder, 0) - amount:
            self._held[holder] = held
        self._freed.set()

    def refusal(self) -> UnavailableError:
        return UnavailableError(
            f"The server is busy (CONVOTREE_{self._limit.upper()}). Try again shortly."
        )


class Capacities:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.requests = Capacity(settings, "max_concurrent_requests")
        self.streams = Capacity(settings, "max_streams")
        self.memory = Capacity(settings, "max_concurrent_bytes")


class Loan:
    """What one request, stream or operation on a socket has: a place, and room for its data."""

    def __init__(self, capacities: Capacities, holder: str, *, is_stream: bool = False) -> None:
        self._capacities = capacities
        self._memory = capacities.memory
        self._holder = holder
        self._place = capacities.streams if is_stream else capacities.requests
        self._place.take(holder)
        self._is_over = self._was_refused = False
        self.size = 0
        self.is_patient = True
        """Whether `make_room` waits. What a client can simply ask for again is refused at once."""

    def become_stream(self) -> None:
        self._capacities.streams.take(self._holder)
        self._place.give_back(self._holder)
        self._place = self._capacities.streams

    def grow(self, size: int) -> None:
        """Let the data be this many bytes. UnavailableError if others have the room."""
        if self._lacks(size):
            self._memory.take(self._holder, size - self.size, beside=self.size)
            self.size = size

    async def grow_when_free(self, size: int) -> None:
        """LimitExceededError after a request's time, which no client takes for "send it again"."""
        if not self._lacks(size):
            return
        limits, more = self._capacities.settings, size - self.size
        try:
            async with asyncio.timeout(limits.max_request_seconds):
                await self._memory.take_when_free(self._holder, more, beside=self.size)
        except TimeoutError:
            raise limits.exceeded("max_request_seconds", "The wait for memory") from None
        self.size += more
        if self._is_over:
            self.shrink(0)
            raise self._memory.refusal()

    async def make_room(self, size: int) -> None:
        # One that is under way waits too, or queries that grow in step would all be refused.
        # One that has failed already must not take that turn from those that can still answer.
        has_turn = self.size and not (self._was_refused or self._memory.held_by_waiters)
        if self.is_patient or has_turn:
            await self.grow_when_free(size)
            return
        try:
            self.grow(size)
        except UnavailableError:
            self._was_refused = True
            raise

    def shrink(self, size: int) -> None:
        self._was_refused = False
        if size < self.size:
            self._memory.give_back(self._holder, self.size - size)
            self.size = size

    def give_back(self) -> None:
        self._is_over = True
        self.shrink(0)
        self._place.give_back(self._holder)

    def _lacks(self, size: int) -> bool:
        if size <= self.size + SMALL_BYTES:
            return False
        # A load can outlive its request, and nobody would give back what it took.
        if self._is_over:
            raise self._memory.refusal()
        return True
