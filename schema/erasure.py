"""Erasure."""

import strawberry
from strawberry import ID

from convotree.resolvers import erasure
from convotree.schema.basics import DateTime
from convotree.schema.fields import Argument, attribute, field


@strawberry.type(description="What an erasure removed. It names nobody, so it is safe to keep.")
class ErasureReceipt:
    sessions: int = attribute("The number of sessions.")
    messages: int = attribute("The number of their messages, on all branches.")
    summaries: int = attribute("The number of their stored summaries.")
    entities: int = attribute("The number of entities that nothing else mentioned.")
    relations: int = attribute("The number of relations that had no other evidence.")
    erased_at: DateTime = attribute("When the last of it was gone.")


@strawberry.type
class ErasureMutation:
    erase = field(
        erasure.erase,
        ErasureReceipt,
        "Delete a session or a user's sessions, with the summaries, entities, relations and jobs "
        "that came from them alone. It answers when all is gone, and is safe to repeat. Needs "
        "admin, and exactly one of its arguments.",
        session_id=Argument(ID | None, "The session to erase."),
        user_id=Argument(str | None, "The user whose sessions and entities to erase."),
    )
