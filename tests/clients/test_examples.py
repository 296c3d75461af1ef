"""Runs every file in examples/."""

import asyncio
import runpy
from pathlib import Path

import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from convotree_client import Client

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def client(api, monkeypatch):
    monkeypatch.setenv("CONVOTREE_URL", api.url)
    with Client() as client:
        yield client


def example(name, run_name="__main__"):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name=run_name)


def test_agents_sdk(client, capsys):
    call = function_call("kilometres", {"miles": 26.2}, call_id="1")
    model = ScriptedModel([[call], [assistant_message("42.2 km")], [assistant_message("Marathon")]])

    asyncio.run(example("agents_sdk", None)["main"](model))

    assert capsys.readouterr().out == "42.2 km\nMarathon\n"
    assert model.last_call.input[2]["output"] == "42.2"
    assert client.session("agents-sdk").message_count == 6


def test_langchain_messages(client, capsys):
    example("langchain_messages")

    assert capsys.readouterr().out.endswith("Equal to what was stored: True\n")
    _, call, result, _ = client.messages("langchain")
    assert (call.tool_calls[0].id, result.role) == (result.tool_call_id, "tool")


def test_streaming_reply(client, capsys):
    def failing_model():
        yield "Half a"
        raise ConnectionError

    store_reply = example("streaming_reply")["store_reply"]
    printed = capsys.readouterr().out
    with pytest.raises(ConnectionError):
        store_reply(client, failing_model())

    _, whole, broken = client.messages("streaming")
    assert printed.count("\n") == 3
    assert (whole.content, whole.status) == (printed, "complete")
    assert (broken.content, broken.status) == ("Half a", "interrupted")
