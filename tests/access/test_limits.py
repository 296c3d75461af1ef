"""Small limits keep this quick. benchmarks/limits.py sends the same at their defaults."""

import socket
from urllib.parse import urlsplit

from convotree.server.access import Gate
from tests.support import limit_cases
from tests.support.api import eventually

SMALL = {
    "max_request_bytes": 400_000,
    "max_message_bytes": 80_000,
    "max_metadata_bytes": 5000,
    "max_json_containers": 24_000,
    "max_input_items": 500,
    "max_batch_messages": 100,
    "max_page_size": 100,
    "max_query_tokens": 2500,
    "max_response_objects": 2000,
    "max_response_bytes": 500_000,
    "max_request_summaries": 2,
    "max_request_seconds": 120,
    "index_wait_seconds": 0,
}


def test_each_limit_lets_in_what_is_just_under_and_names_itself_to_what_is_far_over(serve):
    api = serve(**SMALL)
    limit_cases.plant(api, api.settings)
    problems = {
        case.name: limit_cases.problem_with(case, limit_cases.post(api, case.body().encode()))
        for case in limit_cases.cases(api.settings)
    }
    assert {name: problem for name, problem in problems.items() if problem} == {}
    assert api.damage() == []


def test_a_body_of_unstated_length_is_refused_when_it_passes_the_limit(serve):
    api = serve(max_request_bytes=100_000)
    body, headers = iter([b" " * 50_000] * 40), {"Content-Type": "application/json"}
    assert api.http.post("/graphql", content=body, headers=headers).status_code == 413


def stalled_client(api, request):
    """Sends this much, and then neither writes nor reads."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", urlsplit(api.url).port))
    client.sendall(request)
    return client


def test_a_body_that_never_comes_runs_out_of_time(serve):
    api = serve(max_request_seconds=0.2)
    head = b"POST /graphql HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with stalled_client(api, head + b"Content-Length: 9\r\n\r\n{") as client:
        assert client.recv(12) == b"HTTP/1.1 413"


def test_a_large_answer_keeps_its_room_until_it_is_read_but_never_keeps_a_write_out(serve):
    api = serve(max_concurrent_bytes=20_000_000)
    memory, text = api.runtime.shared(Gate).memory, "x" * 5_000_000
    [message_id] = api.add("s", text)
    copies = "{session(id:%22s%22){head{a:content,b:content,c:content,d:content,e:content}}}"
    request = f"GET /graphql?query={copies} HTTP/1.1\r\nHost: localhost\r\n\r\n"

    with stalled_client(api, request.encode()):
        eventually(lambda: memory.in_use > 25_000_000)
        assert api.error('{ session(id: "s") { head { content } } }')[0] == "UNAVAILABLE"
        assert api.run('{ session(id: "s") { head { id } } }') == {"head": {"id": message_id}}
        renamed = api.run('mutation { upsertSession(id: "s", title: "t") { head { content } } }')
        assert renamed == {"head": {"content": text}}
    eventually(lambda: memory.in_use == 0)
    assert api.contents("s") == [text]
