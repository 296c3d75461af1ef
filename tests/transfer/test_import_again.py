"""Importing twice, importing a newer export, and files that share ids."""

from concurrent.futures import ThreadPoolExecutor

from convotree.errors import UnavailableError
from convotree.operations import imported
from convotree.store import imports
from tests.support import histories
from tests.support.histories import chat, chatgpt_chat, chatgpt_node, jsonl, tide_nodes, tides

DELETE = "mutation($id: ID!) { deleteMessage(id: $id) }"
NAMED = "query($id: ID!, $name: String!) { session(id: $id) { message(externalId: $name) { id } } }"


def counts(outcome):
    return outcome["sessions"], outcome["messages"], outcome["existing"]


def newer_tides():
    nodes = tide_nodes() | {"sun": chatgpt_node("more", "assistant", "Half as much.", 200)}
    return chatgpt_chat(nodes, "sun", title="Tides and the Sun", updated=200)


def id_of(api, session_id, name):
    return api.run(NAMED, id=session_id, name=name)["message"]["id"]


def test_importing_again_changes_nothing(load, stored):
    file = jsonl(
        tides(), histories.claude_chat(), histories.openai_chat(), histories.sharegpt_chat()
    )
    assert counts(load(file)) == (4, 18, 0)
    before = stored()
    assert counts(load(file)) == (0, 0, 18)
    assert stored() == before


def test_a_newer_export_adds_what_is_new_and_an_older_one_undoes_nothing(load, stored):
    load([tides()])
    assert counts(load([newer_tides()])) == (0, 1, 6)
    [session] = stored()
    assert (session["title"], session["head"]["content"]) == ("Tides and the Sun", "Half as much.")
    assert session["updatedAt"] == "2023-11-14T22:16:40.000000Z"
    assert counts(load([tides()])) == (0, 0, 6)
    assert stored() == [session]


def test_a_list_finds_each_imported_title(api, load):
    listing = "query($title: String) { sessions(titleContains: $title) { totalCount } }"
    for export in (tides(), newer_tides()):
        load([export])
        assert api.run(listing, title=export["title"]) == {"totalCount": 1}


def test_a_newer_export_may_only_have_switched_branches(load, stored):
    load([tides()])
    load([chatgpt_chat(tide_nodes(), "bulges", updated=300)])
    assert stored()[0]["head"]["content"] == "Two bulges."


def test_what_was_changed_here_meanwhile_stays(api, load, stored):
    [session_id] = load([tides()])["sessionIds"]
    api.add(session_id, "Mine")
    api.run(
        'mutation($id: ID!) { upsertSession(id: $id, title: "My title") { id } }', id=session_id
    )
    api.run(DELETE, id=id_of(api, session_id, "moon"))

    assert load([newer_tides()])["messages"] == 1
    [session] = stored()
    assert session["title"] == "My title"
    assert api.contents(session_id) == ["", "Why two tides a day?", "And the Sun?", "Mine"]
    assert session["messages"][-1]["content"] == "Half as much."
    assert session["messages"][-1]["parentId"] == id_of(api, session_id, "more")


def test_neither_the_same_file_nor_a_newer_one_brings_a_deleted_leaf_back(api, load, stored):
    [session_id] = load([tides()])["sessionIds"]
    for name in ("bulges", "more"):
        api.run(DELETE, id=id_of(api, session_id, name))
    assert [load([file])["messages"] for file in (tides(), newer_tides())] == [0, 1]
    assert stored()[0]["messageCount"] == 5
    assert api.contents(session_id)[-2:] == ["The Moon.", "Half as much."]


def test_no_order_of_exports_brings_a_deleted_message_back(api, load, stored):
    [session_id] = load([newer_tides()])["sessionIds"]
    for name in ("reworded", "sun"):
        api.run(DELETE, id=id_of(api, session_id, name))
    before = stored()
    assert [load([file])["messages"] for file in (tides(), newer_tides())] == [0, 0]
    assert stored() == before

    early = {"early": chatgpt_node("ask", "assistant", "Gravity.", 11)}
    assert load([chatgpt_chat(tide_nodes() | early, "early", updated=300)])["messages"] == 1


