"""Decides what becomes of the library's Conversations of one session id. It changes nothing."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from convotree.inputs import is_deeper
from convotree.records import JsonText, Role
from convotree.store.adoption import Found, Revised, Stray

# Python parses far deeper JSON than a metadata filter can compare.
_DEEPEST_METADATA = 256


@dataclass(slots=True)
class Plan:
    session_id: str
    original_id: str
    """Differs from `session_id` where another owner has that id."""
    survivor: Found
    duplicates: list[Found]
    messages: list[Revised]
    new_links: int
    precedes_ours: bool
    """The library's conversation is older than a session of ours with the same id."""

    def __str__(self) -> str:
        changes = [f"{len(self.messages):,} message(s)", f"{self.new_links:,} new link(s)"]
        if self.duplicates:
            changes.append(f"{len(self.duplicates) + 1} Conversation nodes merged")
        if self.session_id != self.original_id:
            changes.append(f"renamed, since {self.original_id!r} has another owner")
        return f"{self.session_id!r}: {', '.join(changes)}"


def plans_for(session_id: str, found: Sequence[Found]) -> Iterator[Plan]:
    """One plan, unless the nodes have different owners, whose messages must not mix."""
    # Ours comes first, and then the newest, which is the one that the library reads.
    nodes = sorted(found, key=lambda node: (node.is_ours, node.created_at, node.id), reverse=True)
    main_owner = next((node.owner for node in nodes if node.owner is not None), None)
    by_owner = defaultdict(list)
    for node in nodes:
        by_owner[main_owner if node.owner is None else node.owner].append(node)
    for owner, (survivor, *duplicates) in by_owner.items():
        strays = {stray.id: stray for node in (survivor, *duplicates) for stray in node.strays}
        if survivor.is_ours and not strays and not duplicates:
            continue
        ordered = _in_order(strays)
        yield Plan(
            session_id if owner == main_owner else f"{session_id}~{survivor.id}",
            session_id,
            survivor,
            duplicates,
            [_revised(stray) for stray in ordered],
            sum(child.id not in parent.next_ids for parent, child in pairwise(ordered)),
            survivor.is_ours
            and not survivor.strays
            and all(node.created_at < survivor.created_at for node in duplicates),
        )


def _in_order(strays: dict[str, Stray]) -> list[Stray]:
    """By time, then by the links between messages of one time, then by id, as the library does."""
    tied = {
        stray.id: [
            key
            for key in stray.next_ids
            if key in strays and strays[key].timestamp == stray.timestamp
        ]
        for stray in strays.values()
    }
    depths: dict[str, int] = {}
    level, depth = tied.keys() - {key for followers in tied.values() for key in followers}, 0
    while level:
        depths |= dict.fromkeys(level, depth)
        level, depth = {key for each in level for key in tied[each] if key not in depths}, depth + 1
    return sorted(strays.values(), key=lambda s: (s.timestamp, depths.get(s.id, depth), s.id))


def _revised(stray: Stray) -> Revised:
    """As the library wrote it, unless the API could not give it out."""
    role = str(stray.role).lower()
    metadata = _readable(stray.metadata)
    if role not in list(Role):
        role = Role.USER.value
        metadata = json.dumps({**json.loads(metadata or "{}"), "original_role": stray.role})
    return Revised(stray.id, role, stray.timestamp, metadata, stray.is_blank)


def _readable(metadata: object) -> JsonText | None:
    if metadata is None:
        return None
    constants: list[str] = []
    try:
        value = json.loads(str(metadata), parse_constant=constants.append)
    except ValueError, RecursionError:
        value = str(metadata)
    if is_deeper(value, str(metadata), _DEEPEST_METADATA):
        value = str(metadata)
    if isinstance(value, dict):
        return json.dumps(value) if constants else str(metadata)
    return json.dumps({"original_metadata": value})
