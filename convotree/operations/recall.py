"""The older messages that a context may quote."""

from convotree.models.cohere import PREFIX
from convotree.operations.runtime import Caller
from convotree.operations.search import SearchHit, SearchMode, SearchRequest, search_messages
from convotree.records import Branches, Message, Role
from convotree.store import spaces
from convotree.store.branches import Branch

_QUERY_CHARACTERS = 2000
_TOKENS_PER_HIT = 30
_FEWEST_HITS = 20
_MOST_HITS = 100


async def recall(
    caller: Caller, session_id: str, owner: str | None, branch: Branch, query: str, max_tokens: int
) -> list[SearchHit]:
    """Best first, from this branch and from the active branches of the owner's other sessions."""
    space = await spaces.current(caller.runtime.database)
    is_paid = space and space.model.startswith(PREFIX)
    wanted = min(max(max_tokens // _TOKENS_PER_HIT, _FEWEST_HITS), _MOST_HITS)
    request = SearchRequest(
        query=query[:_QUERY_CHARACTERS],
        user_id=owner,
        # Sessions without an owner may be different people's.
        session_id=session_id if owner is None else None,
        roles=[role for role in Role if role is not Role.SYSTEM],
        branches=Branches.ACTIVE if branch.is_active else Branches.ALL,
        mode=SearchMode.KEYWORD if is_paid else SearchMode.HYBRID,
        limit=min(wanted, caller.settings.max_search_limit),
    )
    result = await search_messages(caller, request)
    return [hit for hit in result.hits if _may_quote(hit.message, branch)]


def _may_quote(message: Message, branch: Branch) -> bool:
    if message.conversation_id != branch.conversation_id or branch.runs is None:
        return message.is_active
    return any(message.sequence in run for run in branch.runs)