def test_a_newer_export_whose_whole_branch_was_deleted_here_adds_nothing(api, load, stored):
    nodes = {"ask": chatgpt_node("root", "user", "A secret")}
    [session_id] = load([chatgpt_chat(nodes, "ask")])["sessionIds"]
    api.run(DELETE, id=id_of(api, session_id, "ask"))
    assert load([chatgpt_chat(nodes, "ask", title="Renamed", updated=200)])["messages"] == 0
    assert [(session["title"], session["head"]) for session in stored()] == [("Renamed", None)]


def test_a_session_that_was_emptied_is_filled_again(api, load, stored):
    file = jsonl(tides(), chat("Hi", "Hello"))
    for session_id in load(file)["sessionIds"]:
        api.run("mutation($id: ID!) { clearSession(id: $id, keepSession: true) }", id=session_id)
    assert counts(load(file)) == (0, 8, 0)
    assert [session["head"]["content"] for session in stored()] == ["And the Sun?", "Hello"]


def test_two_versions_in_one_file_are_one_session(load, stored):
    assert counts(load([tides(), newer_tides()])) == (1, 7, 6)
    assert stored()[0]["head"]["content"] == "Half as much."


def test_identical_conversations_in_one_file_are_a_session_each(load):
    file = jsonl(chat("Hi", "Hello"), chat("Hi", "Hello"))
    assert counts(load(file)) == (2, 4, 0)
    assert counts(load(file)) == (0, 0, 4)


def test_files_that_share_an_id_do_not_share_a_session(api, load):
    files = [chat("Hi", "Hello", id=1), chat("Hi", "Good day", id=1), chat("Other", id=1)]
    ids = [load(file)["sessionIds"][0] for file in files]
    assert [api.contents(each) for each in ids] == [["Hi", "Hello"], ["Hi", "Good day"], ["Other"]]
    assert [load(file | {"id": 1.0})["sessionIds"][0] for file in files] == ids

    trees = [
        chatgpt_chat({"1": chatgpt_node("root", "user", text)}, "1", chat_id="1") for text in "AB"
    ]
    assert [load(tree)["sessions"] for tree in trees] == [1, 1]


def test_a_list_with_an_id_grows_in_its_session(api, load):
    [session_id] = load(chat("Hi", "Hello", id="run-1"))["sessionIds"]
    assert counts(load(chat("Hi", "Hello", "Bye", id="run-1"))) == (0, 1, 2)
    assert counts(load(chat("Hi", id="run-1"))) == (0, 0, 1)
    assert api.contents(session_id) == ["Hi", "Hello", "Bye"]


def test_a_long_session_that_was_broken_off_between_slices_is_finished(api, load, monkeypatch):
    async def down(*_):
        raise UnavailableError("Neo4j cannot be reached. Try again.")

    texts = [str(n) for n in range(8)]
    monkeypatch.setattr(imported, "_SLICE_MESSAGES", 3)
    with monkeypatch.context() as patch:
        patch.setattr(imports, "extend", down)
        assert api.http.post("/import", json=chat(*texts)).status_code == 503
    assert api.damage() == []
    outcome = load(chat(*texts))
    assert counts(outcome) == (0, 5, 3)
    assert (api.contents(*outcome["sessionIds"]), api.damage()) == (texts, [])


def test_each_owner_gets_a_session_of_their_own(load, stored):
    assert [load([tides()], user=user)["sessions"] for user in ("u1", "u2", "u1")] == [1, 1, 0]
    assert sorted(session["userId"] for session in stored()) == ["u1", "u2"]


def test_imports_that_race_store_everything_once(load, stored):
    file = jsonl(newer_tides(), *(chat(f"Question {n}", "Answer") for n in range(30)))
    load([tides()])
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(load, [file] * 4))
    assert sum(outcome["messages"] for outcome in outcomes) == 61
    assert sum(session["messageCount"] for session in stored()) == 67
