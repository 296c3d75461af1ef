"""Conversation memory for AI agents: trees of messages in Neo4j, over GraphQL."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from convotree.server.app import create_app
    from convotree.settings import Settings

__all__ = ["Settings", "create_app"]

_HOMES = {"Settings": "convotree.settings", "create_app": "convotree.server.app"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that commands which need no server start quickly."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(_HOMES[name]), name)
