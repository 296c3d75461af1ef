import json
from contextlib import contextmanager

from playwright.sync_api import expect

from convotree.server import graphiql
from tests.support.browser import chromium

PATIENCE_MS = 60_000


@contextmanager
def offline_page(api):
    """Fails if the page asks another server for anything, or is refused something."""
    problems = []

    def refuse(route):
        problems.append(route.request.url)
        route.abort()

    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.clock.install()
        page.route(lambda url: not url.startswith(api.url), refuse)
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("console", lambda log: "Security Policy" in log.text and problems.append(log.text))
        page.goto(f"{api.url}/graphql")
        yield page
    assert problems == []


def run_tab(page, name, *, shows):
    page.get_by_role("tab").get_by_text(name, exact=True).click()
    expect(page.locator(".graphiql-query-editor")).to_contain_text(name, timeout=PATIENCE_MS)
    # GraphiQL takes up a change in its editors only after a pause.
    page.clock.run_for(1000)
    page.locator(".graphiql-execute-button").click()
    result = page.locator(".result-window")
    expect(result).to_contain_text(shows, timeout=PATIENCE_MS)
    page.clock.run_for(1000)
    return result


def test_every_example_runs_without_the_internet(api):
    examples = {
        "Add": "Lisbon",
        "Branch": '"siblingCount": 2',
        "Read": "Kyoto",
        "Tree": '"isActive": false',
        "Sessions": '"messageCount": 3',
    }

    with offline_page(api) as page:
        for name, text in examples.items():
            expect(run_tab(page, name, shows=text)).not_to_contain_text("errors")

        assert page.get_by_role("tab").count() == len(examples)


def test_a_key_is_entered_once_and_is_not_stored(serve):
    key = "a-key-that-is-long-enough-for-the-server"

    with offline_page(serve(api_key=key)) as page:
        run_tab(page, "Sessions", shows="UNAUTHENTICATED")
        page.locator(".graphiql-editor-tool .CodeMirror:visible").click()
        page.keyboard.insert_text(json.dumps({"Authorization": f"Bearer {key}"}))
        page.clock.run_for(1000)

        run_tab(page, "Sessions", shows='"totalCount": 0')
        run_tab(page, "Add", shows="Lisbon")
        assert key not in page.evaluate("JSON.stringify(localStorage)")


def test_an_install_without_the_bundles_serves_strawberrys_page(api, monkeypatch, tmp_path):
    monkeypatch.setattr(graphiql, "FOLDER", tmp_path)

    response = api.http.get("/graphql", headers={"Accept": "text/html"})

    assert "<title>Strawberry GraphiQL</title>" in response.text
