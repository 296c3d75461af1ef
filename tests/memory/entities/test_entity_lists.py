"""Reading entities: who sees which, the filters, and what a page costs."""

import json

import pytest

from tests.memory.entities.extracting import (
    counts,
    entities,
    extract,
    relations,
)
from tests.support.hits import database_hits


def test_a_user_sees_only_their_own_entities_and_messages(paid, keys):
    paid.add("s", "Bob works at ACME", userId="ada")
    paid.add("t", "Sarah works at ACME", userId="eve")
    paid.add("unowned", "Bob works at ACME too")
    for variables in ({}, {"id": "t"}, {"id": "unowned", "user": "ada"}):
        extract(paid, **variables)
    foreign = entities(paid)["Sarah"]["id"]

    ada = keys.client(paid, "read", user="ada")

    found = entities(ada)
    assert set(found) == {"Bob", "ACME"}
    assert found["Bob"]["messages"] == [{"content": "Bob works at ACME"}]
    assert list(relations(found["Bob"]).values()) == [["Bob works at ACME"]]
    assert entities(ada, user="eve") == entities(ada, session="t") == {}
    assert ada.run("query($id: ID!) { entity(id: $id) { id } }", id=foreign) is None
    assert ada.run('{ conversationSummary(sessionId: "t") { id } }') is None


def test_filters_and_nested_fields_at_a_fixed_number_of_statements(paid, serve):
    idle = serve()
    document = """{ sessions { nodes { entities { name } messages { nodes { entities {
      messages { id } relations { evidence { id } target { relations { type } } }
    } } } } } }"""

    def statements():
        with idle.statements() as sent:
            idle.run(document)
        return len(sent)

    paid.add("s", "Bob works at Acme Corp")
    extract(paid)
    for_one = statements()
    paid.add("t", "Org1", "Sarah works at Org1", "Org1 and ACME", "Bob works at Org2")
    extract(paid, id="t")

    assert statements() == for_one
    assert list(counts(paid, session="t"))[:2] == ["Org1", "Acme Corp"]
    assert counts(paid, prefix="aC") == {"Acme Corp": 2}
    assert counts(paid, type="person", session="t") == {"Bob": 2, "Sarah": 1}
    assert paid.error("{ entities(first: 1001) { id } }")[0] == "LIMIT_EXCEEDED"


def test_pages_of_entities_and_a_stored_summary_cost_the_same_as_entities_grow(paid, serve, driver):
    idle = serve()

    def grow(numbers):
        paid.add("s", *(f"Org{n}0 Org{n}1 Org{n}2 Org{n}3" for n in numbers), userId="ada")
        extract(paid, batch=100)

    pages = {
        "": ["Org9", "Bob", "Org100"],
        'type: "person"': ["Bob"],
        'prefix: "b"': ["Bob"],
        'prefix: "ORG9", type: "organization"': ["Org9"],
    }

    summary = '{ conversationSummary(sessionId: "s") { keyEntities } }'
    others = ['{ session(id: "s") { entities(first: 3) { name } } }', summary]

    def costs():
        idle.run(summary)
        found = {document: database_hits(idle, driver, document) for document in others}
        for scope in ("", 'userId: "ada"'):
            for filters, names in pages.items():
                document = f"{{ entities(first: 3 {scope} {filters}) {{ name }} }}"
                assert [each["name"] for each in idle.run(document)] == names
                found[document] = database_hits(idle, driver, document)
        return found

    paid.add("s", "Org9 and Bob", "Org9", userId="ada")
    grow(range(10, 12))
    small = costs()
    grow(range(100, 400))
    assert costs() == pytest.approx(small, rel=0.25)
    common = idle.run('{ entities(first: 3, prefix: "org") { name } }')
    assert [each["name"] for each in common] == ["Org9", "Org100", "Org1000"]


def test_a_page_of_entities_is_cheap_while_statistics_lag(wiped, api, driver, cypher, tenant):
    cypher("CALL db.prepareForReplanning()")
    cypher(
        """UNWIND range(0, 1200) AS n CREATE (:Entity {
            tenant: $tenant, id: toString(n), name: 'x', sort_name: 'x', rank: -1, mention_count: 1,
            type: CASE n WHEN 0 THEN 'PERSON' ELSE 'ORGANIZATION' END
        })""",
        tenant=tenant,
    )
    document = '{ entities(first: 3, type: "person") { name } }'
    assert database_hits(api, driver, document) < 20


def test_a_page_of_relations_costs_the_same_as_relations_grow(paid, serve, driver):
    idle = serve()
    document = """{ entities(first: 1, type: "person", prefix: "bob") {
      relations(first: 3) { source { name } target { name } } } }"""

    def grow(numbers):
        paid.add("s", *(f"Bob works at Org{n}" for n in numbers))
        extract(paid, batch=100)
        [bob] = idle.run(document)
        ends = [(each["source"]["name"], each["target"]["name"]) for each in bob["relations"]]
        assert ends[:2] == [("Sarah", "Bob"), ("Bob", "ACME")]
        assert len(ends) == 3
        return database_hits(idle, driver, document)

    paid.add("s", *["Bob works at ACME"] * 2, *["Sarah works at Bob"] * 3)
    small = grow(range(100, 105))
    assert grow(range(200, 400)) == pytest.approx(small, abs=10)


def test_an_entity_with_more_spellings_than_an_index_takes_is_found_by_prefix(paid, cohere):
    names = [f"{'Long ' * 17}A{n:010b}".replace("0", "x").replace("1", "X") for n in range(400)]
    paid.add("s", *names)
    cohere.chat_handler = lambda request: {
        "entities": [
            {"message": item["message"], "name": item["text"], "type": "OBJECT"}
            for item in json.loads(request["messages"][1]["content"])
        ],
        "relations": [],
    }

    assert extract(paid, batch=200)["state"] == "DONE"

    assert list(counts(paid, prefix="long").values()) == [400]
    assert counts(paid, prefix="short") == {}


def test_a_prefix_loses_no_match_to_entities_that_are_deleted_while_it_is_read(paid, cypher):
    # As such a read sees them: found in the index, and then without an id.
    cypher("UNWIND range(1, 2000) AS n CREATE (:Entity {surface_keys: '|bob|'})")
    paid.add("s", "Bob")
    extract(paid)
    assert counts(paid, prefix="bob") == {"Bob": 1}
