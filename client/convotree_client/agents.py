"""A session for the OpenAI Agents SDK. Needs `convotree-client[agents]`."""

import asyncio
from collections.abc import Callable
from typing import Any

from agents import SessionSettings, TResponseInputItem
from agents.memory.session import await_session_mutation
from agents.memory.session_settings import resolve_session_limit

from convotree_client.agent_items import items_of, message_of
from convotree_client.clients import AsyncClient, Client

_BATCH_SIZE = 1000


class ConvotreeSession:
    """Keeps an agent's history as the active branch of a convotree session, an item a message.

    An AsyncClient belongs to one event loop. A Client runs in a thread, and serves any number.
    A write that has begun settles before a cancellation is passed on, as in the SDK's own sessions.
    """

    def __init__(
        self,
        session_id: str,
        client: AsyncClient | Client,
        *,
        user_id: str | None = None,
        session_settings: SessionSettings | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings = session_settings
        self._client = client
        self._user_id = user_id

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        limit = resolve_session_limit(limit, self.session_settings)
        if limit is not None and limit <= 0:
            return []
        messages = await self._call(self._client.messages, last=limit)
        items: list[Any] = [item for message in messages for item in items_of(message)]
        return items[-limit:] if limit else items

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        # Items' own ids repeat ("__fake_id__" for chat models), so they cannot be external ids.
        messages = [message_of(item) for item in items]

        async def add() -> None:
            for start in range(0, len(messages), _BATCH_SIZE):
                batch = messages[start : start + _BATCH_SIZE]
                await self._call(self._client.add_messages, messages=batch, user_id=self._user_id)

        await await_session_mutation(add())

    async def pop_item(self) -> TResponseInputItem | None:
        message = await await_session_mutation(self._call(self._client.pop_message))
        item: TResponseInputItem | None = items_of(message)[-1] if message else None
        return item

    async def clear_session(self) -> None:
        """The session keeps its title, owner and metadata."""
        await await_session_mutation(self._call(self._client.clear_session, keep_session=True))

    async def _call(self, method: Callable[..., Any], **arguments: object) -> Any:
        if isinstance(self._client, Client):
            return await asyncio.to_thread(method, self.session_id, **arguments)
        return await method(self.session_id, **arguments)
