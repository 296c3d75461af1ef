"""What extraction counts, and how it meets failures and other jobs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.memory.entities.extracting import (
    ENTITIES,
    EXTRACT,
    JOB,
    counts,
    entities,
    extract,
    graph,
    read_as_a_model,
    relations,
    settle,
)
from tests.support.api import eventually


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


def test_a_pipeline_that_cannot_load_shows_in_the_status(working):
    api = working(spacy_model="absent_pipeline")
    api.add("s", "Bob")

    eventually(lambda: api.run("{ status { lastError } }")["lastError"])

    status = api.run("{ status { lastError pendingExtraction failed } }")
    assert "CONVOTREE_SPACY_MODEL" in status["lastError"]
    assert (status["pendingExtraction"], status["failed"]) == (1, 0)
