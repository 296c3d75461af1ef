import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import eventually
from tests.support.cohere_double import CohereDouble
from tests.support.hits import database_hits
from tests.support.keys import keys  # noqa: F401

COUNTERS = """state error processed total messagesProcessed
  entitiesExtracted entitiesCreated entitiesMerged relationsExtracted"""
EXTRACT = """mutation(
  $id: ID! = "s", $skip: Boolean! = true, $relations: Boolean! = true, $batch: Int! = 50,
  $user: String, $wait: Int! = 0
) {
  extractEntities(
    sessionId: $id, skipExisting: $skip, extractRelations: $relations, batchSize: $batch,
    userId: $user, waitSeconds: $wait
  ) { id }
}"""
JOB = f"query($id: ID!) {{ job(id: $id) {{ ... on ExtractionJob {{ {COUNTERS} }} }} }}"
ENTITIES = """query($session: ID, $user: String, $prefix: String, $type: String) {
  entities(sessionId: $session, userId: $user, prefix: $prefix, type: $type) {
    id name type aliases mentionCount messages { content }
    relations { type confidence source { name } target { name } evidence { content } }
  }
}"""
UPDATE = (
    "mutation($id: ID!, $text: String) { updateMessage(id: $id, patch: {content: $text}) { id } }"
)
DELETE = "mutation($id: ID!) { deleteMessage(id: $id) }"

KNOWN = re.compile(
    r"(?P<PERSON>Sarah(?: Chen| Miller)?|Bob)|(?P<ORGANIZATION>Acme \w*Corp\w*|ACME|Org\d+)"
    r"|(?<=in )(?P<LOCATION>Jordan)"
)


def read_as_a_model(request):
    """Finds the KNOWN names. In "X works at Y", the first name works at the last."""
    reply = {"entities": [], "relations": []}
    for item in json.loads(request["messages"][1]["content"]):
        where, found = {"message": item["message"]}, list(KNOWN.finditer(item["text"]))
        reply["entities"] += [where | {"name": name[0], "type": name.lastgroup} for name in found]
        if "works at" in item["text"]:
            ends = {"source": found[0][0], "target": found[-1][0]}
            reply["relations"].append(where | ends | {"type": "works at"})
    return reply


@pytest.fixture
def cohere():
    with CohereDouble() as double:
        double.chat_handler = read_as_a_model
        yield double


@pytest.fixture
def working(wiped, serve):
    return lambda **settings: serve(background=True, retry_seconds=0.05, **settings)


@pytest.fixture
def paid(working, cohere):
    """A server on which only jobs extract, with the double as their model."""
    return working(background_extractor="none", **cohere.settings)


def finished(api, job_id):
    eventually(lambda: api.run(JOB, id=job_id)["state"] in ("DONE", "FAILED"))
    return api.run(JOB, id=job_id)


def extract(api, **variables):
    return finished(api, api.run(EXTRACT, **variables)["id"])


def settle(api):
    eventually(lambda: not api.run("{ status { pendingExtraction } }")["pendingExtraction"])


def entities(api, **filters):
    return {entity["name"]: entity for entity in api.run(ENTITIES, **filters)}


def counts(api, **filters):
    return {name: entity["mentionCount"] for name, entity in entities(api, **filters).items()}


def relations(entity):
    return {
        (each["source"]["name"], each["type"], each["target"]["name"]): [
            message["content"] for message in each["evidence"]
        ]
        for each in entity["relations"]
    }


