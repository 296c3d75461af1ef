"""A conversation on its way in, whichever format it came from."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

from convotree.inputs import NewMessage
from convotree.records import JsonText, Timestamp
from convotree.store.sendings import Sending

# What one transaction stores of a session. Neo4j holds all of it in memory until the commit.
_SLICE_MESSAGES = 10_000
_SLICE_CHARACTERS = 32_000_000


def slice_length(messages: Iterable[NewMessage]) -> int:
    """How many of these go into one transaction."""
    count = size = 0
    for message in messages:
        if count == _SLICE_MESSAGES or size >= _SLICE_CHARACTERS:
            break
        count += 1
        size += len(message.content) + len(message.parts or "") + len(message.raw or "")
    return count


def digest(*values: object, size: int = 12) -> str:
    text = "\0".join(map(str, values))
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=size).hexdigest()


@dataclass(slots=True)
class ImportedMessage:
    message: NewMessage
    parent: int | None
    """The parent's place in the session's list, which is before this message's."""
    id: str | None = None
    sequence: int | None = None
    sending: Sending | None = None
    """Only our own export has these three."""

    @property
    def key(self) -> str:
        """What tells, in a later import, that this message is already stored.

        Empty in a session whose id stands for its whole content, which so can never grow.
        """
        return self.id or self.message.external_id or ""


@dataclass(slots=True)
class ImportedSession:
    id: str
    user_id: str | None
    title: str | None
    metadata: JsonText | None
    created_at: Timestamp | None
    updated_at: Timestamp | None
    messages: list[ImportedMessage]
    head: int | None
    spare_id: str | None = None
    """Set where another conversation may have taken `id`, and used if one has."""

    def up_to(self, count: int) -> ImportedSession:
        """The session as it was when it had that many messages."""
        if count == len(self.messages):
            return self
        head = max((place for place in self.path_to(self.head) if place < count), default=count - 1)
        return replace(self, messages=self.messages[:count], head=head)

    def fits_one_slice(self) -> bool:
        return self.first_slice() is self

    def first_slice(self) -> ImportedSession:
        return self.up_to(slice_length(item.message for item in self.messages))

    def path_to(self, place: int | None) -> list[int]:
        """The places of a message and its ancestors, root first."""
        path = []
        while place is not None:
            path.append(place)
            place = self.messages[place].parent
        return path[::-1]
