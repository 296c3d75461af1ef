"""Puts the endpoints together."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.types import Scope

from convotree.errors import UnavailableError
from convotree.operations import adoption, background, housekeeping, retention
from convotree.operations.runtime import Summarizer, open_runtime
from convotree.server import graphiql, graphql_http, graphql_socket, health, mcp, transfer, viewer
from convotree.server.access import Gate, Guard
from convotree.server.observer import Observer, first_segment
from convotree.settings import Settings


def create_app(
    settings: Settings | None = None, summarizers: Mapping[str, Summarizer] | None = None
) -> Starlette:
    """The ASGI app. A host that mounts it must enter `app.router.lifespan_context(app)`."""
    chosen = settings or Settings()

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with open_runtime(chosen, summarizers) as runtime, background.running(runtime):
            await runtime.shared(Gate).keyring.start()
            await adoption.announce_unadopted(runtime)
            if chosen.background:
                runtime.spawn(housekeeping.warm_up(runtime))
                runtime.spawn(housekeeping.keep_house(runtime))
                if chosen.retention_days:
                    runtime.spawn(retention.enforce(runtime, chosen.retention_days))
            app.state.runtime = runtime
            yield

    def current_gate() -> Gate:
        if not hasattr(app.state, "runtime"):
            raise UnavailableError("The app has not started: its host must enter its lifespan.")
        gate: Gate = app.state.runtime.shared(Gate)
        return gate

    routes = [
        *graphql_socket.routes,
        *graphql_http.routes,
        *health.routes,
        *transfer.routes,
        *mcp.routes,
        *graphiql.routes,
        *viewer.routes,
    ]
    names = {first_segment(getattr(route, "path", "")) for route in routes}
    middleware = [
        *_cors(chosen),
        Middleware(Observer, settings=chosen, routes=names),
        Middleware(Guard, gate=current_gate, is_public=_is_public),
    ]
    app = Starlette(routes=routes, middleware=middleware, lifespan=lifespan)
    return app


def _cors(settings: Settings) -> list[Middleware]:
    """Outside the guard: a preflight has no credential, and a page must be able to read a 401."""
    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.cors_origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["Content-Disposition", "Retry-After", "X-Request-Id"],
    )
    return [cors] if settings.cors_origins else []


def _is_public(scope: Scope) -> bool:
    """Pages and health checks hold no data. Everything else needs a credential."""
    if scope["method"] not in ("GET", "HEAD"):
        return False
    path: str = scope["path"].removeprefix(scope.get("root_path", ""))
    if path == "/graphql":
        return graphql_http.wants_page(Request(scope))
    return path in ("/", "/healthz", "/readyz") or path.startswith(("/graphiql/", "/viewer/"))
