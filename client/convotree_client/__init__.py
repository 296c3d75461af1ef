"""The Python client of convotree, conversation memory for AI agents."""

from convotree_client.clients import AsyncClient, Client
from convotree_client.errors import ConflictError, ConvotreeError, NotFoundError, UnavailableError
from convotree_client.inputs import NewMessage
from convotree_client.records import (
    Context,
    Message,
    SearchHit,
    SearchResult,
    Session,
    SessionPage,
    Summary,
    ToolCall,
    Usage,
)

__all__ = [
    "AsyncClient",
    "Client",
    "ConflictError",
    "Context",
    "ConvotreeError",
    "Message",
    "NewMessage",
    "NotFoundError",
    "SearchHit",
    "SearchResult",
    "Session",
    "SessionPage",
    "Summary",
    "ToolCall",
    "UnavailableError",
    "Usage",
]
