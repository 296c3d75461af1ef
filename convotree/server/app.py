"""Puts the endpoints together."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Scope

from convotree.errors import UnavailableError
from convotree.operations import adoption, background, housekeeping
from convotree.operations.runtime import Runtime, Summarizer, open_runtime
from convotree.server import graphiql, graphql_http, health, mcp, subscriptions, transfer, viewer
from convotree.server.access import Guard
from convotree.settings import Settings


def create_app(
    settings: Settings | None = None, summarizers: Mapping[str, Summarizer] | None = None
) -> Starlette:
    """The ASGI app. A host that mounts it must enter `app.router.lifespan_context(app)`."""
    chosen = settings or Settings()

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with (
            open_runtime(chosen, summarizers) as runtime,
            background.running(runtime),
            mcp.running(runtime),
        ):
            await adoption.announce_unadopted(runtime)
            if chosen.background:
                runtime.spawn(housekeeping.warm_up(runtime))
                runtime.spawn(housekeeping.keep_house(runtime))
            app.state.runtime = runtime
            yield

    def current_runtime() -> Runtime:
        runtime: Runtime | None = getattr(app.state, "runtime", None)
        if runtime is None:
            raise UnavailableError("The app has not started: its host must enter its lifespan.")
        return runtime

    app = Starlette(
        routes=[
            *subscriptions.routes,
            Route("/graphql", graphql_http.graphql, methods=["GET", "POST"]),
            *health.routes,
            *transfer.routes,
            *mcp.routes,
            *graphiql.routes,
            *viewer.routes,
        ],
        middleware=[Middleware(Guard, runtime=current_runtime, is_public=_is_public)],
        lifespan=lifespan,
    )
    return app


def _is_public(scope: Scope) -> bool:
    """Pages and health checks hold no data. Everything else needs a credential."""
    path = scope["path"].removeprefix(scope.get("root_path", ""))
    if path == "/graphql":
        return scope["type"] == "http" and graphql_http.wants_page(Request(scope))
    return bool(path in ("/", "/healthz") or path.startswith(("/graphiql/", "/viewer/")))
