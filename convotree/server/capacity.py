"""Bounds what one process takes on at once, and with that every queue behind it."""

from convotree.errors import UnavailableError
from convotree.settings import Settings


class Capacity:
    """An amount that callers borrow from. No one holder can take its last tenth."""

    def __init__(self, settings: Settings, limit: str) -> None:
        self._limit = limit
        self._size: int = getattr(settings, limit)
        self._reserve = self._size // 10
        self._held: dict[str, int] = {}
        self.in_use = 0

    def take(self, holder: str, amount: int = 1, beside: int = 0) -> None:
        """`beside` is what the same request has taken before."""
        held, left = self._held.get(holder, 0) + amount, self._size - self.in_use - amount
        # Something larger than the whole is let in alone, or it never would be.
        if self.in_use > beside and left < (self._reserve if held > self._reserve else 0):
            raise UnavailableError(
                f"The server is busy (CONVOTREE_{self._limit.upper()}). Try again shortly."
            )
        self._held[holder] = held
        self.in_use += amount

    def give_back(self, holder: str, amount: int = 1) -> None:
        self.in_use -= amount
        if held := self._held.pop(holder, 0) - amount:
            self._held[holder] = held
