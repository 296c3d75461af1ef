"""Storing conversations from a file. A second run stores only what the first did not."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from uuid import UUID, uuid5

from convotree.errors import ConflictError, ConvotreeError, LimitExceededError, StatementError
from convotree.operations.imported import ImportedSession, digest, slice_length
from convotree.records import Session
from convotree.store import imports, sessions, tree
from convotree.store.appends import rising_ids
from convotree.store.imports import Draft, ImportMark, NewTree
from convotree.store.scope import Store


@dataclass(frozen=True, slots=True)
class Stored:
    session_id: str
    is_new: bool
    added: int
    existing: int
    has_more: bool = False


async def store_sessions(
    store: Store, batch: Sequence[ImportedSession]
) -> list[Stored | ConvotreeError]:
    found = await imports.owners_and_marks(store, [source.id for source in batch])
    absent: dict[str, ImportedSession] = {}
    for source in batch:
        if source.id not in found and source.fits_one_slice():
            absent.setdefault(source.id, source)
    created: set[str] = set()
    # A batch that is too large, or that races for a message id, goes in one by one below.
    with suppress(LimitExceededError, StatementError):
        created = await store.transaction(partial(_create, absent), seconds=0)

    outcomes: list[Stored | ConvotreeError] = []
    for source in batch:
        owner, mark = found.get(source.id, (None, None))
        if source.id in created and absent[source.id] is source:
            outcomes.append(Stored(source.id, True, len(source.messages), 0))
        elif mark == _mark(source) and source.user_id in (None, owner):
            outcomes.append(Stored(source.id, False, 0, len(source.messages)))
        else:
            outcomes.append(await _store_alone(store, source))
    return outcomes


async def _create(sources: dict[str, ImportedSession], store: Store) -> set[str]:
    if not sources:
        return set()
    own_ids = [item.id for source in sources.values() for item in source.messages if item.id]
    taken = await imports.taken_ids(store, own_ids)
    trees = []
    for session_id, source in sources.items():
        ids = list(_new_ids(store, session_id, source, taken))
        drafts = [
            Draft(
                ids[place],
                None if item.parent is None else ids[item.parent],
                item.sequence or place + 1,
                item.message,
                item.sending,
                item.key,
            )
            for place, item in enumerate(source.messages)
        ]
        heading = (source.title, source.metadata, source.created_at, source.updated_at)
        active = source.path_to(source.head)
        trees.append(NewTree(session_id, source.user_id, *heading, _mark(source), drafts, active))
    return await imports.create(store, trees)


def _new_ids(
    store: Store, session_id: str, source: ImportedSession, taken: Collection[str]
) -> Iterator[str]:
    for item, new_id in zip(source.messages, rising_ids(len(source.messages)), strict=True):
        if item.id is None:
            yield new_id
        else:
            yield _stand_in(store, session_id, item.id) if item.id in taken else item.id


def _stand_in(store: Store, session_id: str, message_id: str) -> str:
    """The id of a copy of a message whose original is elsewhere in this database."""
    return str(uuid5(UUID(message_id), f"{store.tenant}\0{session_id}"))


def _mark(source: ImportedSession) -> ImportMark:
    return ImportMark(
        digest(*(item.key for item in source.messages)),
        None if source.head is None else source.messages[source.head].key,
        digest(source.title),
        source.updated_at,
    )


async def _store_alone(store: Store, source: ImportedSession) -> Stored | ConvotreeError:
    try:
        for session_id in filter(None, (source.id, source.spare_id)):
            work, slices = partial(_store_as, session_id, source), []
            while stored := await store.transaction(work, seconds=0):
                slices.append(stored)
                if not stored.has_more:
                    added = sum(each.added for each in slices)
                    return Stored(session_id, slices[0].is_new, added, len(source.messages) - added)
    except LimitExceededError as error:
        return error
    return ConflictError("Its session id is taken by another conversation or another owner.")


async def _store_as(session_id: str, source: ImportedSession, transaction: Store) -> Stored | None:
    """None if the id belongs to another conversation."""
    session = await sessions.lock(transaction, session_id)
    if not session:
        first = source.first_slice()
        if await _create({session_id: first}, transaction):
            return Stored(session_id, True, len(first.messages), 0, first is not source)
        session = await sessions.lock(transaction, session_id)
    if not session or source.user_id not in (None, session.user_id):
        return None
    _, mark = (await imports.owners_and_marks(transaction, [session_id]))[session_id]
    cannot_grow = not all(item.key for item in source.messages)
    if mark == _mark(source) or (cannot_grow and session.message_count):
        return Stored(session_id, False, 0, len(source.messages))
    ids = await _matches(transaction, session, source)
    if source.spare_id and not _is_version_of(source, session, mark, ids):
        return None
    drafts = await _missing(transaction, session, source, ids)
    count = slice_length(draft.message for draft in drafts)
    has_more = count < len(drafts)
    if has_more:
        source = source.up_to(ids.index(drafts[count].id))
    await _merge(transaction, session, source, mark, ids[: len(source.messages)], drafts[:count])
    return Stored(session_id, False, count, len(source.messages) - count, has_more)


async def _matches(store: Store, session: Session, source: ImportedSession) -> list[str | None]:
    """For each of the file's messages, the id under which it is stored."""
    stored = await imports.stored_ids(store, session)
    ids = {message_id for message_id, _ in stored}
    named = {external_id: message_id for message_id, external_id in stored if external_id}
    matches = []
    for item in source.messages:
        own = (item.id, _stand_in(store, session.id, item.id)) if item.id else ()
        by_name = named.get(item.message.external_id or "")
        matches.append(next((each for each in own if each in ids), by_name))
    return matches


