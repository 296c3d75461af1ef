"""Runs every file in examples/."""

import asyncio
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from convotree_client import Client, UnavailableError
from starlette.applications import Starlette

from tests.support.api import Api, listening
from tests.support.mcp_client import call_tool

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def client(api, monkeypatch):
    monkeypatch.setenv("CONVOTREE_URL", api.url)
    with Client() as client:
        yield client


def example(name, run_name="__main__"):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name=run_name)


def test_cohere_chat(indexing, cohere):
    indexing.add("last-week", "My cat is called Biscuit.", userId="example-user")
    indexing.add("a-stranger", "My cat is called Pepper.", userId="another")
    cohere.reply("Hello!")
    cohere.reply("Biscuit.")

    printed = subprocess.check_output(
        [sys.executable, EXAMPLES / "cohere_chat.py", "today"],
        input="Hi.\n\nWhat is my cat called?\n",
        env=os.environ
        | cohere.environment
        | {"CONVOTREE_URL": indexing.url, "PYTHONPATH": str(EXAMPLES.parent / "client")},
        text=True,
    )

    assert printed == "Hello!\nBiscuit.\n"
    *recalled, hi, hello, question = (m["content"] for m in cohere.requests["chat"][-1]["messages"])
    assert "Biscuit" in str(recalled)
    assert "Pepper" not in str(recalled)
    assert indexing.contents("today") == [hi, hello, question, "Biscuit."]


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


@pytest.mark.parametrize("page", ["docs/agents.md", "client/README.md"])
def test_the_first_example_of_the_docs(api, page):
    code = re.search(r"```python\n(.*?)```", (EXAMPLES.parent / page).read_text(), re.DOTALL)[1]

    before, after = code.split("http://127.0.0.1:8000")
    exec(before + api.url + after, {})

    assert api.contents("trip")


@pytest.fixture
def host(environment, monkeypatch):
    for name, value in (environment | {"CONVOTREE_BACKGROUND": "false"}).items():
        monkeypatch.setenv(name, value)
    return example("mounted_app")["app"]


def test_mounted_app(host):
    with listening(host) as (url, _), Client(f"{url}/memory") as client:
        client.add_message("s", {"role": "user", "content": "Hello. Is it far? Is it cold?"})
        summary = client.summarize("s", summarizer="questions")
        mounted = Api(f"{url}/memory")
        with mounted.http:
            assert mounted.http.get(url).text == "The host app"
            assert call_tool(mounted, "list_sessions")["sessions"][0]["session_id"] == "s"

    assert (summary.summary, summary.generated_by) == ("Is it far? Is it cold?", "questions")


def test_a_host_that_forgets_the_lifespan_is_told(host):
    with (
        listening(Starlette(routes=host.routes)) as (url, _),
        Client(f"{url}/memory", retries=0) as client,
        pytest.raises(UnavailableError, match="its host must enter its lifespan"),
    ):
        client.session("s")
