"""Search, context and summaries, through the client and through MCP."""

from datetime import UTC, datetime

import pytest
from convotree_client import Client, Context, inputs

from tests.support.mcp_client import ToolError, call_tool

FACT = "My passport expires in March."
CHATTER = [f"Day {number} of the walk was long, and it rained." for number in range(60)]


@pytest.fixture
def api(indexing, cohere):
    cohere.chat_handler = lambda _: "They walked in the rain."
    indexing.add("papers", {"content": FACT, "metadata": {"kind": "fact"}}, userId="ann")
    indexing.add("theirs", "My passport is lost.", userId="bob")
    indexing.add("walk", *CHATTER, userId="ann")
    return indexing


def test_the_client_searches_summarizes_and_builds_a_context(api):
    every_option = {
        "session_id": "papers",
        "user_id": "ann",
        "limit": 1,
        "min_score": 0.1,
        "metadata_filter": {"kind": {"$in": ["fact"]}},
        "roles": ["user"],
        "timestamp_after": datetime(2020, 1, 1, tzinfo=UTC),
        "timestamp_before": datetime(2200, 1, 1, tzinfo=UTC),
        "branches": "active",
        "mode": "semantic",
        "rerank": True,
    }
    assert every_option.keys() == inputs.SearchOptions.__annotations__.keys()

    with Client(api.url) as client:
        [hit] = client.search("passport", **every_option).hits
        summary = client.summarize("walk", max_tokens=100, include_entities=False)
        context = client.context("walk", query="passport", max_tokens=400)
        assert client.context("absent") == Context([], [], None, [], 0)
        assert client.summarize("absent") is None

    assert (hit.message.content, hit.snippet) == (FACT, FACT)
    assert (summary.summary, summary.message_count) == ("They walked in the rain.", 60)
    assert context.recalled[0].message == hit.message
    assert context.prompt[-1] == {"role": "user", "content": context.messages[-1].content}
    assert context.summary
    assert context.token_count <= 400


def test_a_model_searches_summarizes_and_gets_a_context_over_mcp(api):
    api.add("theirs", "Found it.", asRoot=True)

    [hit] = call_tool(api, "search", query="passport", user_id="ann", limit=1)["hits"]
    assert (hit["session_id"], hit["snippet"]) == ("papers", FACT)
    assert "on_abandoned_branch" not in hit
    assert call_tool(api, "read_message", message_id=hit["message_id"])["text"] == FACT
    lost = call_tool(api, "search", query="passport", session_id="theirs", since="2020-01-01")
    assert lost["hits"][0]["on_abandoned_branch"]
    assert call_tool(api, "search", query="passport", until="2020-01-01") == {"hits": []}

    summary = call_tool(api, "summarize", session_id="walk")
    assert (summary["summary"], summary["messages"]) == ("They walked in the rain.", 60)

    context = call_tool(api, "get_context", session_id="walk", query="passport", max_tokens=400)
    assert context["recalled"][0]["snippet"] == FACT
    assert context["messages"][-1] == {"role": "user", "text": CHATTER[-1]}
    assert context["summary"]
    for tool in ("summarize", "get_context"):
        with pytest.raises(ToolError, match="NOT_FOUND"):
            call_tool(api, tool, session_id="absent")