def _is_version_of(
    source: ImportedSession, session: Session, mark: ImportMark, ids: Sequence[str | None]
) -> bool:
    """Whether they began together, or one of them goes on from the end of the other."""
    return (
        source.created_at == session.created_at
        or any(ids[-1:])
        or any(item.key == mark.import_head for item in source.messages)
    )


async def _merge(
    transaction: Store,
    session: Session,
    source: ImportedSession,
    mark: ImportMark,
    ids: Sequence[str | None],
    drafts: Sequence[Draft],
) -> None:
    """Add what is missing. The head and the title follow the file unless they were changed here."""
    is_newer = bool(mark.import_time) and (source.updated_at or "") > (mark.import_time or "")
    if not drafts and not is_newer:
        return
    is_older = (source.updated_at or "") < (mark.import_time or "")
    await imports.extend(transaction, session, drafts, mark if is_older else _mark(source))

    keyed = zip(source.messages, ids, strict=True)
    followed = [message_id for item, message_id in keyed if item.key == mark.import_head]
    followed += [ids[place] for place in source.path_to(source.head)]
    head_follows = session.head_id is None or (session.head_id in followed and not is_older)
    if source.head is not None and head_follows:
        newest = drafts[-1].id if drafts else session.head_id
        await tree.move_head(transaction, session, ids[source.head] or newest)
    settled = await tree.settle(transaction, session)

    title_follows = mark.import_title == digest(session.title) and not is_older
    updated_at = source.updated_at or ""
    await imports.set_heading(
        transaction,
        session,
        source.title if title_follows else session.title,
        updated_at if updated_at >= session.updated_at else settled.updated_at,
    )


def _once_stored(
    source: ImportedSession, ids: Sequence[str | None], was_imported: Callable[[str], bool]
) -> set[int | None]:
    """The places of what is stored, of what an import once stored, and of all above those."""
    places: set[int | None] = set()
    for place, item in reversed(list(enumerate(source.messages))):
        if ids[place] or place in places or was_imported(item.key):
            places.update((place, item.parent))
    return places


async def _missing(
    transaction: Store, session: Session, source: ImportedSession, ids: list[str | None]
) -> list[Draft]:
    """Fills in `ids`. A message that was once stored and is missing was deleted, and stays so."""
    once_stored = _once_stored(source, ids, await imports.imported_before(transaction, session))
    pairs = zip(source.messages, ids, strict=True)
    taken = await imports.taken_ids(transaction, [m.id for m, found in pairs if m.id and not found])
    drafts: list[Draft] = []
    sequence = session.last_sequence
    for place, new_id in enumerate(_new_ids(transaction, session.id, source, taken)):
        item = source.messages[place]
        parent_id = None if item.parent is None else ids[item.parent]
        if not ids[place] and place not in once_stored:
            sequence = max(sequence + 1, item.sequence or 0)
            drafts.append(Draft(new_id, parent_id, sequence, item.message, item.sending, item.key))
            ids[place] = new_id
        ids[place] = ids[place] or parent_id
    return drafts
