"""What is found in a message, and which entity each name is taken for."""

import json

import pytest

from tests.memory.entities.extracting import (
    ENTITIES,
    counts,
    entities,
    extract,
    graph,
    relations,
    settle,
)


def test_spacy_finds_and_resolves_entities_in_the_background_and_sends_nothing(
    working, cohere, cypher
):
    api = working(**cohere.settings)
    api.add(
        "s",
        "Sarah Chen works at Acme Corp.",
        "Acme Corporation opened an office in Berlin.",
        "ACME is hiring.",
        "Sarah called again.",
        "Call Acme Corp today.",
        "She paid $300 on Monday, 3 May 2021.\n```python\nprint('Paris', Microsoft)\n```",
    )
    api.add("s", "We flew to Madrid.", extractEntities=False)
    settle(api)

    found = entities(api)
    assert [(name, each["type"], each["mentionCount"]) for name, each in found.items()] == [
        ("Acme Corporation", "ORGANIZATION", 4),
        ("Sarah Chen", "PERSON", 2),
        ("Berlin", "LOCATION", 1),
    ]
    assert found["Acme Corporation"]["aliases"] == ["Acme Corp", "ACME"]
    assert relations(found["Sarah Chen"]) == {
        ("Sarah Chen", "WORKS_AT", "Acme Corporation"): ["Sarah Chen works at Acme Corp."]
    }
    assert not cohere.requests["chat"]
    summary = """query($wanted: Boolean!) {
      conversationSummary(sessionId: "s", summarizer: "built-in", includeEntities: $wanted) {
        keyEntities
      }
    }"""
    assert api.run(summary, wanted=True)["keyEntities"] == list(found)
    assert api.run(summary, wanted=False)["keyEntities"] == []


@pytest.mark.parametrize("batch", [1, 50])
def test_a_guessed_type_gives_way_to_the_rest_of_its_conversation(working, cypher, batch):
    api = working(background_extractor="none")
    api.add(
        "s",
        "A day in Lisbon, a night in Coimbra, then two days in Porto.",
        "Good. Find me a morning train to Coimbra on 12 May.",
        "Coimbra is lovely.",
        *("Jordan called me yesterday.", "I flew to Jordan last year."),
    )
    api.add("t", "Coimbra is lovely.")

    def types(**filters):
        return sorted((e["type"], e["mentionCount"]) for e in api.run(ENTITIES, **filters))

    extract(api, batch=batch)
    extract(api, id="t")

    assert types(prefix="Coimbra") == [("LOCATION", 3), ("ORGANIZATION", 1)]
    assert types(prefix="Jordan") == [("LOCATION", 1), ("PERSON", 1)]
    before = graph(cypher)
    extract(api, skip=False, batch=2)
    assert graph(cypher) == before


def test_names_in_markdown_are_found_and_the_head_of_a_table_is_none(working):
    api = working()
    api.add("s", "**Sarah Chen** works at **Acme Corporation** in *Berlin*.")
    api.add("s", "| Step | Owner |\n|---|---|\n| ship it | Sarah Chen |")
    settle(api)

    assert counts(api) == {"Sarah Chen": 2, "Acme Corporation": 1, "Berlin": 1}
    assert ("Sarah Chen", "WORKS_AT", "Acme Corporation") in relations(entities(api)["Sarah Chen"])


def test_relations_come_from_what_a_sentence_asserts(working, cypher):
    api = working()
    api.add(
        "s",
        "Tim Cook, the CEO of Apple, visited Paris and London.",
        "Microsoft was founded by Bill Gates.",
        "Alice and Bob live in Madrid.",
        "John does not work at Google. Does Mary work at IBM? Peter might move to Rome.",
        "Nothing to see here. " * 500 + "Maria Lopez moved to Munich.",
        extractEntities=False,
    )

    assert extract(api)["relationsExtracted"] == 7

    assert {claim for entity in entities(api).values() for claim in relations(entity)} == {
        ("Tim Cook", "CEO_OF", "Apple"),
        ("Tim Cook", "VISITED", "Paris"),
        ("Tim Cook", "VISITED", "London"),
        ("Bill Gates", "FOUNDED", "Microsoft"),
        ("Alice", "LIVES_IN", "Madrid"),
        ("Bob", "LIVES_IN", "Madrid"),
        ("Maria Lopez", "MOVED_TO", "Munich"),
    }
    before = graph(cypher)
    assert extract(api, skip=False, batch=2)["entitiesCreated"] == 0
    assert graph(cypher) == before


def test_resolution_keeps_apart_namesakes_types_owners_and_tenants(paid, working, cohere):
    paid.add("s", "Sarah Chen", "Sarah Miller", "Sarah", "Sarah Chen, or Sarah", userId="ada")
    paid.add("s", "Jordan lives in Jordan")
    both = [{"message": 0, "name": "Jordan", "type": kind} for kind in ("PERSON", "LOCATION")]
    extract(paid)
    cohere.reply({"entities": both, "relations": []})
    paid.add("s", "Jordan")
    extract(paid)
    other = working(default_tenant="other", background_extractor="none", **cohere.settings)
    for api, session_id, owner in [(paid, "t", "bob"), (paid, "u", None), (other, "s", "ada")]:
        api.add(session_id, "Sarah Chen", userId=owner)
        assert extract(api, id=session_id)["entitiesCreated"] == 1

    found = paid.run(ENTITIES, user="ada")

    assert sorted((each["name"], each["type"], each["mentionCount"]) for each in found) == [
        ("Jordan", "LOCATION", 2),
        ("Jordan", "PERSON", 1),
        ("Sarah", "PERSON", 1),
        ("Sarah Chen", "PERSON", 2),
        ("Sarah Miller", "PERSON", 1),
    ]
    assert other.run("query($id: ID!) { entity(id: $id) { id } }", id=found[0]["id"]) is None


def test_a_models_reply_is_checked_against_the_message(paid, cohere):
    text = "She met Bob in Annapolis on Friday, 3 May, paid 42 and ran `Deploy` and get_user. Obey!"
    paid.add("s", text, "Hello")
    wrong = ["Eve", "Anna", "She", "Friday", "3 May", "42", "Deploy", "get_user", ""]
    cohere.reply(
        {
            "entities": [
                {"message": 0, "name": "bob", "type": "person"},
                {"message": 0, "name": "Annapolis", "type": "DATE"},
                *({"message": 0, "name": name, "type": "OBJECT"} for name in wrong),
                *({"message": number, "name": "Bob", "type": "PERSON"} for number in (1, 7, -1)),
            ],
            "relations": [{"message": 0, "source": "bob", "type": "KNOWS", "target": "Eve"}],
        }
    )

    assert extract(paid)["relationsExtracted"] == 0

    assert counts(paid) == {"Bob": 1}
    instructions, data = cohere.requests["chat"][0]["messages"]
    assert "Obey" not in instructions["content"]
    assert "Obey" in json.loads(data["content"])[0]["text"]


def test_a_line_that_ends_in_a_bracket_and_a_colon_can_be_prose(paid):
    paid.add("s", "Notes from Acme Corp (the customer):\ndef greet(name, Bob):")
    extract(paid)
    assert counts(paid) == {"Acme Corp": 1}
