"""Small limits keep this quick. benchmarks/limits.py sends the same at their defaults."""

import socket
from urllib.parse import urlsplit

from tests.support import limit_cases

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


def test_a_body_that_never_comes_runs_out_of_time(serve):
    api = serve(max_request_seconds=0.2)
    head = b"POST /graphql HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", urlsplit(api.url).port)) as client:
        client.sendall(head + b"Content-Length: 9\r\n\r\n{")
        assert client.recv(12) == b"HTTP/1.1 413"
