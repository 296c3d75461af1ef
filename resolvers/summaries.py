"""Summaries."""

import time
from collections.abc import Awaitable
from typing import Any

from convotree.errors import NotFoundError
from convotree.operations.summaries import SummaryRequest, summarize
from convotree.records import Session
from convotree.resolvers.context import Context
from convotree.store import summaries
from convotree.store.summaries import Summary

# Each model call has a time limit of its own, and a long history takes many calls.
_LONGEST_SUMMARY_SECONDS = 3600


def of_session(session: Session, context: Context) -> Awaitable[Summary | None]:
    return context.load(summaries.published, session.conversation_id)


async def current(_: None, context: Context, session_id: str, **arguments: Any) -> Summary | None:
    context.summaries_made += 1
    context.settings.check(
        "max_request_summaries", context.summaries_made, "The request's number of summaries"
    )
    started = time.monotonic()
    context.allow_seconds(_LONGEST_SUMMARY_SECONDS)
    try:
        return await summarize(context.caller, session_id, SummaryRequest(**arguments))
    finally:
        context.allow_seconds(time.monotonic() - started - _LONGEST_SUMMARY_SECONDS)


async def generate(_: None, context: Context, **arguments: Any) -> Summary:
    if summary := await current(None, context, publish=True, **arguments):
        return summary
    raise NotFoundError("There is no such session.")
