"""The `erase` mutation."""

from collections.abc import Awaitable

from convotree.operations import erasure
from convotree.resolvers.context import Context

_PATIENCE_SECONDS = 3600


def erase(
    _: None, context: Context, *, session_id: str | None = None, user_id: str | None = None
) -> Awaitable[erasure.Receipt]:
    context.allow_seconds(_PATIENCE_SECONDS)
    return erasure.erase(context.caller, session_id, user_id)
