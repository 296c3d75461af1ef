"""The viewer's page and files."""

from starlette.routing import BaseRoute

routes: list[BaseRoute] = []
