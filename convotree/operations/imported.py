"""A conversation on its way in, whichever format it came from."""

import hashlib
from dataclasses import dataclass

from convotree.inputs import NewMessage
from convotree.records import JsonText, Timestamp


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
    """Only our own export has these two."""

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

    def path_to(self, place: int | None) -> list[int]:
        """The places of a message and its ancestors, root first."""
        path = []
        while place is not None:
            path.append(place)
            place = self.messages[place].parent
        return path[::-1]
