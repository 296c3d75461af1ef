"""Stages and jobs, while Cohere misbehaves and servers come and go."""

import asyncio
import logging
import threading
import time

import numpy as np

from convotree.memory import indexing, stages
from convotree.operations import sessions
from tests.support.api import eventually
from tests.support.cohere_double import HANG, vector_of
from tests.support.searching import (
    CANCEL,
    GENERATE,
    SEARCH,
    embedding,
    finished,
    found,
    indexed,
    job,
    say,
    search,
    status,
)

VECTORS = "MATCH (p:Passage) WHERE any(k IN keys(p) WHERE k STARTS WITH 'vector') RETURN count(p)"


def notes(count):
    return [f"note number {number}" for number in range(count)]


def test_a_new_database_with_a_key_embeds_with_cohere_and_says_so(cohere, start, caplog):
    with caplog.at_level(logging.INFO, "convotree"), start(**cohere.settings) as api:
        [text, blank] = say(api, "s", "hello world", " ")
        assert np.allclose(embedding(api, text), vector_of("hello world", 1024))
        assert embedding(api, blank) is None
        assert found(api, "hello", mode="SEMANTIC") == ["hello world"]
        assert status(api) == {
            "version": "0.1.0",
            "embeddingModel": "embed-v4.0",
            "pendingIndexing": 0,
            "pendingExtraction": 0,
            "failed": 0,
            "lastError": None,
        }
    kinds = [(body["input_type"], body["texts"]) for body in cohere.requests["embed"]]
    assert kinds == [("search_document", ["hello world"]), ("search_query", ["hello"])]
    assert "Cohere's embed-v4.0: message text leaves this machine" in caplog.text


def test_without_its_model_the_server_searches_by_keyword_and_says_why(start, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "convotree"), start(embedding_model=str(tmp_path)) as api:
        say(api, "s", "a red apple", "a green pear")
        result = search(api, "apple")
        assert [(hit["snippet"], hit["similarity"]) for hit in result["hits"]] == [
            ("a red apple", None)
        ]
        assert result["unindexedCount"] == 2
        assert "could not be loaded" in result["warning"]
        assert "could not be loaded" in status(api)["lastError"]
        assert api.error(SEARCH, query="apple", mode="SEMANTIC")[0] == "UNAVAILABLE"
    assert "no text leaves this machine" in caplog.text
    with start() as api:
        indexed(api)
        assert found(api, "fruit of a pear tree", mode="SEMANTIC")[0] == "a green pear"


def test_work_outlasts_a_provider_failure_and_a_restart(cohere, start, cypher):
    with start(**{**cohere.settings, "cohere_api_key": "wrong"}) as api:
        say(api, "live", "written while it was down")
        say(api, "later", *notes(5), embed=False)
        job_id = api.run(GENERATE, sessionId="later", batchSize=2, waitSeconds=0)["id"]
        assert "401" in eventually(lambda: job(api, job_id)["error"])
        assert (job(api, job_id)["state"], job(api, job_id)["processed"]) == ("RUNNING", 0)
        assert "CO_API_KEY" in status(api)["lastError"]
        assert status(api)["failed"] == 0
        assert found(api, "written", mode="KEYWORD") == ["written while it was down"]
    with start(**cohere.settings) as api:
        done = finished(api, job_id)
        assert done == {
            "id": job_id,
            "state": "DONE",
            "processed": 5,
            "total": 5,
            "embedded": 5,
            "error": None,
        }
        indexed(api)
        assert status(api)["lastError"] is None
    assert cypher(VECTORS) == [[6]]


def test_rate_limits_and_server_errors_in_the_middle_lose_nothing(cohere, remote, cypher):
    say(remote, "s", *notes(250), embed=False)
    # Three in a row get past the SDK's own retries.
    cohere.fail("embed", 429, after=1, times=3, retry_after=0)
    cohere.fail("embed", 503, after=1, times=3, retry_after=0)
    done = finished(remote, remote.run(GENERATE)["id"])
    assert (done["state"], done["processed"], done["embedded"]) == ("DONE", 250, 250)
    assert cypher(VECTORS) == [[250]]
    assert len(cohere.requests["embed"]) >= 9
    assert remote.run(GENERATE)["total"] == 0


def test_a_hang_is_cut_short_and_holds_up_no_keywords(cohere, start):
    cohere.fail("embed", HANG, times=1000)
    with start(**cohere.settings, cohere_timeout_seconds=0.3) as api:
        [message] = say(api, "s", "a red apple")
        assert "did not answer" in eventually(lambda: status(api)["lastError"])
        assert found(api, "apple") == ["a red apple"]
        cohere.recover()
        assert eventually(lambda: embedding(api, message))


def test_one_refused_message_is_given_up_alone_and_can_be_tried_again(cohere, remote, caplog):
    cohere.refused_text = "poison"
    ids = say(remote, "s", *notes(4), "a poison pill", *notes(4))
    indexed(remote)
    assert [embedding(remote, key) is None for key in ids] == [key == ids[4] for key in ids]
    assert status(remote)["failed"] == 1
    assert "HTTP 400" in status(remote)["lastError"]
    assert "poison" not in caplog.text + status(remote)["lastError"]

    again = finished(remote, remote.run(GENERATE)["id"])
    assert (again["processed"], again["embedded"]) == (1, 0)
    assert "could not be embedded" in again["error"]
    cohere.refused_text = None
    assert finished(remote, remote.run(GENERATE)["id"])["embedded"] == 1
    assert (status(remote)["failed"], status(remote)["lastError"]) == (0, None)


