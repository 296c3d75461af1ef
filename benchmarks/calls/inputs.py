"""The small and the large input: two tenants of one database, with the same session ids."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from random import Random
from typing import NamedTuple
from uuid import NAMESPACE_OID, uuid5

import orjson

from convotree.store import attributions
from convotree.store.attributions import Attribution, Candidate, Link
from convotree.store.scope import Store

_SENTENCES = (
    "Marta asked whether invoice {} was paid.",
    "The train to Lisbon leaves at {} minutes past six.",
    "We could cache build {} and skip the slow tests.",
    "My sister has grown {} tomatoes on her balcony.",
    "Error {} means that the disk is full.",
)
_PLANTED_AT_ONCE = 2000


class Input(NamedTuple):
    tenant: str
    sessions: int
    length: int
    forks: int
    characters: int
    indexed: int


SMALL = Input("small", sessions=200, length=100, forks=10, characters=1000, indexed=100)
# Only the default tenant may migrate.
LARGE = Input(
    "default", sessions=20_000, length=100_000, forks=1000, characters=10**6, indexed=1000
)


def export_of(size: Input) -> Iterator[bytes]:
    """A line for each session, in convotree's own format. Each starts after the one before."""
    chance, start = Random(0), datetime(2024, 1, 1, tzinfo=UTC)
    for heading, drafts in _sessions(size):
        name, messages = heading["id"], []
        for number, draft in enumerate(drafts):
            parent = draft.pop("parent", number - 1)
            start += timedelta(seconds=1)
            messages.append(
                {
                    "id": _id(size, name, number),
                    "parentId": _id(size, name, parent) if number else None,
                    "sequence": number + 1,
                    "role": ("USER", "ASSISTANT")[number % 2],
                    "content": chance.choice(_SENTENCES).format(number),
                    "status": "COMPLETE",
                    "timestamp": start,
                    "extractEntities": False,
                    **draft,
                }
            )
        messages[0]["externalId"], messages[len(messages) // 2]["externalId"] = "first", "middle"
        times = {"createdAt": messages[0]["timestamp"], "updatedAt": start}
        yield orjson.dumps({"convotree": 1, **heading, **times, "messages": messages}) + b"\n"


def message_count(size: Input) -> int:
    return sum(len(drafts) for _, drafts in _sessions(size))


def _sessions(size: Input) -> Iterator[tuple[dict, list[dict]]]:
    """Each session's fields, and what sets each of its messages apart from a plain chain."""
    yield {"id": "long", "userId": "talker"}, [{} for _ in range(size.length)]
    # Every answer was regenerated, and the talk went on from the second one.
    turns = [({}, {}, {"parent": 3 * turn}) for turn in range(size.forks)]
    yield {"id": "forks"}, [draft for turn in turns for draft in turn]
    yield {"id": "children"}, [{"parent": 0} for _ in range(size.forks + 1)]
    text = " ".join(_SENTENCES) * (size.characters // 100)
    yield {"id": "heavy"}, [{"content": text[: size.characters]} for _ in range(20)]
    yield {"id": "indexed", "userId": "reader"}, [{} for _ in range(size.indexed)]
    yield {"id": "notes", "userId": "reader"}, [{} for _ in range(size.indexed // 10)]
    for number in range(size.sessions):
        is_rare = number < 5
        heading = {
            "id": f"{'rare' if is_rare else 'chat'}-{number:05}",
            "title": f"{'Rare' if is_rare else 'Common'} subject {number}",
            "userId": f"user-{number % (size.sessions // 100)}",
            "metadata": {"plan": "gold" if is_rare else "free", "seats": number % 10},
        }
        yield heading, [{}, {"metadata": {"vote": "down" if is_rare else "up"}, "embed": False}]


async def plant_mentions(store: Store, size: Input) -> None:
    """Each message of the long session names Ada. Each tenth says that she knows somebody new,
    and each hundredth that she works at Acme."""

    def entity(name: str, kind: str = "PERSON") -> Candidate:
        return Candidate(_id(size, name, 0), name, "talker", kind, [name])

    ada, acme = entity("Ada"), entity("Acme", "ORGANIZATION")
    for start in range(0, size.length, _PLANTED_AT_ONCE):
        entities, said = [ada, acme], []
        for number in range(start, min(size.length, start + _PLANTED_AT_ONCE)):
            others = {"WORKS_AT": acme} if number % 100 == 1 else {}
            if number % 10 == 0:
                others["KNOWS"] = entity(f"Friend {number}")
                entities.append(others["KNOWS"])
            links = {each.id: Link(each.spellings, 0, 1) for each in (ada, *others.values())}
            stated = [(ada.id, kind, other.id) for kind, other in others.items()]
            said.append(Attribution(_id(size, "long", number), "talker", False, {}, links, stated))
        await attributions.record(store, said, entities, confidence=1, with_relations=True)


async def spare_the_workers(store: Store) -> None:
    """Only the reader's messages stay queued, and those with metadata, which ask for no model."""
    await store.database.run(
        """MATCH (m:Message {tenant: $tenant})
        WHERE m.keywords_due IS NOT NULL AND m.metadata IS NULL
            AND NOT EXISTS { (m)<-[:HAS_MESSAGE]-({user_identifier: 'reader'}) }
        CALL (m) { REMOVE m.keywords_due, m.entities_due } IN TRANSACTIONS OF 5000 ROWS""",
        {"tenant": store.tenant},
        repeatable=True,
        seconds=0,
    )


def _id(size: Input, name: str, number: int) -> str:
    """They rise within a session, as those that the server makes do."""
    return f"{str(uuid5(NAMESPACE_OID, f'{size.tenant} {name}'))[:-8]}{number:08x}"
