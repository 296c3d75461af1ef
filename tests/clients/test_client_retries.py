"""What the client repeats, when requests or answers get lost on the way to a real server."""

from functools import partial

import httpx
import pytest
from convotree_client import Client, ConvotreeError, UnavailableError

pytestmark = pytest.mark.usefixtures("short_pauses")

HELLO = {"role": "user", "content": "hello"}
UNAVAILABLE = {"errors": [{"message": "Try again.", "extensions": {"code": "UNAVAILABLE"}}]}


class Network:
    """Plays one fault for each request, until they run out."""

    def __init__(self, api):
        self.api, self.faults, self.requests = api, [], 0
        self.transport = httpx.MockTransport(self._carry)

    def _carry(self, request):
        self.requests += 1

        def deliver():
            answer = self.api.http.post(
                "/graphql", content=request.content, headers=request.headers
            )
            return httpx.Response(answer.status_code, content=answer.content)

        return self.faults.pop(0)(deliver) if self.faults else deliver()


def cut_off(deliver):
    deliver()
    raise httpx.ReadError("reset")


def answered(status, **response):
    """The server executes the request, but this comes back."""
    return lambda deliver: deliver() and httpx.Response(status, **response)


def refused(_):
    raise httpx.ConnectError("refused")


def throttled(seconds):
    return lambda _: httpx.Response(429, headers={"Retry-After": str(seconds)})


LOST_ANSWERS = [cut_off, answered(504, text="<html>"), answered(200, json=UNAVAILABLE)]


@pytest.fixture
def network(api):
    return Network(api)


@pytest.fixture
def client(api, network, connect):
    with connect(api.url, transport=network.transport) as client:
        yield client


def test_writes_whose_answers_are_lost_happen_once(api, network, client):
    network.faults += LOST_ANSWERS
    _, reply = client.add_messages("s", [HELLO, {"role": "assistant", "status": "streaming"}])
    network.faults += LOST_ANSWERS
    client.append_content(reply.id, "ha", 0)
    client.add_message("s", HELLO)

    assert api.contents("s", "branches: ALL") == ["hello", "ha", "hello"]
    assert network.requests == 9
    assert "external_id" not in HELLO


def test_what_must_not_run_twice_is_not_repeated(api, network, client):
    first, *_ = api.add("s", *"abcd")
    for number, fault in enumerate(LOST_ANSWERS):
        for call in (
            partial(client.pop_message, "s"),
            partial(client.fork_session, first, f"copy-{number}"),
            partial(client.clear_session, f"copy-{number}"),
            partial(client.summarize, "absent"),
            partial(client.execute, "{ __typename }"),
        ):
            network.faults, network.requests = [fault], 0
            with pytest.raises(UnavailableError):
                call()
            assert network.requests == 1

    assert api.contents("s") == ["a"]


def test_a_request_that_was_never_executed_is_always_repeated(api, network, client):
    api.add("s", "a", "b")
    network.faults += [refused, throttled(0)]

    assert client.pop_message("s").content == "b"
    assert api.contents("s") == ["a"]


def test_retries_end_with_an_error_that_names_the_address_and_no_password(api, network, connect):
    network.faults += [refused] * 9
    url = api.url.replace("//", "//name:secret@")
    with (
        connect(url, retries=2, transport=network.transport) as client,
        pytest.raises(UnavailableError) as failure,
    ):
        client.session("s")

    assert failure.value.message == f"No answer from {api.url}/graphql (ConnectError)."
    assert network.requests == 3


def test_a_short_retry_after_is_honoured_and_a_long_one_is_reported(api, network, monkeypatch):
    pauses = []
    monkeypatch.setattr(
        "convotree_client.clients.time", type("Clock", (), {"sleep": pauses.append})
    )
    network.faults += [throttled(7), throttled(3600)]
    with (
        Client(api.url, transport=network.transport) as client,
        pytest.raises(ConvotreeError, match="LIMIT_EXCEEDED"),
    ):
        client.session("s")

    assert pauses == [0, 7]


def test_refusals_and_foreign_answers_are_not_repeated(network, client):
    network.faults.append(answered(200, json=["another service"]))
    with pytest.raises(ConvotreeError, match="HTTP 200, and not as convotree does"):
        client.session("s")
    with pytest.raises(ConvotreeError, match="BAD_INPUT"):
        client.add_message("", HELLO)

    assert network.requests == 2
