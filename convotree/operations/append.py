"""Storing new messages."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from convotree.errors import BadInputError, ConflictError, NotFoundError
from convotree.inputs import NewMessage, checked_id
from convotree.operations.runtime import Caller
from convotree.operations.sessions import claim_session
from convotree.records import Message, Session
from convotree.store import appends, messages, tree
from convotree.store.appends import Append
from convotree.store.scope import Store


async def add_messages(
    caller: Caller,
    session_id: str,
    new: Sequence[NewMessage],
    *,
    parent_id: str | None = None,
    parent_external_id: str | None = None,
    as_root: bool = False,
    expected_head_id: str | None = None,
    user_id: str | None = None,
    embed: bool = True,
    extract_entities: bool = True,
) -> list[Message]:
    """Store a chain, all or none, and make its end the head."""
    checked_id(caller.settings, session_id, "sessionId")
    owner = caller.owner(user_id)
    if (parent_id is not None) + (parent_external_id is not None) + as_root > 1:
        raise BadInputError("Give at most one of parentId, parentExternalId and asRoot.")
    external_ids = [message.external_id for message in new if message.external_id]
    if len(set(external_ids)) < len(external_ids):
        raise BadInputError("Two of the messages have the same externalId.")
    if not new:
        return []

    request = Append(
        caller.store.tenant,
        session_id,
        new,
        owner,
        [head_id for head_id in (parent_id, expected_head_id) if head_id is not None],
        parent_external_id,
        embed,
        extract_entities,
    )

    async def alone(transaction: Store) -> list[Message]:
        session = await claim_session(transaction, session_id, owner)
        stored = await _stored_prefix(transaction, session, request)
        if len(stored) == len(new):
            return stored
        if expected_head_id not in (None, session.head_id):
            raise ConflictError("expectedHeadId is not the session's head.")
        if stored or as_root:
            anchor = stored[-1].id if stored else None
        else:
            anchor = await _parent(transaction, session, parent_id, parent_external_id)
        if anchor != session.head_id:
            await tree.move_head(transaction, session, anchor)
            await tree.settle(transaction, session)
            stored = await _stored_prefix(transaction, session, request) if stored else []
        rest = replace(
            request,
            messages=new[len(stored) :],
            ids=request.ids[len(stored) :],
            head_ids=(),
            head_external_id=None,
        )
        [added] = await appends.append(lambda text, row: transaction.write(text, **row), [rest])
        assert added is not None
        return stored + added

    # Most appends go under the head, and take one shared statement. Branches, retries, refusals
    # and failures are left to a transaction of their own.
    added = None if as_root else await caller.runtime.appends.submit(request)
    added = added or await caller.store.transaction(alone)
    caller.announce(session_id)
    return added


async def _stored_prefix(transaction: Store, session: Session, request: Append) -> list[Message]:
    """The leading messages that an earlier attempt has stored."""
    found = await appends.already_stored(transaction, session, request)
    prefix = [stored for stored in takewhile(bool, found) if stored]
    if any(found[len(prefix) :]):
        raise ConflictError("A message whose externalId is already stored follows a new one.")
    for stored, message in zip(prefix, request.messages, strict=False):
        if message.external_id and stored.fingerprint != message.fingerprint():
            raise ConflictError("A different message was already sent under this externalId.")
    if not prefix:
        return []
    return [m for m in await messages.by_id(transaction, [stored.id for stored in prefix]) if m]


async def _parent(
    transaction: Store, session: Session, parent_id: str | None, external_id: str | None
) -> str | None:
    if parent_id is not None:
        [parent] = await messages.by_id(transaction, [parent_id])
    elif external_id is not None:
        [parent] = await messages.by_external_id(
            transaction, [(session.conversation_id, external_id)]
        )
    else:
        return session.head_id
    if parent is None:
        raise NotFoundError("The parent message does not exist.")
    if parent.conversation_id != session.conversation_id:
        raise BadInputError("parentId is a message of another session.")
    return parent.id
