from contextlib import ExitStack, asynccontextmanager

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from convotree import create_app
from tests.support.api import Api, listening
from tests.support.browser import chromium

PATIENCE_MILLISECONDS = 30_000
expect.set_options(timeout=PATIENCE_MILLISECONDS)


@pytest.fixture
def mounted(make_settings):
    app = create_app(make_settings())

    @asynccontextmanager
    async def lifespan(_):
        async with app.router.lifespan_context(app):
            yield

    with listening(Starlette(routes=[Mount("/memory", app)], lifespan=lifespan)) as (url, _):
        api = Api(f"{url}/memory")
        with api.http:
            yield api


@pytest.fixture(scope="module")
def browser(address):
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, serve):
    """Opens the viewer, which must keep to its own host, to its policy, and throw no errors."""
    faults = []

    def note_error(error):
        if error.name != "ApiError":
            faults.append(error.stack)

    def note_violation(message):
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            faults.append(message.text)

    with ExitStack() as stack:

        def visit(api, view=""):
            page = stack.enter_context(browser.new_page(viewport={"width": 1400, "height": 800}))
            page.set_default_timeout(PATIENCE_MILLISECONDS)
            page.on("request", lambda sent: sent.url.startswith(api.url) or faults.append(sent.url))
            page.on("pageerror", note_error)
            page.on("console", note_violation)
            page.goto(f"{api.url}/#{view}")
            return page

        yield visit
    assert faults == []
