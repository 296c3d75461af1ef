"""What an extractor reports. Nothing in it is trusted yet."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Name(NamedTuple):
    text: str
    type: str
    """Empty for a proper noun of unknown kind, which counts only if it names a known entity."""
    is_guess: bool = False
    """The type holds only if the conversation gives this name no other."""


class Claim(NamedTuple):
    """A relation between two names."""

    source: str
    type: str
    target: str


class Findings(NamedTuple):
    names: list[Name]
    claims: list[Claim]


class Extractor(Protocol):
    confidence: float
    """A fixed figure for all that it finds: neither extractor gives a calibrated one."""

    async def find(self, texts: Sequence[str]) -> list[Findings]:
        """One result for each text. Together they are a few thousand characters at most."""
