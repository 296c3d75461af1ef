"""What to send to a model next. Sessions share their reads, but each has its own search."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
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
from convotree.store import summaries, tails, transcripts
from convotree.store.branches import Branch
from convotree.store.scope import Store
from convotree.store.transcripts import Stretch

# Estimates give no token more characters than this, so one read is nearly always enough.
_CHARACTERS_READ_PER_TOKEN = 4
_GROWTH = 3
_WHOLE_QUOTE_CHARACTERS = 800
# Messages that are left out cost no tokens, so the budget alone would not end the reading.
_MOST_LEFT_OUT = 2000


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


class _Material(NamedTuple):
    system: list[Turn]
    turns: list[Turn]
    is_whole: bool


async def contexts(
    caller: Caller, targets: Sequence[Target], max_tokens: int, query: str | None
) -> list[ModelContext | BudgetError]:
    if max_tokens < 1:
        raise BadInputError("maxTokens must be 1 or more.")
    branches = [target.branch for target in targets]
    materials = await _materials(caller.store, branches, max_tokens)
    hits = [await recall(caller, *target, query, max_tokens) if query else [] for target in targets]

    def pack(slot: int) -> Packing | BudgetError:
        quotes = [_quote(hit) for hit in hits[slot]]
        system, turns, is_whole = materials[slot]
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
    # A message without text was found by its tool calls, which only the snippet shows.
    is_whole = content.strip() and len(content) <= _WHOLE_QUOTE_CHARACTERS
    return Quote(hit.message, content if is_whole else hit.snippet)


def _context(packed: Packing, summary: str | None, hits: Sequence[SearchHit]) -> ModelContext:
    quoted = {quote.message.id for quote in packed.quotes}
    recalled = [hit for hit in hits if hit.message.id in quoted]
    return ModelContext(packed.messages, summary, recalled, *packed.prompt(summary))


async def _materials(store: Store, branches: Sequence[Branch], max_tokens: int) -> list[_Material]:
    """Read ever further back, until the turns overflow the budget or the branch is used up."""
    found: dict[int, _Material] = {}
    characters = max_tokens * _CHARACTERS_READ_PER_TOKEN
    while slots := [slot for slot in range(len(branches)) if slot not in found]:
        read = await tails.leading_and_latest(store, [branches[slot] for slot in slots], characters)
        for slot, messages in zip(slots, read, strict=True):
            if material := await asyncio.to_thread(_if_enough, messages, max_tokens):
                found[slot] = material
            else:
                characters = max(characters, sum(len(message.content) for message in messages))
        characters *= _GROWTH
    return [found[slot] for slot in range(len(branches))]


def _if_enough(messages: Sequence[Message], max_tokens: int) -> _Material | None:
    system: list[Turn] = []
    rest, parent_id = deque(messages), None
    # What was not read lies where a message is not the child of the one before it.
    while rest and rest[0].role is Role.SYSTEM and rest[0].parent_id == parent_id:
        parent_id = rest[0].id
        system += turns_of([rest.popleft()])
    turns = turns_of(list(rest))
    if not rest or rest[0].parent_id == parent_id:
        return _Material(system, turns, is_whole=True)
    is_enough = packing.cost(turns) > max_tokens or len(rest) > max(max_tokens, _MOST_LEFT_OUT)
    # The oldest turn read may have begun further back, so it cannot be used.
    return _Material(system, turns[1:], is_whole=False) if is_enough and turns[1:] else None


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
    texts = map(packing.summary_of, wanted.values(), openings, samples, strict=True)
    return dict(zip(wanted, await asyncio.to_thread(list, texts), strict=True))
