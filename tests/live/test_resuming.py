"""A client that drops and resumes at random ends with exactly the stored tree."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from convotree import create_app
from convotree.store import expiry
from tests.support.api import hosted
from tests.support.streams import CHANGES, TRANSPORTS, Replica, stored_tree

EDITS = [
    'mutation($id: ID!) { updateMessage(id: $id, patch: {content: "edit N"}) { id } }',
    "mutation($id: ID!) { selectBranch(messageId: $id) { id } }",
    "mutation($id: ID!) { deleteMessage(id: $id) }",
    "mutation($id: ID!) { deleteMessage(id: $id, subtree: true) }",
    """mutation($id: ID!) {
      addMessage(sessionId: "s", parentId: $id, message: {role: USER, content: "branch N"}) { id }
    }""",
]
OTHERS = [
    'mutation { addMessage(sessionId: "s", asRoot: true, message: {role: USER}) { id } }',
    'mutation { popMessage(sessionId: "s") { id } }',
    'mutation { upsertSession(id: "s", title: "title N") { id } }',
    'mutation { clearSession(id: "s", keepSession: true) }',
    'mutation { clearSession(id: "s") }',
]


def change_at_random(api, chance):
    """Writers race, so an edit may find its message gone."""
    ids, roll = list(stored_tree(api, "s")[1]), chance.random()
    if roll < 0.3 or not ids:
        api.add("s", *(f"text {chance.random()}" for _ in range(chance.randint(1, 6))))
    elif roll < 0.33:
        api.call(expiry.forget_deletions(api.runtime.database, 0))
    else:
        [document] = chance.choices(EDITS + OTHERS, [8, 8, 6, 2, 8, 2, 2, 1, 0.4, 0.4])
        response = api.send(document.replace(' N"', f' {roll}"'), id=chance.choice(ids))
        assert {error["extensions"]["code"] for error in response.get("errors", ())} <= {
            "NOT_FOUND"
        }


@pytest.mark.parametrize("seed", range(2))
def test_a_client_that_drops_and_resumes_ends_with_the_stored_tree(
    api, make_settings, monkeypatch, seed
):
    monkeypatch.setattr("convotree.store.changes.PART_MESSAGES", 4)
    chance, replica, applied = random.Random(seed), Replica(), []

    def follow(server):
        return chance.choice(TRANSPORTS)(server, CHANGES, id="s", after=replica.version)

    def write(server, writer_seed):
        writer_chance = random.Random(writer_seed)
        for _ in range(4):
            change_at_random(server, writer_chance)
        server.add("s", "so that there is news")

    with ExitStack() as running, ThreadPoolExecutor(2) as pool:
        for turn in range(12):
            if turn % 4 == 0:
                running.close()
                settings = make_settings(live_poll_seconds=0.02)
                server = running.enter_context(hosted(create_app(settings)))
            writes = [pool.submit(write, each, chance.random()) for each in (api, server)]
            drops = chance.randint(0, 4)
            while drops and not all(each.done() for each in writes):
                drops -= 1
                with follow(server) as stream:
                    applied.append(replica.apply(stream.next()))
            for each in writes:
                each.result()
            if chance.random() < 0.5 or turn == 11:
                with follow(server) as stream:
                    applied += replica.catch_up(stream, api, "s")

    assert replica.messages == stored_tree(api, "s")[1] != {}
    assert any(change["hasMore"] for change in applied)
    assert any(change["deletedIds"] for change in applied)
