"""What an operator sees: metrics, traces, the log, and how processes start and stop."""

import errno
import json
import logging
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from convotree.server import health
from convotree.server.logs import JsonFormatter
from convotree.store.database import Database
from tests.support.api import ADD, eventually, listening
from tests.support.graph import writes_blocked
from tests.support.servers import Server

SECRET = "plumcake7731"
TRACE_ID = "0af7651916cd43dd8448eb211c80319c"


def samples(api):
    families = text_string_to_metric_families(api.http.get("/metrics").raise_for_status().text)
    return [sample for family in families for sample in family.samples]


def total(api, name, **labels):
    return sum(
        sample.value
        for sample in samples(api)
        if sample.name == f"convotree_{name}" and labels.items() <= sample.labels.items()
    )


def test_metrics_count_what_happened_and_no_label_is_a_callers_choice(api):
    counted = [
        ("request_seconds_count", {"route": "/graphql", "status": "200"}),
        ("request_seconds_count", {"route": "other", "status": "404"}),
        ("graphql_seconds_count", {"field": "addMessages", "outcome": "ok"}),
        ("graphql_seconds_count", {"field": "sessions", "outcome": "error"}),
        ("errors_total", {"code": "LIMIT_EXCEEDED"}),
        ("cypher_seconds_count", {"kind": "write", "outcome": "ok"}),
        ("backlog", {"stage": "keywords"}),
    ]
    api.add("warm", "up")
    before = [total(api, name, **labels) for name, labels in counted]

    api.add(SECRET, SECRET, SECRET)
    api.send(f"query {SECRET} {{ {SECRET}: sessions(first: 5000) {{ totalCount }} }}")
    api.send(f"{{ {SECRET} }}")
    api.http.get(f"/{SECRET}")

    after = [total(api, name, **labels) for name, labels in counted]
    assert [new - old for new, old in zip(after, before, strict=True)] == [3, 1, 1, 1, 1, 1, 2]
    assert SECRET not in api.http.get("/metrics").text
    assert api.tenant not in api.http.get("/metrics").text


def test_metrics_count_calls_to_a_model_by_their_outcome(serve, cohere):
    def counts():
        name, labels = "model_call_seconds_count", {"provider": "cohere", "task": "chat"}
        return [total(api, name, **labels, outcome=outcome) for outcome in ("ok", "error")]

    api = serve(**cohere.settings)
    api.add("s", "hello")
    worked, failed = counts()
    cohere.fail("chat", 401)
    cohere.reply("A greeting.")
    for _ in range(2):
        api.send('{ conversationSummary(sessionId: "s", includeEntities: false) { id } }')
    assert counts() == [worked + 1, failed + 1]


def test_metrics_need_a_credential_that_names_no_user(api, keys):
    assert keys.client(api, "read").http.get("/metrics").status_code == 200
    assert keys.client(api, "admin", "ann").http.get("/metrics").status_code == 403
    assert api.http.get("/metrics").status_code == 401


def test_a_masked_error_carries_the_id_of_its_log_line_and_neither_holds_its_text(
    api, monkeypatch, caplog
):
    async def crash(*_, **__):
        raise ValueError(SECRET)

    caplog.handler.setFormatter(JsonFormatter())
    monkeypatch.setattr(Database, "run", crash)
    monkeypatch.setattr(health.workload, "by_stage", crash)
    query = {"query": '{ session(id: "s") { id } }'}
    in_a_field = api.http.post("/graphql", json=query, headers={"X-Request-Id": "the-proxys-id"})
    in_a_route = api.http.get("/metrics", headers={"X-Request-Id": '"}, not an id'})

    assert (in_a_field.headers["X-Request-Id"], in_a_route.status_code) == ("the-proxys-id", 500)
    assert in_a_route.headers["X-Request-Id"].isalnum()
    events = [json.loads(line) for line in caplog.text.splitlines()]
    for response in (in_a_field, in_a_route):
        request_id = response.headers["X-Request-Id"]
        [error] = response.json()["errors"]
        assert error["extensions"] == {"code": "INTERNAL", "requestId": request_id}
        [event] = [e for e in events if e.get("request_id") == request_id and e["level"] == "error"]
        assert "ValueError" in event["message"]
        assert SECRET not in response.text + caplog.text


