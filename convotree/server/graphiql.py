"""GraphiQL. `make` and the image put its bundles beside our page, so it needs no internet."""

from importlib.resources import files
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

FOLDER = Path(__file__).with_name("graphiql_page")

# /graphql also answers in JSON, and a page that can run mutations must not be framed.
HEADERS = {"Vary": "Accept", "X-Frame-Options": "DENY", "Referrer-Policy": "no-referrer"}
OWN_ORIGIN_ONLY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; font-src data:; img-src 'self' data:"
)

routes: list[BaseRoute] = [Mount("/graphiql", StaticFiles(directory=FOLDER))]


async def page(request: Request) -> HTMLResponse:
    if (FOLDER / "vendor/graphiql.js").is_file():
        headers = HEADERS | {"Content-Security-Policy": OWN_ORIGIN_ONLY}
        return HTMLResponse((FOLDER / "index.html").read_bytes(), headers=headers)
    # An install without Node has no bundles. Strawberry's page loads them from a CDN.
    stock_page = files("strawberry").joinpath("static/graphiql.html")
    return HTMLResponse(stock_page.read_bytes(), headers=HEADERS)
