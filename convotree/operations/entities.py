"""Extracting entities: in the background, and as a job."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from convotree.errors import ConflictError, NotFoundError
from convotree.memory import resolution
from convotree.memory.extraction import Extracted, extract
from convotree.memory.stages import Stage, run_batch, within_size
from convotree.models.findings import Extractor
from convotree.models.parser import SpacyExtractor
from convotree.models.prompted import PromptedExtractor
from convotree.models.protocols import ModelError, ModelInputError
from convotree.operations.jobs import checked_batch_size, start_job
from convotree.operations.runtime import Caller, Runtime
from convotree.store import attributions, extraction, marks, mentions, sessions
from convotree.store.extraction import JobMessages
from convotree.store.jobs import Job, save_job
from convotree.store.marks import Claimed
from convotree.store.scope import Store

KIND = "extraction"

_BACKGROUND_BATCH = 50


def background_stage(runtime: Runtime) -> Stage:
    return Stage("entities", _BACKGROUND_BATCH, partial(_in_background, runtime))


async def _in_background(runtime: Runtime, store: Store, batch: Sequence[Claimed]) -> None:
    choice, ids = runtime.settings.background_extractor, [message.id for message in batch]
    unwanted = set(ids) if choice == "none" else await extraction.left_to_jobs(store, ids)
    if unwanted:
        await marks.finish(store, "entities", [m for m in batch if m.id in unwanted])
    if wanted := [message for message in batch if message.id not in unwanted]:
        if choice == "cohere" and not runtime.models.chat:
            raise ModelError("CONVOTREE_BACKGROUND_EXTRACTOR is cohere, but CO_API_KEY is not set.")
        extractor = _extractor(runtime, may_pay=choice == "cohere")
        found = await _find(runtime, extractor, wanted)
        await store.transaction(lambda tx: _record(tx, wanted, found, extractor.confidence))


async def start(
    caller: Caller,
    session_id: str,
    *,
    batch_size: int,
    skip_existing: bool,
    extract_relations: bool,
    wait_seconds: int,
    user_id: str | None = None,
) -> Job:
    checked_batch_size(caller, batch_size)
    [session] = await sessions.by_id(caller.store, [session_id])
    if session is None:
        raise NotFoundError("There is no such session.")
    if user_id is not None and session.user_id not in (None, user_id):
        raise ConflictError("This session belongs to another owner than userId names.")
    selection = JobMessages(
        session.conversation_id, session.last_sequence, caller.owner(user_id), skip_existing
    )
    return await start_job(
        caller,
        KIND,
        total=await extraction.count(caller.store, selection),
        arguments={"selection": selection, "batch": batch_size, "relations": extract_relations},
        session_id=session_id,
        for_user=caller.owner(user_id),
        wait_seconds=wait_seconds,
    )


async def step(caller: Caller, job: Job) -> bool:
    store, selection = caller.store, JobMessages(*job.arguments["selection"])
    extractor = _extractor(caller.runtime, may_pay=True)
    after = job.progress.get("after", 0)
    rows = await extraction.remaining(store, selection, after, job.arguments["batch"])
    if not rows:
        if failures := job.progress.get("failures"):
            raise ModelInputError(f"{failures} of the messages failed. {job.progress['reason']}")
        job.total = job.processed
        return True
    rows = within_size(rows)

    async def work(store: Store, batch: Sequence[Claimed]) -> None:
        found = await _find(caller.runtime, extractor, batch)

        # The counters are saved with what they count, so that a retry cannot count it twice.
        async def write(transaction: Store) -> Job:
            counts = await _record(
                transaction,
                batch,
                found,
                extractor.confidence,
                selection.owner,
                job.arguments["relations"],
            )
            totals = {name: job.progress.get(name, 0) + count for name, count in counts.items()}
            progress = job.progress | totals | {"after": batch[-1].sequence}
            advanced = replace(job, processed=job.processed + len(batch), progress=progress)
            await save_job(transaction, advanced)
            return advanced

        advanced = await store.transaction(write)
        job.processed, job.progress = advanced.processed, advanced.progress

    ids = [row.id for row in rows]
    batch = await marks.claim_ids(store, "entities", ids)
    # Trying again later would fall to the background, and so perhaps to another extractor.
    once = caller.settings.model_copy(update={"max_attempts": 1})
    await run_batch(store, Stage("entities", len(ids), work), batch, once)
    job.progress["after"] = rows[-1].sequence
    if reasons := await extraction.errors(store, ids):
        if len(reasons) == len(ids) > 1:
            raise ModelInputError(f"A whole batch of messages failed. {reasons[0]}")
        job.progress["failures"] = job.progress.get("failures", 0) + len(reasons)
        job.progress["reason"] = reasons[0]
    return False


def _extractor(runtime: Runtime, may_pay: bool) -> Extractor:
    if may_pay and runtime.models.chat:
        return PromptedExtractor(runtime.models.chat)
    return SpacyExtractor(runtime.settings.spacy_model, runtime.settings.cache_dir)


async def _find(
    runtime: Runtime, extractor: Extractor, batch: Sequence[Claimed]
) -> dict[str, Extracted]:
    texts = [message.content[: runtime.settings.extraction_characters] for message in batch]
    return dict(zip((m.id for m in batch), await extract(extractor, texts), strict=True))


async def _record(
    transaction: Store,
    batch: Sequence[Claimed],
    found: dict[str, Extracted],
    confidence: float,
    owner: str | None = None,
    with_relations: bool = True,
) -> Counter[str]:
    """Store the results of the messages that are still as they were read, and count them."""
    held = await marks.finish(transaction, "entities", batch)
    begun = await attributions.begin(transaction, [message.id for message in held], owner)
    nearby = await extraction.types_nearby(transaction, resolution.guesses(found))
    found = resolution.with_agreed_types(held, found, nearby)
    results = [found[each.message_id] for each in begun]
    keys = resolution.candidate_keys(begun, results)
    if not keys and not any(each.earlier for each in begun):
        return Counter(messages=len(held))
    await mentions.lock(transaction)
    stored = await attributions.candidates(transaction, sorted(keys))
    entities = resolution.resolve(begun, results, stored)
    relations = await attributions.record(
        transaction, begun, entities, confidence=confidence, with_relations=with_relations
    )
    return Counter(
        messages=len(held),
        mentions=sum(len(each.links) for each in begun),
        entities=sum(entity.is_new for entity in entities),
        relations=relations,
    )
