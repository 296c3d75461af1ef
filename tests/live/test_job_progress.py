import pytest

from convotree.store import jobs
from tests.support.streams import TRANSPORTS, over_socket

PROGRESS = """subscription($id: ID!) {
  jobProgress(id: $id) { state processed total ... on EmbeddingJob { embedded } }
}"""
START = "mutation { generateEmbeddings(waitSeconds: 0) { id } }"
CANCEL = "mutation($id: ID!) { cancelJob(id: $id) { id } }"


def test_the_steps_of_a_job_in_another_process_arrive_until_it_ends(api):
    api.add("s", "one", "two", embed=False)
    job_id, store = api.run(START)["id"], api.runtime.caller(api.tenant).store
    with over_socket(api, PROGRESS, id=job_id) as stream:
        assert stream.next() == {"state": "QUEUED", "processed": 0, "total": 2, "embedded": 0}
        job = api.call(jobs.claim(store, job_id))
        assert stream.next()["state"] == "RUNNING"
        for step in [(1, jobs.JobState.RUNNING), (2, jobs.JobState.DONE)]:
            job.processed, job.state = step
            api.call(jobs.save_job(store, job))
            assert stream.next()["processed"] == job.processed
        assert stream.ending().reason == "complete"


@pytest.mark.parametrize("subscribe", TRANSPORTS)
def test_a_cancel_in_this_process_ends_the_stream_without_a_poll(serve, subscribe):
    api = serve(live_poll_seconds=3600)
    job_id = api.run(START)["id"]
    with subscribe(api, PROGRESS, id=job_id) as stream:
        stream.next()
        api.run(CANCEL, id=job_id)
        assert stream.next()["state"] == "CANCELLED"
        assert stream.ending().reason == "complete"


def test_the_job_of_another_tenant_or_user_is_not_found(api, keys):
    job_id = keys.client(api, user="ann").run(START)["id"]
    for stranger in (keys.client(api, user="bob"), keys.client(api, tenant=f"{api.tenant}-other")):
        with over_socket(stranger, PROGRESS, id=job_id) as stream:
            assert stream.ending().reason == "NOT_FOUND"
