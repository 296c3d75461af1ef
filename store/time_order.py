"""Finds a time among a session's sequences, as long as its messages came in the order of time.

`Conversation.ordered_until` is then the latest timestamp. One message out of order removes it.
"""


def ordered_until(added: str) -> str:
    """Cypher for the property's value with a list of new messages, which `c` does not count yet."""
    return f"""reduce(
        latest = CASE c.message_count WHEN 0 THEN {added}[0].timestamp ELSE c.ordered_until END,
        m IN {added} | CASE WHEN latest <= m.timestamp THEN m.timestamp END
    )"""


def divide(is_early: str) -> str:
    """Cypher for two sequences of `c`: up to the first, each `probe` is early, and from the second
    on, none is. Bisection brings them together. Without an order they stay at the ends."""
    return f"""reduce(
        span = [0, c.last_sequence + 1],
        _ IN CASE WHEN c.ordered_until IS NULL THEN []
            ELSE range(0, toInteger(log(c.last_sequence) / log(2)) + 1) END |
        CASE WHEN COLLECT {{
            MATCH (probe:Message) USING INDEX SEEK probe:Message(conversation_id, sequence)
            WHERE probe.conversation_id = c.id
                AND probe.sequence >= (span[0] + span[1]) / 2 AND probe.sequence < span[1]
            WITH probe ORDER BY probe.conversation_id, probe.sequence LIMIT 1 RETURN {is_early}
        }}[0] THEN [(span[0] + span[1]) / 2, span[1]] ELSE [span[0], (span[0] + span[1]) / 2] END
    )"""
