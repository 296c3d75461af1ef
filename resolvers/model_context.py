"""`Session.context`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import orjson

from convotree.operations.contexts import ModelContext, Target, contexts
from convotree.operations.runtime import Caller
from convotree.records import JsonText, Session
from convotree.resolvers.context import Context
from convotree.resolvers.message_pages import branch_to
from convotree.store.branches import Branch
from convotree.store.scope import Reading, Store


@dataclass(frozen=True, slots=True)
class _Request:
    """What the contexts of one batch share."""

    caller: Caller = field(compare=False)
    max_tokens: int
    query: str | None


async def of_session(
    session: Session,
    context: Context,
    max_tokens: int,
    query: str | None = None,
    up_to_id: str | None = None,
) -> ModelContext | Exception:
    branch = Branch(session.conversation_id)
    if up_to_id is not None:
        branch = await branch_to(session, context, up_to_id, onward=False)
    request = _Request(_reader(context), max_tokens, query and query.strip())
    return await context.load(_batch, Target(session.id, session.user_id, branch), request)


def prompt(context: ModelContext) -> JsonText:
    return orjson.dumps(context.prompt).decode()


def _reader(context: Context) -> Caller:
    """Loads whole messages, whatever is selected, within one allowance for all of the request."""
    if not context.primed(_reader):
        reading = Reading(context.settings, text=True, details=True, payloads=True)
        store = replace(context.store, reading=reading)
        context.prime(_reader, replace(context.caller, store=store))
    caller: Caller = context.primed(_reader)
    return caller


async def _batch(
    _: Store, targets: list[Target], request: _Request
) -> Sequence[ModelContext | Exception]:
    return await contexts(request.caller, targets, request.max_tokens, request.query)
