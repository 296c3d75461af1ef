"""Adopting what neo4j-agent-memory wrote, a session or a slice of one to a transaction."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from uuid import NAMESPACE_OID, uuid4, uuid5

from convotree.errors import ForbiddenError, StatementError, UnavailableError, logger
from convotree.memory.names import match_key
from convotree.operations.adoption_plans import Plan, plans_for
from convotree.operations.jobs import start_job
from convotree.operations.runtime import Access, Caller, Runtime
from convotree.store import adopted_entities, adoption, derived, mentions, notices, sessions, tree
from convotree.store.adopted_entities import Taking
from convotree.store.adoption import Revised
from convotree.store.jobs import Job
from convotree.store.scope import Store

KIND = "migration"

_BATCH_SESSIONS = 100
_SLICE_MESSAGES = 10_000


async def announce_unadopted(runtime: Runtime) -> None:
    """Say at startup if there are conversations to adopt."""
    store = runtime.caller(runtime.settings.default_tenant).store
    if adopter := await adoption.adopter(store):
        store = runtime.caller(adopter).store
    if count := await adoption.count_waiting(store):
        logger.warning(
            "This database has %d session(s) with messages from neo4j-agent-memory that are not"
            " adopted yet. `convotree migrate --dry-run` shows what adopting them would change.",
            count,
        )


async def _begin(caller: Caller, *, by_operator: bool, dry_run: bool = False) -> int:
    """Check that this tenant may adopt, and note that it does. Returns how many sessions wait."""
    caller.require(Access.ADMIN)
    store = caller.store
    if store.user is not None:
        raise ForbiddenError("Migration needs a credential for the whole tenant, not one user's.")
    first_choice = store.tenant if by_operator else caller.settings.default_tenant
    adopter = await adoption.adopter(store) or first_choice
    count = await adoption.count_waiting(store) if adopter == store.tenant else 0
    if count and not dry_run:
        adopter = await adoption.claim(store)
    if adopter != store.tenant:
        raise ForbiddenError(
            f"The tenant {adopter!r} has adopted this database, and no other can."
            if by_operator
            else "This tenant may not adopt. The operator picks one: convotree migrate --tenant."
        )
    return count


async def adopt_all(caller: Caller, *, dry_run: bool) -> AsyncIterator[Plan]:
    """For the command. Adopted sessions wait no longer, so a second run goes on from the first."""
    await _begin(caller, by_operator=True, dry_run=dry_run)
    first_id, run_id = "", str(uuid4())
    while batch := await adoption.waiting(caller.store, first_id, _BATCH_SESSIONS):
        for session_id, ids in batch.items():
            if dry_run:
                plans = list(plans_for(session_id, await adoption.find(caller.store, ids)))
            else:
                plans = await _adopt(caller, session_id, ids, run_id)
            for plan in plans:
                yield plan
            first_id = _after(session_id)


async def start(caller: Caller, wait_seconds: int) -> Job:
    total = await _begin(caller, by_operator=False)
    return await start_job(caller, KIND, total=total, wait_seconds=wait_seconds)


async def step(caller: Caller, job: Job) -> bool:
    if await adoption.adopter(caller.store) != caller.store.tenant:
        return True
    batch = await adoption.waiting(caller.store, job.progress.get("start", ""), _BATCH_SESSIONS)
    for session_id, ids in batch.items():
        await _adopt(caller, session_id, ids, job.id)
        job.progress["start"] = _after(session_id)
        job.processed += 1
    if len(batch) < _BATCH_SESSIONS:
        # Sessions that were adopted just before a restart, or by another run, are done too.
        job.processed = max(job.processed, job.total)
    return len(batch) < _BATCH_SESSIONS


def _after(session_id: str) -> str:
    return f"{session_id}\0"


async def _adopt(caller: Caller, session_id: str, ids: Sequence[str], run_id: str) -> list[Plan]:
    try:
        work = partial(_adopt_locked, session_id, ids, run_id)
        plans = await caller.store.transaction(work, seconds=0)
    except StatementError as error:
        if not error.code.endswith("ConstraintValidationFailed"):
            raise
        raise UnavailableError(
            "A session was made while it was being adopted. Try again."
        ) from None
    for plan in plans:
        caller.announce(plan.session_id)
        if len(_slice(plan)) < len(plan.messages):
            await _adopt(caller, plan.session_id, [plan.survivor.id], run_id)
    return plans


def _slice(plan: Plan) -> Sequence[Revised]:
    """What is left over goes after the head later, so what precedes our messages cannot be cut."""
    return plan.messages if plan.precedes_ours else plan.messages[:_SLICE_MESSAGES]


async def _adopt_locked(
    session_id: str, ids: Sequence[str], run_id: str, transaction: Store
) -> list[Plan]:
    await adoption.lock(transaction, ids)
    plans = list(plans_for(session_id, await adoption.find(transaction, ids)))
    for plan in plans:
        await _carry_out(transaction, plan, run_id)
    return plans


async def _carry_out(transaction: Store, plan: Plan, run_id: str) -> None:
    conversation_id = plan.survivor.id
    for duplicate in plan.duplicates:
        await adoption.absorb(transaction, conversation_id, duplicate.id)
    if not plan.survivor.is_ours:
        await adoption.take(transaction, conversation_id, plan.session_id)
    session = await sessions.lock(transaction, plan.session_id)
    assert session
    if plan.survivor.is_ours and session.user_id != plan.survivor.owner:
        await derived.after_owner_set(transaction, session)

    if messages := _slice(plan):
        parent_id = None if plan.precedes_ours else session.head_id
        await adoption.chain(transaction, conversation_id, messages, parent_id)
        if plan.precedes_ours and session.head_id:
            last_id = messages[-1].id
            await adoption.move_below(transaction, conversation_id, session.last_sequence, last_id)
        ids = [message.id for message in messages]
        await _take_entities(transaction, ids, session.user_id or mentions.NO_OWNER)
    await tree.settle(transaction, session)
    await adoption.note(transaction, conversation_id, run_id, session.updated_at)
    await notices.post(transaction, [session.id])


async def _take_entities(transaction: Store, ids: Sequence[str], owner: str) -> None:
    await mentions.lock(transaction)
    takings = [
        Taking(
            entity.id,
            str(uuid5(NAMESPACE_OID, repr((entity.id, owner)))) if entity.is_taken else entity.id,
            entity.type,
            match_key(owner, entity.name, entity.type),
        )
        for entity in await adopted_entities.named_by(transaction, ids, owner)
    ]
    if takings:
        await adopted_entities.take(transaction, ids, owner, takings)
