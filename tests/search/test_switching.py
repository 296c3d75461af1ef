"""A database keeps to one embedding model, until `convotree reembed` switches it."""

import logging
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tests.support.api import eventually
from tests.support.cohere_double import HANG, vector_of
from tests.support.searching import CANCEL, embedding, finished, found, indexed, say, status
from tests.support.servers import Server

NEWER = "embed-v5.0-fast"
NOTES = [f"note number {number}" for number in range(150)]
VECTOR_COUNTS = """MATCH (p:Passage)
    RETURN size([key IN keys(p) WHERE key STARTS WITH 'vector']), count(*)"""


def switching_to(model, cohere, width=256):
    return cohere.environment | {
        "CONVOTREE_EMBEDDING_MODEL": f"cohere:{model}",
        "CONVOTREE_EMBEDDING_DIMENSIONS": str(width),
    }


def test_a_newly_set_key_does_not_mix_two_models(start, cohere, command, caplog):
    with start() as api:
        [first] = say(api, "s", "a red apple")
        assert len(embedding(api, first)) == 384
    with caplog.at_level(logging.INFO, "convotree"), start(**cohere.settings) as api:
        [second] = say(api, "s", "a green pear")
        assert len(embedding(api, second)) == 384
        assert "convotree reembed" in caplog.text
        assert cohere.requests["embed"] == []

        assert "Embedded 2 passages" in command("reembed", **cohere.environment).stdout
        assert status(api)["embeddingModel"] == "embed-v4.0"
        assert np.allclose(embedding(api, first), vector_of("a red apple", 1024))
        assert found(api, "pear", mode="SEMANTIC")[0] == "a green pear"
    with start() as api:
        assert "CO_API_KEY is not set" in status(api)["lastError"]
        assert found(api, "pear") == ["a green pear"]


def test_a_switch_at_equal_width_can_be_cancelled_and_goes_on_where_it_was(
    remote, cohere, command, cypher
):
    ids = say(remote, "s", *NOTES)
    indexed(remote)
    cohere.requests.clear()
    cohere.fail("embed", HANG, after=2)
    with ThreadPoolExecutor() as threads:
        cancelled = threads.submit(command, "reembed", **switching_to(NEWER, cohere))
        eventually(lambda: len(cohere.requests["embed"]) == 3)
        [running] = remote.run("{ jobs { id processed total } }")
        assert (running["processed"], running["total"]) == (96, 150)
        remote.run(CANCEL, id=running["id"])
        assert cancelled.result().exit_code == 1
    cohere.recover()
    assert status(remote)["embeddingModel"] == "embed-v4.0"
    assert found(remote, NOTES[7], mode="SEMANTIC")[0] == NOTES[7]

    cohere.requests.clear()
    assert command("reembed", **switching_to(NEWER, cohere)).exit_code == 0
    assert sum(len(body["texts"]) for body in cohere.requests["embed"]) <= 1 + 150 - 96
    assert status(remote)["embeddingModel"] == NEWER
    assert np.allclose(embedding(remote, ids[7]), vector_of(NOTES[7], 256, NEWER))
    assert found(remote, NOTES[7], mode="SEMANTIC")[0] == NOTES[7]
    assert cypher(VECTOR_COUNTS) == [[1, 150]]
    assert cypher("SHOW VECTOR INDEXES WHERE name STARTS WITH 'convotree_vector_1_'") == []


def test_what_is_written_during_a_switch_gets_the_new_model(remote, cohere, command, cypher):
    say(remote, "s", "before the switch")
    indexed(remote)
    cohere.requests.clear()
    cohere.fail("embed", HANG, after=1)
    with ThreadPoolExecutor() as threads:
        switch = threads.submit(command, "reembed", **switching_to(NEWER, cohere, 512))
        eventually(lambda: len(cohere.requests["embed"]) == 2)
        ids = say(remote, "s", *NOTES[:20])
        assert len(embedding(remote, ids[0])) == 256
        indexed(remote)
        cohere.recover()
        assert switch.result().exit_code == 0
    indexed(remote)
    assert {len(embedding(remote, key)) for key in ids} == {512}
    assert cypher(VECTOR_COUNTS) == [[1, 21]]


def test_a_wrong_model_is_refused_before_anything_changes(remote, cohere, command):
    refused = command("reembed", **switching_to("embed-none", cohere))
    assert (refused.exit_code, remote.run("{ jobs { id } }")) == (1, [])
    assert "model's name" in refused.stderr


def test_after_kill_9_in_a_backlog_every_message_is_indexed(
    start, serve, cohere, environment, cypher
):
    writer = serve(**cohere.settings, embedding_dimensions=256)
    say(writer, "s", *NOTES, *NOTES)
    say(writer, "left", *NOTES[:10], embed=False)
    cohere.fail("embed", HANG, after=1)
    variables = environment | switching_to("embed-v4.0", cohere)
    with Server(variables | {"CONVOTREE_BACKGROUND_EXTRACTOR": "none"}) as server:
        eventually(lambda: len(cohere.requests["embed"]) == 2, seconds=180)
        job_id = writer.run("mutation { generateEmbeddings(waitSeconds: 0) { id } }")["id"]
        eventually(lambda: writer.run("{ jobs(state: RUNNING) { id } }"))
        server.stop(signal.SIGKILL)
    assert status(writer)["pendingIndexing"] > 0
    cohere.recover()
    with start(**cohere.settings) as api:
        assert finished(api, job_id)["state"] == "DONE"
        indexed(api)
    assert cypher(VECTOR_COUNTS) == [[1, 310]]
