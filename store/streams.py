"""Growing a STREAMING message, which agents do many times a second."""

from convotree.store import locked_messages
from convotree.store.appends import PREVIEW_LENGTH
from convotree.store.clock import TOUCH, now
from convotree.store.locked_messages import Locked
from convotree.store.rows import NOTABLE_SIZE
from convotree.store.scope import Store
from convotree.store.tree import DESCRIBE_ENDS, STAMP

_GROW = f"""{locked_messages.BY_ID}
    WITH c, m, coalesce(m.sizes, [0, 0, 0]) AS sizes
    WHERE m.status = 'streaming' AND size(m.content) = $offset
        AND $length + sizes[1] + sizes[2] <= $longest
        AND m.extracted_for IS NULL AND NOT EXISTS {{ (m)-[:MENTIONS]->() }}
        AND NOT EXISTS {{ (c)-[:HAS_SUMMARY]->(s) WHERE s.runs[-1] >= m.sequence }}
    WITH *, $offset < {PREVIEW_LENGTH} OR m.blank IS NOT NULL AS is_in_preview
    SET m.content = m.content + $more, m.streaming_since = $now, m.{STAMP},
        m.blank = CASE WHEN $is_blank THEN m.blank END,
        m.sizes = CASE WHEN $length > {NOTABLE_SIZE} OR m.sizes IS NOT NULL
            THEN [$length] + sizes[1..] END
    {TOUCH}
    WITH * CALL (c, is_in_preview) {{ WITH c WHERE is_in_preview {DESCRIBE_ENDS} }}"""


async def grow(
    store: Store, message_id: str, text: str, offset: int, longest: int
) -> Locked | None:
    """Add text to a STREAMING message in one statement, which takes the lock itself.

    It changes nothing unless the message has `offset` characters, will hold at most `longest` in
    all, and has had nothing derived from it. So it is safe to send again.
    """
    return await locked_messages.read(
        store,
        _GROW,
        id=message_id,
        more=text,
        is_blank=not text.strip(),
        offset=offset,
        length=offset + len(text),
        # A small message has no `sizes`, so up to this much of it goes uncounted.
        longest=longest - NOTABLE_SIZE,
        now=now(),
    )
