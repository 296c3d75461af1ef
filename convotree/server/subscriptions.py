"""Subscriptions over WebSocket."""

from starlette.routing import BaseRoute

routes: list[BaseRoute] = []
