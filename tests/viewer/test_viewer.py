import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.support.api import eventually

HEAD = '{ session(id: "s") { version head { id } } }'
CALL = {"id": "1", "name": "look_up", "arguments": '{"city": "Porto"}'}
HOSTILE = '<img src="http://127.0.0.1:9/x" onerror="document.title=1"><script>1</script>&amp;'


def texts(page):
    return page.locator("article > .text")


def titles(page):
    return page.locator("#session-list b")


def name(api, session_id, title):
    upsert = "mutation($id: ID!, $title: String) { upsertSession(id: $id, title: $title) { id } }"
    api.run(upsert, id=session_id, title=title)


def plant_fork(api):
    [question] = api.add("s", "question")
    for answer in (["first", "after first"], ["second"], ["third"]):
        api.add("s", *answer, parentId=question)


def test_the_empty_page_gives_a_command_that_works_and_then_shows_its_session(api, visit):
    page = visit(api)
    expect(page.get_by_role("heading", name="No conversations yet")).to_be_visible()
    expect(page.locator("#connection")).to_have_text("Live")
    _, url, *_, body = shlex.split(page.locator("#first-command").inner_text())
    api.http.post(url, json=json.loads(body))
    page.get_by_role("link", name="first").click()
    expect(texts(page)).to_have_text(["Hello"])


def test_the_list_is_filtered_and_ordered_and_keeps_both_in_its_address(api, visit):
    api.add("trip-1", "one", "two", userId="ann")
    api.add("bill-1", "one", "two", "three")
    api.add("bill-2", "one")
    name(api, "bill-2", "A round trip")
    page = visit(api)
    expect(titles(page)).to_have_text(["A round trip", "bill-1", "trip-1"])
    page.get_by_label("Order").select_option("Longest")
    expect(titles(page)).to_have_text(["bill-1", "trip-1", "A round trip"])
    page.locator("#filter").fill("ann")
    expect(titles(page)).to_have_text(["trip-1"])
    page.locator("#filter").fill("trip")
    expect(page).to_have_url(re.compile("filter=trip"))
    page.reload()
    expect(titles(page)).to_have_text(["trip-1", "A round trip"])


def test_looking_at_a_branch_has_an_address_and_leaves_the_head_alone(api, visit):
    plant_fork(api)
    before = api.run(HEAD)
    page = visit(api, "session=s")
    expect(texts(page)).to_have_text(["question", "third"])
    for place in ("2 / 3", "1 / 3"):
        page.get_by_label("Previous branch").click()
        expect(page.locator(".fork > span")).to_have_text(place)
    expect(page).to_have_url(
        re.compile(page.locator("[aria-current=true]").get_attribute("data-id"))
    )
    page.reload()
    expect(texts(page)).to_have_text(["question", "first", "after first"])
    drawn = [page.locator(f"#tree-lines rect.{kind}") for kind in ("active", "shown", "other")]
    assert [nodes.count() for nodes in drawn] == [2, 2, 1]
    page.get_by_role("option", name="second").click()
    expect(texts(page)).to_have_text(["question", "second"])
    page.get_by_role("link", name="Back to the active branch").click()
    expect(texts(page)).to_have_text(["question", "third"])
    assert api.run(HEAD) == before


def test_the_keyboard_reaches_sessions_messages_branches_and_search(api, visit):
    plant_fork(api)
    page = visit(api)
    expect(titles(page)).to_have_count(1)
    page.locator("#filter").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(texts(page)).to_have_count(2)
    for key, text in [
        *[("k", "third"), ("ArrowLeft", "second"), ("ArrowLeft", "first")],
        *[("Home", "question"), ("End", "after first")],
    ]:
        page.keyboard.press(key)
        expect(page.locator("article:focus > .text")).to_have_text(text)
    page.get_by_role("listbox").press("End")
    page.keyboard.press("ArrowUp")
    expect(page.locator("[aria-selected=true]")).to_have_text("first")
    page.keyboard.press("/")
    expect(page.get_by_label("Search messages")).to_be_focused()


def test_text_stays_text_and_tool_calls_are_folded(api, visit):
    call = {**CALL, "name": HOSTILE}
    code = f"```html\n{HOSTILE}\n```"
    api.add(
        "a&b #/?",
        {"content": HOSTILE, "name": HOSTILE, "metadata": {"note": HOSTILE}},
        {"role": "ASSISTANT", "content": code, "toolCalls": [call]},
        {"role": "TOOL", "content": "sunny", "toolCallId": "1"},
    )
    name(api, "a&b #/?", HOSTILE)
    page = visit(api)
    page.locator(".result").click()
    expect(texts(page)).to_have_text([HOSTILE, HOSTILE])
    expect(page.locator("#title")).to_have_text(HOSTILE)
    arguments = page.locator("details pre").first
    expect(arguments).to_be_hidden()
    page.locator("summary").first.click()
    expect(arguments).to_have_text(CALL["arguments"], use_inner_text=True)
    page.get_by_role("button", name="Details").first.click()
    expect(page.locator("article > pre").first).to_contain_text("onerror")
    assert page.locator("main :is(img, script), .results img").count() == 0
    policy = api.http.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_changes_show_live_and_after_a_lost_connection(api, visit):
    [first] = api.add("s", "question")
    page = visit(api, "session=s")
    sockets = []
    page.route_web_socket("**/graphql", lambda end: sockets.append((end, end.connect_to_server())))
    page.reload()
    [reply] = api.add("s", {"role": "ASSISTANT", "content": "Gro", "status": "STREAMING"})
    expect(texts(page)).to_have_text(["question", "Gro"])
    api.run('mutation($id: ID!) { appendContent(id: $id, text: "wn", offset: 3) { id } }', id=reply)
    expect(page.locator("article.streaming > .text")).to_have_text("Grown")
    for end in sockets[0]:
        end.close()
    api.run("mutation($id: ID!) { deleteMessage(id: $id) }", id=first)
    expect(texts(page)).to_have_text(["Grown"])
    assert len(sockets) == 2
    api.run('mutation { clearSession(id: "s") }')
    expect(page.get_by_text("There is no session with this id")).to_be_visible()
    expect(titles(page)).to_have_count(0)