def test_a_vector_of_old_content_is_never_written(cohere, remote):
    cohere.fail("embed", HANG)
    [message] = say(remote, "s", "old words")
    eventually(lambda: cohere.requests["embed"])
    remote.run(
        'mutation($id: ID!) { updateMessage(id: $id, patch: {content: "new text"}) { id } }',
        id=message,
    )
    cohere.recover()
    assert np.allclose(embedding(remote, message), vector_of("new text", 256))


def test_embed_false_sends_nothing_until_it_is_asked_for(cohere, remote):
    [left] = say(remote, "left", "a red apple", embed=False)
    say(remote, "other", "a green apple", embed=False)
    assert len(found(remote, "apple", mode="KEYWORD")) == 2
    assert embedding(remote, left) is None
    assert cohere.requests["embed"] == []
    assert finished(remote, remote.run(GENERATE, sessionId="left")["id"])["embedded"] == 1
    assert found(remote, "apple", mode="SEMANTIC") == ["a red apple"]


def test_a_cancelled_job_stops_after_its_batch(cohere, remote, cypher):
    say(remote, "s", *notes(30), embed=False)
    cohere.fail("embed", HANG)
    job_id = remote.run(GENERATE, batchSize=5, waitSeconds=0)["id"]
    eventually(lambda: cohere.requests["embed"])
    assert remote.run(CANCEL, id=job_id)["state"] == "CANCELLED"
    cohere.recover()
    indexed(remote)
    assert cypher(VECTORS) == [[5]]
    second = finished(remote, remote.run(GENERATE)["id"])
    assert second["embedded"] == 25
    assert remote.run(CANCEL, id=second["id"])["state"] == "DONE"
    assert remote.run("{ jobs { id } }") == [{"id": second["id"]}, {"id": job_id}]
    assert remote.run("{ jobs(state: CANCELLED) { id } }") == [{"id": job_id}]


def test_stalled_jobs_do_not_keep_another_queued(cohere, remote):
    cohere.fail("embed", 401, times=10_000)
    say(remote, "s", "Waiting", embed=False)
    say(remote, "done", "")
    stalled = [remote.run(GENERATE, sessionId="s", waitSeconds=0)["id"] for _ in range(8)]
    eventually(lambda: all(job(remote, job_id)["error"] for job_id in stalled))

    other = remote.run(GENERATE, sessionId="done", waitSeconds=0)

    assert finished(remote, other["id"])["state"] == "DONE"
    assert {job(remote, job_id)["state"] for job_id in stalled} == {"RUNNING"}


def test_jobs_and_status_belong_to_their_tenant(serve):
    ours, theirs = serve(), serve(default_tenant="another-tenant")
    ours.add("s", "one", "two")
    queued = ours.run(GENERATE, waitSeconds=0)
    assert (queued["state"], queued["total"]) == ("QUEUED", 2)
    assert (status(ours)["pendingIndexing"], status(ours)["pendingExtraction"]) == (2, 2)
    assert (status(theirs)["pendingIndexing"], theirs.run("{ jobs { id } }")) == (0, [])
    assert job(theirs, queued["id"]) is None
    assert theirs.error(CANCEL, id=queued["id"])[0] == "NOT_FOUND"
    assert theirs.error(GENERATE, sessionId="s")[0] == "NOT_FOUND"
    assert ours.error(GENERATE, batchSize=0)[0] == "BAD_INPUT"
    assert ours.error(GENERATE, waitSeconds=-1)[0] == "BAD_INPUT"


def test_status_counts_a_message_once_and_none_that_waits_to_be_purged(serve, cypher, monkeypatch):
    async def not_yet(*_):
        pass

    def pending():
        return status(api)["pendingIndexing"], status(api)["pendingExtraction"]

    monkeypatch.setattr(sessions, "purge", not_yet)
    api = serve()
    ids = api.add("s", *notes(4))
    api.add("cleared", "gone", extractEntities=False)
    plant = "MATCH (m:Message) WHERE m.id IN $ids SET m.embedding_due = 1, m.keywords_due = $due"
    for changed, due in [(ids[:2], 1), (ids[1:], None)]:
        cypher(plant, ids=changed, due=due)
        assert pending() == (5, 4)
    api.run('mutation { clearSession(id: "cleared") }')
    assert pending() == (4, 4)


def test_embedding_gives_way_to_keywords_unless_it_is_wanted(cohere, start, cypher, monkeypatch):
    index_keywords, batches, released = indexing._index_keywords, [], threading.Event()

    async def stalling(store, batch):
        batches.append(batch)
        if len(batches) == 2:
            await asyncio.to_thread(released.wait, 60)
        await index_keywords(store, batch)

    monkeypatch.setattr(indexing, "_index_keywords", stalling)
    monkeypatch.setattr(stages, "_BURST_MESSAGES", 1000)
    monkeypatch.setattr(stages, "_LONGEST_REST_SECONDS", 60)
    with start(**cohere.settings, embedding_dimensions=256) as api:
        say(api, "s", *notes(500))
        eventually(lambda: cypher(VECTORS)[0][0])
        time.sleep(1)
        assert len(cohere.requests["embed"]) == 1
        assert all(embedding(api, message.id) for message in batches[0][::50])
        released.set()
        indexed(api)


def test_a_backlog_that_outlasts_the_wait_is_counted(serve):
    api = serve(index_wait_seconds=0.05)
    say(api, "ours", *notes(3), userId="ada")
    for _ in range(3):
        say(api, "theirs", *notes(700))
    counts = [
        search(api, "note", mode="KEYWORD", **scope)["unindexedCount"]
        for scope in ({}, {"userId": "ada"}, {"sessionId": "ours"}, {"sessionId": "none"})
    ]
    assert counts == [2103, 3, 3, 0]