def graph(cypher):
    """Everything that extraction writes, with all its properties."""
    return cypher(
        """MATCH (e:Entity) OPTIONAL MATCH (e)<-[r]-(other)
        RETURN properties(e), type(r), properties(r), other.id ORDER BY e.id, other.id, r.type"""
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


def test_counters_match_the_graph_and_a_second_run_changes_nothing(paid, cohere, cypher):
    texts = ["Sarah works at Acme Corp", "Sarah Chen works at ACME, yes ACME", "Nothing here"]
    paid.add("s", *texts, "Sarah Miller and Bob")

    job = extract(paid)

    [[made, mentions, related]] = cypher(
        "RETURN COUNT { (:Entity) }, COUNT { ()-[:MENTIONS]->() }, COUNT { ()-[:RELATED_TO]->() }"
    )
    assert (made, mentions, related) == (4, 6, 1)
    assert job == {
        "state": "DONE",
        "error": None,
        "processed": 4,
        "total": 4,
        "messagesProcessed": 4,
        "entitiesExtracted": 6,
        "entitiesCreated": 4,
        "entitiesMerged": 2,
        "relationsExtracted": 1,
    }
    assert list(relations(entities(paid)["Acme Corp"]).values()) == [[texts[1], texts[0]]]
    before = graph(cypher)
    assert extract(paid)["messagesProcessed"] == 0
    assert len(cohere.requests["chat"]) == 1
    again = extract(paid, skip=False, batch=1)
    assert (again["entitiesMerged"], again["entitiesCreated"]) == (6, 0)
    extract(paid, skip=False, relations=False)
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


@pytest.mark.parametrize(
    "reply",
    [('{"entities": [{"mess', "MAX_TOKENS"), ("I found Bob.", "COMPLETE"), ("{}", "COMPLETE")],
    ids=["cut off", "prose", "other JSON"],
)
def test_a_bad_reply_is_a_failure_and_not_an_empty_result(paid, cohere, reply):
    cohere.chat_handler = lambda body: reply if "Sarah" in str(body) else read_as_a_model(body)
    paid.add("s", "Sarah", "Bob", extractEntities=False)

    job = extract(paid)

    assert (job["state"], job["messagesProcessed"]) == ("FAILED", 1)
    assert "reply" in job["error"]
    assert paid.run("{ status { failed } }") == {"failed": 1}
    cohere.chat_handler = read_as_a_model
    assert extract(paid)["messagesProcessed"] == 1
    assert counts(paid) == {"Bob": 1, "Sarah": 1}
    assert paid.run("{ status { failed } }") == {"failed": 0}


def test_a_job_goes_on_after_a_rate_limit_and_counts_nothing_twice(working, cohere):
    api = working(**cohere.settings)
    api.add("s", *(f"Org{n}" for n in range(6)), extractEntities=False)
    cohere.fail("chat", 429, times=3, after=1, retry_after=0)

    job = extract(api, batch=2)

    assert (job["state"], job["processed"], job["entitiesCreated"]) == ("DONE", 6, 6)
    assert len(counts(api)) == 6


def test_spacy_does_not_replace_coheres_results_while_a_job_waits(working, cohere):
    api = working(**cohere.settings)
    api.add("s", "Org1")
    settle(api)
    extract(api, skip=False)
    cohere.fail("chat", 401, times=1000)

    job = api.run(EXTRACT, skip=False)
    eventually(lambda: api.run(JOB, **job)["error"])
    api.run("mutation($id: ID!) { cancelJob(id: $id) { id } }", **job)
    settle(api)

    assert counts(api) == {"Org1": 1}


def test_extractions_in_opposite_orders_make_no_duplicates(working, cohere):
    servers = [working(background_extractor="none", **cohere.settings) for _ in range(2)]
    names = [f"Org{n}" for n in range(8)]
    for session in range(6):
        order = names[:: 1 if session % 2 else -1]
        texts = [f"{order[n]} works at {order[n - 1]}" for n in range(8)]
        servers[0].add(str(session), *texts)

    with ThreadPoolExecutor(6) as pool:
        jobs = list(pool.map(lambda n: extract(servers[n % 2], id=str(n), batch=2), range(6)))

    assert {(job["state"], job["error"]) for job in jobs} == {("DONE", None)}
    assert [each["mentionCount"] for each in servers[0].run(ENTITIES)] == [12] * 8
    assert sum(job["entitiesCreated"] for job in jobs) == 8
    assert sum(job["relationsExtracted"] for job in jobs) == 16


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


def test_a_user_sees_only_their_own_entities_and_messages(paid, keys):  # noqa: F811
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


def test_a_pipeline_that_cannot_load_shows_in_the_status(working):
    api = working(spacy_model="absent_pipeline")
    api.add("s", "Bob")

    eventually(lambda: api.run("{ status { lastError } }")["lastError"])

    status = api.run("{ status { lastError pendingExtraction failed } }")
    assert "CONVOTREE_SPACY_MODEL" in status["lastError"]
    assert (status["pendingExtraction"], status["failed"]) == (1, 0)
