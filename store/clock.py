"""A Conversation's clock, in microseconds after the epoch."""

import time


def now() -> int:
    """The value for `$now`."""
    return time.time_ns() // 1000


def moment(microseconds: str) -> str:
    """Cypher for the time that many microseconds after the epoch."""
    return f"datetime.fromEpoch(({microseconds}) / 1000000, ({microseconds}) % 1000000 * 1000)"


NEXT_TICK = "CASE WHEN $now > c.clock THEN $now ELSE c.clock + 1 END"
"""`c.clock` rises strictly, even when the servers' clocks disagree."""

TOUCH = f"""SET c.clock = {NEXT_TICK}
    SET c.updated_at = {moment("c.clock")}, c.revision = c.revision + 1"""
"""Ends a change to the locked `c`. The messages that it changed are stamped with that revision."""
