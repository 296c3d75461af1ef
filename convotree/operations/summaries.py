"""Making a summary, from the stored one as far as that goes."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple
from uuid import uuid4

from convotree.errors import BadInputError
from convotree.memory.digest import Digest
from convotree.memory.summarizers import (
    ChatSummarizer,
    NamedSummarizer,
    RollingSummary,
    SummaryWriter,
)
from convotree.memory.waiting import Polling, renewing
from convotree.operations.runtime import Caller, Runtime
from convotree.records import Session, timestamp_of
from convotree.store import sessions, summaries, summary_leases, transcripts
from convotree.store.marks import LEASE_SECONDS
from convotree.store.summaries import BUILT_IN, Draft, KeyEntities, Summary

_MAX_TOKENS = 32_000
_SHORT_BACKLOG = 100


class SummaryRequest(NamedTuple):
    max_tokens: int = 500
    include_entities: bool = True
    summarizer: str | None = None
    max_messages: int | None = None
    publish: bool = False
    """Make it the session's `summary`."""


async def summarize(caller: Caller, session_id: str, request: SummaryRequest) -> Summary | None:
    """None if there is no such session."""
    if not 1 <= request.max_tokens <= _MAX_TOKENS:
        raise BadInputError(f"maxTokens must be from 1 to {_MAX_TOKENS:,}.")
    if request.max_messages is not None and request.max_messages < 1:
        raise BadInputError("maxMessages must be 1 or more, or null for all.")
    summarizer = _chosen(caller, request.summarizer)
    [session] = await sessions.by_id(caller.store, [session_id])
    if session is None:
        return None
    running = caller.runtime.shared(_running)
    key = (session.conversation_id, session.revision, caller.store.user, request)
    if key not in running:
        running[key] = caller.runtime.spawn(_summary(caller, session, request, summarizer))
        running[key].add_done_callback(lambda _: running.pop(key))
    # Others may be waiting for it, and a model's answer is paid for.
    return await asyncio.shield(running[key])


def _running(_: Runtime) -> dict[Hashable, asyncio.Task[Summary]]:
    return {}


def _chosen(caller: Caller, name: str | None) -> SummaryWriter | None:
    """None is the built-in one."""
    named, chat = caller.runtime.summarizers, caller.runtime.models.chat
    if name is None:
        return ChatSummarizer(chat.name, chat) if chat else None
    if name in named:
        return NamedSummarizer(name, named[name], caller.settings.summarizer_timeout_seconds)
    if name != BUILT_IN:
        raise BadInputError(f"summarizer must be one of: {', '.join([*named, BUILT_IN])}.")
    return None


async def _summary(
    caller: Caller, session: Session, request: SummaryRequest, summarizer: SummaryWriter | None
) -> Summary:
    store, name = caller.store, summarizer.name if summarizer else BUILT_IN
    span = await transcripts.bounds(store, session, request.max_messages)
    nothing = Summary("", session.id, "", 0, None, None, [], [], "", name, is_stale=False)
    blank = Draft(nothing, request.max_tokens, request.include_entities, [], "{}")
    recipe = (session.conversation_id, name, request.max_tokens, span[0])
    async with _alone(caller, recipe) if summarizer else nullcontext():
        stored = await summaries.furthest(store, session, blank, span)
        draft = stored or blank
        if draft.last_sequence < span[1]:
            draft = await _extended(caller, session, draft, span, summarizer)
        if draft is not stored or draft.with_entities != request.include_entities:
            draft.with_entities = request.include_entities
            draft.summary.id = str(uuid4())
            draft.summary.generated_at = timestamp_of(datetime.now(UTC))
        entities = await _key_entities(caller, session, span, draft)
        is_current = await summaries.save(store, session, draft, entities, request.publish)
    names = list(entities.names.values())
    return replace(draft.summary, key_entities=names, is_stale=not is_current)


async def _extended(
    caller: Caller,
    session: Session,
    draft: Draft,
    span: tuple[int, int],
    summarizer: SummaryWriter | None,
) -> Draft:
    summary, runs = replace(draft.summary), list(draft.runs)
    digest = Digest.model_validate_json(draft.digest)
    window = caller.settings.summary_window_tokens
    rolling = summarizer and RollingSummary(summarizer, draft.max_tokens, window, summary.summary)
    after = max(draft.last_sequence, span[0] - 1)
    while page := await transcripts.page(caller.store, session.conversation_id, after, span[1]):
        await asyncio.to_thread(digest.read, page, draft.max_tokens)
        if rolling:
            await rolling.read(page)
        times = [*(summary.time_range or ()), *(message.timestamp for message in page)]
        summary.starts_at, summary.ends_at = min(times), max(times)
        summary.message_count += len(page)
        for message in page:
            if runs and runs[-1] == message.sequence - 1:
                runs[-1] = message.sequence
            else:
                runs += [message.sequence] * 2
        after = page[-1].sequence
    if rolling:
        await rolling.flush()
        summary.summary = rolling.text
    else:
        summary.summary = await asyncio.to_thread(digest.summary, draft.max_tokens)
    summary.key_topics = await asyncio.to_thread(digest.topics)
    return replace(draft, summary=summary, runs=runs, digest=digest.model_dump_json())


async def _key_entities(
    caller: Caller, session: Session, span: tuple[int, int], draft: Draft
) -> KeyEntities:
    """Gives messages that were only just added a moment to have their entities found."""
    if not draft.with_entities:
        return KeyEntities({})
    settings, workers = caller.settings, caller.runtime.workers
    is_extracting = settings.background and settings.background_extractor != "none"
    async for _ in Polling(settings.index_wait_seconds if is_extracting else 0):
        found = await summaries.key_entities(caller.store, session, span, draft.summary.id)
        if not is_extracting or not 0 < found.pending <= _SHORT_BACKLOG:
            return found
        if workers.is_down("entities"):
            break
        workers.hurry("entities")
    # The next call is to wait for them too.
    return found._replace(tally_revision=None)


@asynccontextmanager
async def _alone(caller: Caller, recipe: tuple[object, ...]) -> AsyncIterator[None]:
    """Wait for any other server process that is making this summary, so as to reuse its work."""
    key, holder = hashlib.sha256(repr(recipe).encode()).hexdigest(), str(uuid4())
    lease = partial(summary_leases.hold, caller.store, key, holder, LEASE_SECONDS)
    async for _ in Polling():
        if await lease():
            break

    async def renew() -> None:
        await lease()

    try:
        async with renewing(renew):
            yield
    finally:
        await summary_leases.release(caller.store, holder)
