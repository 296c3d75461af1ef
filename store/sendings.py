"""How a message was first sent. No field of the API shows it, but an export must keep it."""

from collections.abc import Sequence
from typing import NamedTuple

from convotree.store.scope import Store


class Sending(NamedTuple):
    """Named as the Message's properties are."""

    fingerprint: str | None = None
    """Of the input, which a retry must repeat, whatever has become of the message since."""
    skip_embedding: bool | None = None
    skip_entities: bool | None = None


async def of_messages(store: Store, ids: Sequence[str]) -> dict[str, Sending]:
    """Messages that were sent with no external id and no option are left out."""
    [(rows,)] = await store.read(
        """UNWIND $ids AS id MATCH (m:Message {id: id}) USING INDEX SEEK m:Message(id)
        WHERE m.tenant = $tenant
        WITH m, [m.fingerprint, m.skip_embedding, m.skip_entities] AS sending
        WHERE any(value IN sending WHERE value IS NOT NULL)
        RETURN collect([m.id, sending])""",
        ids=ids,
    )
    return {message_id: Sending(*sending) for message_id, sending in rows}