def test_a_long_session_keeps_few_elements_and_the_readers_place(api, visit):
    for start in (0, 600):
        api.add("s", *(f"turn {n}" for n in range(start, start + 600)))
    page = visit(api, "session=s")
    expect(texts(page).last).to_have_text("turn 1199")
    expect(page.locator("#leaves")).to_have_text("1 branch")
    api.add("s", "followed")
    expect(page.locator("article", has_text="followed")).to_be_in_viewport()
    page.keyboard.press("Home")
    expect(texts(page).first).to_have_text("turn 0")
    expect(page.locator("article.loading")).to_have_count(0)
    page.locator("#thread").hover()

    def scrolled_far():
        page.mouse.wheel(0, 1500)
        return texts(page).first.inner_text() not in ("", "turn 0")

    eventually(scrolled_far)
    api.add("s", "not followed")
    expect(page.locator("#facts")).to_contain_text("1,202 messages")
    expect(page.locator("article", has_text="not followed")).to_have_count(0)
    assert page.locator("article, [role=option]").count() < 150
    page.get_by_role("listbox").evaluate("(box) => (box.scrollTop = box.scrollHeight / 2)")
    expect(page.get_by_role("option", name="turn 610")).to_be_in_viewport()
    page.get_by_role("button", name="Latest").click()
    expect(page.locator("article", has_text="not followed")).to_be_in_viewport()


@pytest.mark.usefixtures("wiped")
def test_a_hit_opens_in_place_beside_the_summary_and_entities(serve, visit):
    api = serve(background=True, index_wait_seconds=25)
    hidden = "Maria Silva moved the lighthouse tour to Lisbon."
    first, *_ = api.add("s", "start", *map(str, range(30)), hidden, *map(str, range(30)))
    api.add("s", "We talked about the weather in Paris instead.", parentId=first)
    page = visit(api, "q=lighthouse")
    expect(page.locator("#hits mark").first).to_have_text("lighthouse")
    page.locator("#hits a").first.click()
    expect(page.locator("article[aria-current]", has_text=hidden)).to_be_in_viewport()
    expect(page.locator("#elsewhere")).to_be_visible()
    page.get_by_role("link", name="Summary").click()
    page.get_by_role("button", name="Summarize").click()
    expect(page.locator("#summary .text")).to_contain_text("weather")
    page.locator("#entities").get_by_role("link", name="Maria Silva").click()
    expect(page.get_by_label("Search messages")).to_have_value("Maria Silva")


def test_a_dropped_file_is_imported_and_a_wrong_one_is_explained(api, visit):
    page = visit(api)
    chat = json.dumps({"messages": [{"role": "user", "content": "from a file"}]})
    files = page.evaluate_handle(
        """(chat) => {
          const files = new DataTransfer();
          files.items.add(new File(["no conversation"], "notes.txt"));
          files.items.add(new File([chat], "chat.json"));
          return files;
        }""",
        chat,
    )
    for event in ("dragover", "drop"):
        page.dispatch_event("body", event, {"dataTransfer": files})
    wrong, right = page.locator("#imports > div").all()
    expect(right).to_contain_text("1 new session · 1 message")
    expect(right.locator("progress")).to_have_js_property("value", 1)
    expect(wrong.locator(".error")).to_contain_text("JSON")
    right.get_by_role("link", name="Open").click()
    for place in (texts(page), titles(page), page.locator("#title")):
        expect(place).to_have_text(["from a file"])


def test_a_key_is_asked_for_and_its_revocation_takes_the_text_off_screen(api, keys, visit):
    api.add("s", "behind a key")
    key = keys.make(api, "read")
    page = visit(api, "session=s")
    page.locator("#key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("does not accept this key")).to_be_visible()
    page.locator("#key").fill(key)
    page.keyboard.press("Enter")
    expect(texts(page)).to_have_text(["behind a key"])
    assert key not in page.url
    assert page.evaluate("localStorage.length") == 0
    keys.revoke(api, key)
    expect(page.get_by_text("does not accept this key")).to_be_visible()
    expect(texts(page)).to_be_hidden()


def test_a_narrow_dark_screen_shows_one_pane_at_a_time_of_a_mounted_app(mounted, visit):
    plant_fork(mounted)
    page = visit(mounted)
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.locator(".result").click()
    expect(page.locator("#sidebar")).to_be_hidden()
    page.get_by_role("link", name="Tree").click()
    page.get_by_role("option", name="second").click()
    expect(page.locator("article").last).to_be_in_viewport()
    expect(texts(page)).to_have_text(["question", "second"])
    assert page.evaluate("document.body.scrollWidth") == 360
    expect(page.locator("html")).to_have_css("background-color", "rgb(22, 24, 27)")
    page.get_by_label("Back to the list").click()
    expect(page.locator("#connection")).to_have_text("Live")
    expect(titles(page)).to_be_visible()
