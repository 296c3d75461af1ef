"""`searchMessages` and `Message.embedding`."""

from collections.abc import Awaitable
from dataclasses import replace
from typing import Any

from convotree.operations.message_vectors import embeddings
from convotree.operations.search import SearchRequest, SearchResult, search_messages
from convotree.records import Message
from convotree.resolvers.context import Context


def search(_: None, context: Context, **arguments: Any) -> Awaitable[SearchResult]:
    caller = replace(context.caller, store=context.store)
    request = SearchRequest(**arguments, with_similarity=context.needs.similarity)
    return search_messages(caller, request)


def embedding(message: Message, context: Context) -> Awaitable[list[float] | None]:
    return context.load(embeddings, message.id, context.caller.runtime)
