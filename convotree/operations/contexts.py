"""What to send to a model next. Many sessions take the same number of reads as one."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from convotree.errors import BadInputError
from convotree.memory import packing
from convotree.memory.packing import BudgetError, Packing, Quote
from convotree.memory.tokens import estimate_tokens
from convotree.memory.turns import ChatMessage, Turn, turns_of
from convotree.operations.recall import recall
from convotree.operations.runtime import Caller
from convotree.operations.search import SearchHit
from convotree.records import Message, Role
from convotree.store import pages, summaries, transcripts
from convotree.store.pages import Branch, Window
from convotree.store.scope import Store
from convotree.store.transcripts import Stretch

_FIRST_LEADING_READ = 2
_FIRST_LATEST_READ = 16
_GROWTH = 3
_WHOLE_QUOTE_CHARACTERS = 800
# Messages that are left out cost no tokens, so the budget alone would not end the reading.
_LONGEST_TURN = 2000


class Target(NamedTuple):
    session_id: str
    owner: str | None
    branch: Branch


@dataclass(slots=True)
class ModelContext:
    messages: list[Message]
    summary: str | None
    recalled: list[SearchHit]
    prompt: list[ChatMessage]
    token_count: int


class _Tail(NamedTuple):
    turns: list[Turn]
    is_whole: bool


async def contexts(
    caller: Caller, targets: Sequence[Target], max_tokens: int, query: str | None
) -> list[ModelContext | BudgetError]:
    if max_tokens < 1:
        raise BadInputError("maxTokens must be 1 or more.")
    branches = [target.branch for target in targets]
    leading = await _leading(caller.store, branches)
    tails = await _tails(caller.store, branches, leading, max_tokens)
    hits = [await recall(caller, *target, query, max_tokens) if query else [] for target in targets]

    def pack(slot: int) -> Packing | BudgetError:
        system = [turn for message in leading[slot] for turn in turns_of([message])]
        quotes = [_quote(hit) for hit in hits[slot]]
        turns, is_whole = tails[slot]
        try:
            return packing.pack(system, turns, quotes, max_tokens, is_whole=is_whole)
        except BudgetError as error:
            return error

    packings = await asyncio.to_thread(list, map(pack, range(len(targets))))
    texts = await _summaries(caller.store, branches, packings)
    return [
        packed if isinstance(packed, BudgetError) else _context(packed, texts.get(slot), hits[slot])
        for slot, packed in enumerate(packings)
    ]


def _quote(hit: SearchHit) -> Quote:
    content = hit.message.content
    return Quote(hit.message, content if len(content) <= _WHOLE_QUOTE_CHARACTERS else hit.snippet)


def _context(packed: Packing, summary: str | None, hits: Sequence[SearchHit]) -> ModelContext:
    quoted = {quote.message.id for quote in packed.quotes}
    recalled = [hit for hit in hits if hit.message.id in quoted]
    return ModelContext(packed.messages, summary, recalled, *packed.prompt(summary))


async def _leading(store: Store, branches: Sequence[Branch]) -> list[list[Message]]:
    found: dict[int, list[Message]] = {}
    size = _FIRST_LEADING_READ
    while slots := [slot for slot in range(len(branches)) if slot not in found]:
        read = await pages.of_branches(
            store, [branches[slot] for slot in slots], Window(size, from_end=False)
        )
        for slot, messages in zip(slots, read, strict=True):
            system = list(takewhile(lambda message: message.role is Role.SYSTEM, messages))
            if len(system) < size:
                found[slot] = system
        size *= _GROWTH
    return [found[slot] for slot in range(len(branches))]


async def _tails(
    store: Store, branches: Sequence[Branch], leading: Sequence[list[Message]], max_tokens: int
) -> list[_Tail]:
    """Read ever further back, until the turns overflow the budget or the branch is used up."""
    found: dict[int, _Tail] = {}
    size = _FIRST_LATEST_READ
    while slots := [slot for slot in range(len(branches)) if slot not in found]:
        read = await pages.of_branches(
            store, [branches[slot] for slot in slots], Window(size, from_end=True)
        )
        for slot, messages in zip(slots, read, strict=True):
            start = leading[slot][-1].sequence if leading[slot] else 0
            rest = [message for message in messages if message.sequence > start]
            is_whole = len(rest) < size
            turns = await asyncio.to_thread(turns_of, rest)
            # The oldest turn read may have begun further back.
            turns = turns if is_whole else turns[1:]
            is_enough = packing.cost(turns) > max_tokens or size > max(max_tokens, _LONGEST_TURN)
            if is_whole or is_enough:
                found[slot] = _Tail(turns, is_whole)
        size *= _GROWTH
    return [found[slot] for slot in range(len(branches))]


async def _summaries(
    store: Store, branches: Sequence[Branch], packings: Sequence[Packing | BudgetError]
) -> dict[int, str | None]:
    wanted = {
        slot: packed
        for slot, packed in enumerate(packings)
        if isinstance(packed, Packing) and packed.summary_tokens and packed.turns
    }
    if not wanted:
        return {}
    openings, stretches = [], []
    stored = await summaries.openings(store, [branches[slot] for slot in wanted])
    for (slot, packed), written in zip(wanted.items(), stored, strict=True):
        fitting = (each for each in written if estimate_tokens(each[0]) < packed.summary_tokens)
        opening, covered = next(fitting, ("", 0))
        system_end = packed.system[-1].messages[-1].sequence if packed.system else 0
        before = packed.turns[0].messages[0].sequence
        openings.append(opening)
        stretches.append(Stretch(branches[slot], max(covered, system_end), before))
    samples = await transcripts.samples(store, stretches)
    texts = map(packing.summary_of, wanted.values(), openings, samples)
    return dict(zip(wanted, await asyncio.to_thread(list, texts), strict=True))
