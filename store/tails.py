"""What a context is made from: a branch's leading system messages, and its latest ones."""

from collections.abc import Sequence

from convotree.records import Message
from convotree.store.branches import EACH_BRANCH, LAST_SEQUENCE, Branch, along, runs_of
from convotree.store.messages import read_lists
from convotree.store.portions import portion_length
from convotree.store.scope import Store

_FRAMING_CHARACTERS = 16
"""What a message weighs without its text, so that empty ones do not come without end."""
_WEIGHT = f"{_FRAMING_CHARACTERS} + coalesce(m.sizes[0], size(m.content))"

_LEADING_AND_LATEST = f"""{EACH_BRANCH}
    WITH *, {along(0, LAST_SEQUENCE, "m.role <> 'system'", 1)} AS spoken
    WITH slot, c, runs, coalesce(spoken[0].sequence, c.last_sequence + 1) AS opening
    WITH slot, c, {along(0, "opening")} AS leading,
        {along("opening - 1", LAST_SEQUENCE, limit="$most", from_end=True)} AS latest
    WITH *, {portion_length("latest", _WEIGHT, "$characters", at_least=2)} AS taken
    UNWIND leading + latest[..taken] AS m"""


async def leading_and_latest(
    store: Store, branches: Sequence[Branch], characters: int
) -> list[list[Message]]:
    """The latest are just enough to reach that many characters, and at least two."""
    return await read_lists(
        store,
        _LEADING_AND_LATEST,
        [branch.conversation_id for branch in branches],
        runs=runs_of(branches),
        characters=characters,
        most=characters // _FRAMING_CHARACTERS + 2,
    )
