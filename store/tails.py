"""What a context is made from: a branch's leading system messages, and its latest ones."""

from collections.abc import Sequence

from convotree.records import Message
from convotree.store.messages import EACH_CONVERSATION, read_lists
from convotree.store.pages import Branch
from convotree.store.portions import portion_length
from convotree.store.scope import Store
from convotree.store.transcripts import ACTIVE, AT_SEQUENCE

_FRAMING_CHARACTERS = 16
"""What a message weighs without its text, so that empty ones do not come without end."""
_WEIGHT = f"{_FRAMING_CHARACTERS} + coalesce(m.sizes[0], size(m.content))"

_JOINED = f"{ACTIVE} AND m.sequence <= $joins[slot]"
_LEADING_AND_LATEST = f"""{EACH_CONVERSATION}
    WITH slot, c, (COLLECT {{
        {_JOINED} AND m.role <> 'system' RETURN m.sequence ORDER BY m.active_in, m.sequence LIMIT 1
    }} + COLLECT {{
        UNWIND $beyond[slot] AS sequence {AT_SEQUENCE} WHERE m.role <> 'system'
        RETURN sequence LIMIT 1
    }})[0] AS opening
    WITH slot, c, coalesce(opening, c.last_sequence + 1) AS opening
    WITH slot, c, COLLECT {{ {_JOINED} AND m.sequence < opening RETURN m }} + COLLECT {{
        UNWIND [each IN $beyond[slot] WHERE each < opening] AS sequence {AT_SEQUENCE} RETURN m
    }} AS leading, COLLECT {{
        UNWIND reverse([each IN $beyond[slot][-$most..] WHERE each >= opening]) AS sequence
        {AT_SEQUENCE} RETURN m
    }} + COLLECT {{
        {_JOINED} AND m.sequence >= opening
        RETURN m ORDER BY m.active_in DESC, m.sequence DESC LIMIT $most
    }} AS latest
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
        joins=[branch.joins_at for branch in branches],
        beyond=[branch.beyond for branch in branches],
        characters=characters,
        most=characters // _FRAMING_CHARACTERS + 2,
    )