def test_a_librarys_exception_is_logged_without_its_text(caplog):
    caplog.handler.setFormatter(JsonFormatter())
    try:
        int(SECRET)
    except ValueError:
        logging.getLogger("library").exception("It broke")
    assert json.loads(caplog.text)["message"].startswith("It broke: ValueError\n")
    assert SECRET not in caplog.text


def test_serve_refuses_a_public_address_without_a_key_and_a_port_in_use(command):
    refused = command("serve", "--host", "0.0.0.0", "--port", 0)
    assert refused.exit_code == 1
    assert "convotree keys create" in refused.stderr
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        refused = command("serve", "--port", port)
    assert refused.exit_code == 1
    assert refused.stderr.startswith(f"convotree: Cannot listen on 127.0.0.1, port {port}")


def refuses_connections(server):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", urlsplit(server.url).port)) == errno.ECONNREFUSED


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_what_is_in_flight_and_flushes_the_traces(
    environment, driver, tenant, workers
):
    spans, exported = [], bytearray()

    async def collect(request):
        exported.extend(body := await request.body())
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            spans.extend(span for scope in resource.scope_spans for span in scope.spans)
        return Response()

    with listening(Starlette(routes=[Route("/v1/traces", collect, methods=["POST"])])) as (url, _):
        variables = environment | {
            "CONVOTREE_BACKGROUND": "false",
            "CONVOTREE_LOG_REQUESTS": "true",
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        }
        with Server(variables, workers=workers) as server, ThreadPoolExecutor() as pool:
            api = server.wait_until_ready().client()
            with api.http:
                api.http.headers["traceparent"] = f"00-{TRACE_ID}-b7ad6b7169203331-01"
                api.add(SECRET, SECRET)
                with writes_blocked(driver, tenant):
                    in_flight = pool.submit(api.add, SECRET, "in flight")
                    eventually(lambda: total(api, "requests_in_progress") == 2)

                    server.process.send_signal(signal.SIGTERM)
                    eventually(lambda: refuses_connections(server))
                    assert not in_flight.done()
                assert len(in_flight.result()) == 1
            assert server.process.wait(120) == 0
            events, log = server.events, server.log

    logged = [event for event in events if event.get("route") == "/graphql"]
    assert [(e["status"], e["tenant"], e["trace_id"]) for e in logged] == [
        (200, tenant, TRACE_ID)
    ] * 2
    assert {span.trace_id.hex() for span in spans} == {TRACE_ID}
    assert {"POST /graphql", "graphql addMessages", "cypher write"} <= {s.name for s in spans}
    assert SECRET not in log
    assert SECRET.encode() not in exported


def test_workers_add_up_their_metrics_and_stop_with_their_parent(environment):
    variables = environment | {"CONVOTREE_BACKGROUND": "false", "CONVOTREE_API_KEY": "secret"}
    with Server(variables, workers=2) as server:
        url, workers = server.wait_until_ready().client().url, server.workers()
        message = {"sessionId": "s", "messages": [{"role": "USER", "content": "hello"}]}
        for resting in workers:
            resting.suspend()
            try:
                headers = {"Authorization": "Bearer secret"}
                body = {"query": ADD, "variables": message}
                httpx.post(f"{url}/graphql", json=body, headers=headers, timeout=60)
            finally:
                resting.resume()

        api = server.client()
        with api.http:
            assert api.contents("s") == ["hello", "hello"]
            assert total(api, "graphql_seconds_count", field="addMessages") == 2
        server.stop(signal.SIGKILL)
        eventually(lambda: not any(map(is_running, workers)))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
