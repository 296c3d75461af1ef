import json
from contextlib import contextmanager

from playwright.sync_api import expect

from convotree.server import graphiql
from tests.support.browser import chromium

PATIENCE_MS = 60_000
KEY = "a-key-that-is-long-enough-for-the-server"
QUERY_EDITOR = ".graphiql-query-editor"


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
        page.route(lambda url: not url.startswith(api.url), refuse)
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("console", lambda log: "Security Policy" in log.text and problems.append(log.text))
        page.goto(f"{api.url}/graphql")
        expect_text(page, QUERY_EDITOR, "Sessions")
        yield page
    assert problems == []


def tabs(page):
    return page.locator(".graphiql-tab-button")


def type_into(page, editor, text):
    page.locator(f"{editor} .monaco-editor:visible").click()
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.press("Delete")
    page.keyboard.insert_text(text)


def enter_key(page):
    type_into(page, ".graphiql-editor-tool", json.dumps({"Authorization": f"Bearer {KEY}"}))


def expect_text(page, selector, text):
    element = page.locator(selector)
    expect(element).to_contain_text(text, timeout=PATIENCE_MS)
    return element


def run(page, *, shows):
    page.get_by_role("button", name="Run operation").click()
    return expect_text(page, ".result-window", shows)


def run_tab(page, name, *, shows):
    tabs(page).get_by_text(name, exact=True).click()
    expect_text(page, QUERY_EDITOR, name)
    return run(page, shows=shows)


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

        assert tabs(page).count() == len(examples)


def test_a_key_is_entered_once_and_is_not_stored(serve):
    with offline_page(serve(api_key=KEY)) as page:
        run_tab(page, "Sessions", shows="UNAUTHENTICATED")
        enter_key(page)

        run_tab(page, "Sessions", shows='"totalCount": 0')
        run_tab(page, "Add", shows="Lisbon")
        # GraphiQL stores its state only after a pause.
        page.wait_for_timeout(1000)
        assert KEY not in page.evaluate("JSON.stringify(localStorage)")
        expect(page.get_by_role("button", name="Show Collections")).to_have_count(0)


def test_the_schema_is_fetched_with_the_key_for_completion_and_docs(serve):
    with offline_page(serve(api_key=KEY)) as page:
        enter_key(page)
        page.get_by_role("button", name="Re-fetch schema").click()
        page.get_by_role("button", name="Show Documentation Explorer").click()
        expect_text(page, ".graphiql-doc-explorer", "Subscription")

        type_into(page, QUERY_EDITOR, "{ sessions { tot")
        page.keyboard.press("Control+Space")
        expect_text(page, ".suggest-widget", "totalCount")


def test_a_subscription_says_that_it_needs_the_key_and_then_follows_changes(serve):
    api = serve(api_key=KEY)
    api.add("live", "Before")
    subscription = 'subscription { sessionChanges(sessionId: "live") { messages { content } } }'

    with offline_page(api) as page:
        type_into(page, QUERY_EDITOR, subscription)
        run(page, shows="Send a valid key")
        enter_key(page)
        run(page, shows="Before")

        api.add("live", "After")
        expect_text(page, ".result-window", "After")


def test_the_bundles_come_with_their_licences(api):
    licences = api.http.get("/graphiql/vendor/LICENSES.txt").text

    for name in ("graphiql", "@graphiql/react", "react-dom", "monaco-editor"):
        assert f"=== {name} " in licences
    assert "Permission is hereby granted" in licences


def test_an_install_without_the_bundles_serves_strawberrys_page(api, monkeypatch, tmp_path):
    monkeypatch.setattr(graphiql, "FOLDER", tmp_path)

    response = api.http.get("/graphql", headers={"Accept": "text/html"})

    assert "<title>Strawberry GraphiQL</title>" in response.text
