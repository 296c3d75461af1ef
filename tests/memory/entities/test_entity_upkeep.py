"""Entities, tallies and key entities follow the messages that they rest on."""

import threading

import pytest

from tests.memory.entities.extracting import (
    DELETE,
    EXTRACT,
    UPDATE,
    counts,
    entities,
    extract,
    graph,
    read_as_a_model,
    relations,
    settle,
)
from tests.support.api import eventually


@pytest.mark.parametrize("change", ["update", "delete"])
def test_what_rested_on_a_message_alone_goes_with_it(paid, cypher, change):
    secret, _ = paid.add("s", "Sarah Miller works at Acme SecretCorp", "Bob works at ACME")
    [shared] = paid.add("s", "Bob works at Acme Corporation")
    paid.add("t", "Sarah called")
    extract(paid)
    extract(paid, id="t")
    paid.run('mutation { generateSummary(sessionId: "t", summarizer: "built-in") { id } }')

    for message_id in (secret, shared):
        if change == "update":
            paid.run(UPDATE, id=message_id, text="Redacted")
        else:
            paid.run(DELETE, id=message_id)

    assert counts(paid) == {"ACME": 1, "Bob": 1, "Sarah": 1}
    assert relations(entities(paid)["Bob"]) == {("Bob", "WORKS_AT", "ACME"): ["Bob works at ACME"]}
    everything = str([cypher("MATCH (n) RETURN properties(n)"), graph(cypher)]).lower()
    assert not [word for word in ("miller", "secretcorp", "corporation") if word in everything]
    assert shared not in str(graph(cypher))
    summary = paid.run('{ session(id: "t") { summary { keyEntities } } }')["summary"]
    assert summary == {"keyEntities": ["Sarah"]}


def test_a_message_that_changes_during_extraction_keeps_no_old_result(working, cohere):
    asked, free = threading.Event(), threading.Event()
    cohere.chat_handler = lambda body: (asked.set(), free.wait(60), read_as_a_model(body))[-1]
    api = working(background_extractor="cohere", **cohere.settings)
    edited, deleted = api.add("s", "Sarah Miller", "Org1")
    assert asked.wait(60)

    api.run(UPDATE, id=edited, text="Bob")
    api.run(DELETE, id=deleted)
    free.set()
    settle(api)

    assert counts(api) == {"Bob": 1}


def test_clearing_a_session_keeps_its_entities(paid):
    paid.add("s", "Bob works at Acme Corp")
    paid.add("t", "ACME")
    extract(paid)
    extract(paid, id="t")

    paid.run('mutation { clearSession(id: "s") }')

    eventually(lambda: counts(paid) == {"Acme Corp": 1, "Bob": 0})
    assert entities(paid)["Bob"]["relations"] == []


def test_erasing_a_cleared_session_takes_the_entities_that_only_it_left(paid):
    for session_id, text in [("s", "Bob, Org1 and Acme Corp"), ("t", "Org1"), ("u", "ACME")]:
        paid.add(session_id, text)
        extract(paid, id=session_id)
    paid.run('mutation { s: clearSession(id: "s") t: clearSession(id: "t") }')
    erase = "mutation($id: ID) { erase(sessionId: $id) { entities } }"

    assert paid.run(erase, id="s") == {"entities": 1}
    assert counts(paid) == {"ACME": 1, "Org1": 0}
    assert paid.run(erase, id="t") == {"entities": 1}
    assert counts(paid) == {"ACME": 1}


def test_entities_follow_a_session_to_its_new_owner(working, cohere):
    api = working(background_extractor="cohere", **cohere.settings)
    api.add("s", "Bob works at Acme Corp")
    api.add("t", "ACME")
    settle(api)

    api.run('mutation { upsertSession(id: "s", userId: "ada") { id } }')
    settle(api)

    assert counts(api, user="ada") == {"Acme Corp": 1, "Bob": 1}
    assert counts(api, session="t") == {"ACME": 1}
    assert api.error(EXTRACT, user="bob")[0] == "CONFLICT"
    assert api.error(EXTRACT, id="absent")[0] == "NOT_FOUND"
    assert api.error(EXTRACT, batch=0)[0] == "BAD_INPUT"


def test_a_sessions_ranking_and_its_stored_summary_follow_each_change(paid, cohere, cypher):
    def ranking():
        found = paid.run(
            """{ conversationSummary(sessionId: "s", summarizer: "built-in") { keyEntities } }"""
        )["keyEntities"]
        assert found == list(entities(paid, session="s"))
        assert paid.damage() == []
        return found

    *_, last = paid.add("s", "Acme Corp", "Acme CorpB", "Org1", "Bob", "Org1")
    assert ranking() == []
    extract(paid, user="ada")
    assert ranking() == ["Org1", "Acme Corp", "Acme CorpB", "Bob"]

    [fuller] = paid.add("t", "Acme Corporation", userId="ada")
    extract(paid, id="t")
    assert ranking() == ["Org1", "Acme CorpB", "Acme Corporation", "Bob"]
    paid.run(DELETE, id=fuller)
    assert ranking() == ["Org1", "Acme Corp", "Acme CorpB", "Bob"]
    paid.run(DELETE, id=last)
    assert ranking() == ["Acme Corp", "Acme CorpB", "Bob", "Org1"]

    cohere.reply({"entities": [{"message": 3, "name": "Bob", "type": "PERSON"}], "relations": []})
    extract(paid, user="ada", skip=False)
    assert ranking() == ["Bob"]
    paid.run('mutation { erase(userId: "ada") { entities } }')
    assert ranking() == []
    paid.run('mutation { clearSession(id: "s") }')
    eventually(lambda: not cypher("MATCH (t:Tally) RETURN t"))


def test_a_summary_stored_during_a_stream_waits_for_the_finished_messages_entities(working, cohere):
    api = working(background_extractor="cohere", index_wait_seconds=60, **cohere.settings)
    summary = '{ conversationSummary(sessionId: "s", summarizer: "built-in") { keyEntities } }'
    [message] = api.add("s", {"content": "Bob", "status": "STREAMING", "role": "ASSISTANT"})
    assert api.run(summary) == {"keyEntities": []}
    finish = "mutation($id: ID!) { updateMessage(id: $id, patch: {status: COMPLETE}) { id } }"
    api.run(finish, id=message)
    assert api.run(summary) == {"keyEntities": ["Bob"]}


@pytest.mark.parametrize("damage", ["SET n.rank = -2", "SET n.sort_name = 'Rob'", "DELETE n"])
def test_a_wrong_tally_is_damage(paid, cypher, damage):
    paid.add("s", "Bob")
    extract(paid)
    cypher(f"MATCH ()-[n:TALLIES]->() {damage}")
    assert paid.damage() == ["the tally of its entities is wrong"]
