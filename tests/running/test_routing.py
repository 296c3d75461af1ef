"""`neo4j://` against one server, behind a proxy that plays a cluster's changes of leader."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import eventually
from tests.support.bolt_proxy import proxying


@pytest.fixture
def proxy(address):
    with proxying(address.uri) as proxy:
        yield proxy


@pytest.fixture
def routed(proxy, serve):
    return serve(neo4j_uri=f"neo4j://{proxy.address}")


def test_a_read_waits_for_the_writes_before_it_and_goes_to_the_leader(proxy, routed):
    routed.add("s", "one")
    proxy.sent.clear()
    assert routed.contents("s") == ["one"]
    assert b"bookmarks" in proxy.sent
    assert b"\x84mode\x81r" not in proxy.sent


def test_a_former_leaders_refusal_is_retried_after_asking_for_the_new_one(proxy, routed):
    routed.add("s", "one")
    routings = proxy.routings
    proxy.refusals = {"the second text": 3}
    routed.add("s", "the second text")
    assert proxy.refusals == {"the second text": 0}
    assert proxy.routings > routings
    assert routed.contents("s") == ["one", "the second text"]


def test_requests_wait_out_a_short_time_without_a_leader(proxy, routed):
    routed.add("s", "one")
    proxy.go_down()
    with ThreadPoolExecutor() as pool:
        write, read = pool.submit(routed.add, "t", "two"), pool.submit(routed.contents, "s")
        eventually(lambda: proxy.refused >= 12 or read.done())
        proxy.is_down = False
    assert (len(write.result()), read.result()) == (1, ["one"])
    assert routed.contents("t") == ["two"]


def test_readiness_follows_neo4j_and_liveness_does_not(proxy, serve):
    api = serve(neo4j_uri=f"bolt://{proxy.address}", api_key="secret")
    api.add("s", "one")
    assert api.http.get("/readyz", headers={"Authorization": ""}).status_code == 200

    proxy.go_down()
    eventually(lambda: api.http.get("/readyz").status_code == 503)
    assert api.http.get("/healthz").status_code == 200
    assert "convotree_neo4j_up 0.0" in api.http.get("/metrics").text
    assert api.error("{ sessions { totalCount } }")[0] == "UNAVAILABLE"
    unseen = {"Authorization": "Bearer ct_perhaps_just_made"}
    assert api.http.get("/metrics", headers=unseen).status_code == 503

    proxy.is_down = False
    eventually(lambda: api.http.get("/readyz").status_code == 200)
    assert api.contents("s") == ["one"]
