"""Erases the sessions that have been idle for longer than the operator allows."""

import asyncio

from convotree.errors import log_failure, logger
from convotree.operations.erasure import erase_session
from convotree.operations.runtime import Runtime
from convotree.store import expiry

_DAY_SECONDS = 86_400
_LONGEST_PAUSE_SECONDS = 3600


async def enforce(runtime: Runtime, days: float) -> None:
    seconds = days * _DAY_SECONDS
    while True:
        try:
            await erase_idle(runtime, seconds)
        except Exception as error:
            log_failure("Retention", error)
        await asyncio.sleep(min(seconds / 10, _LONGEST_PAUSE_SECONDS))


async def erase_idle(runtime: Runtime, seconds: float) -> None:
    """A session that cannot be erased is left for the next round, and holds up no other."""
    while True:
        erased = 0
        for tenant, session_id, revision in await expiry.idle_sessions(runtime.database, seconds):
            try:
                receipt = await erase_session(runtime.caller(tenant), session_id, revision)
                erased += receipt.sessions
            except Exception as error:
                log_failure("Retention", error)
        if not erased:
            return
        logger.info("Retention erased %d sessions.", erased)
