"""What each format's conversations become."""

import json

import pytest

from tests.support import histories
from tests.support.histories import chat, chatgpt_chat, chatgpt_node, jsonl


def column(session, field):
    return [message[field] for message in session["messages"]]


def parents(session, field="externalId"):
    names = {message["id"]: message[field] for message in session["messages"]}
    return {message[field]: names.get(message["parentId"]) for message in session["messages"]}


def test_a_chatgpt_tree_keeps_hidden_nodes_null_times_and_children_older_than_parents(
    api, load, stored
):
    load([histories.tides()])
    [session] = stored()
    assert parents(session) == {
        "hidden": None,
        "ask": "hidden",
        "moon": "ask",
        "more": "moon",
        "bulges": "ask",
        "reworded": "hidden",
    }
    assert api.contents(session["id"]) == ["", "Why two tides a day?", "The Moon.", "And the Sun?"]
    assert column(session, "externalId") == ["hidden", "ask", "moon", "more", "bulges", "reworded"]
    assert [time[17:] for time in column(session, "timestamp")[:4]] == [
        "20.000000Z",
        "30.250000Z",
        "25.000000Z",
        "25.000000Z",
    ]
    assert session["title"] == "Tides"
    assert session["createdAt"] == "2023-11-14T22:13:20.000000Z"
    assert session["updatedAt"] == "2023-11-14T22:15:00.000000Z"
    assert session["metadata"] == {"source": "chatgpt", "source_id": histories.CHAT_ID}
    assert column(session, "metadata")[0] == {"is_visually_hidden_from_conversation": True}
    assert column(session, "usage")[2]["model"] == "gpt-4"


def test_chatgpt_tool_calls_reasoning_and_media_are_kept(load, stored):
    load(histories.chatgpt_with_tools())
    [session] = stored()
    ask, think, call, output, page, cut = session["messages"]
    assert ask["content"] == "Plot it.\nPlease"
    assert [part["type"] for part in ask["parts"]] == [
        "image_asset_pointer",
        "audio_transcription",
        "text",
    ]
    assert (think["content"], think["parts"][0]["text"]) == ("", "Use sine.")
    assert call["toolCalls"] == [{"id": "call", "name": "python", "arguments": "plot()"}]
    assert (output["name"], output["toolCallId"], output["content"]) == ("python", "call", "ok")
    assert (page["toolCallId"], page["content"]) == ("call", "A page")
    assert cut["status"] == "INTERRUPTED"


def test_a_chatgpt_export_without_children_or_a_head_ends_at_its_newest_leaf(load, stored):
    record = histories.tides() | {"current_node": None}
    for node in record["mapping"].values():
        del node["children"]
    load([record])
    [session] = stored()
    assert session["head"]["content"] == "Explain tides."
    assert parents(session)["more"] == "moon"


def test_a_long_chain_needs_no_recursion(api, load):
    nodes = {
        str(n): chatgpt_node(str(n - 1) if n else "root", "user", f"turn {n}") for n in range(2100)
    }
    [session_id] = load([chatgpt_chat(nodes, "2099")])["sessionIds"]
    assert api.contents(session_id, "last: 2") == ["turn 2098", "turn 2099"]
    [line] = api.http.get("/export").content.splitlines()
    assert [m["content"] for m in json.loads(line)["messages"]] == [
        f"turn {n}" for n in range(2100)
    ]


def test_a_claude_chat_keeps_its_branches_blocks_and_attachments(load, stored):
    load([histories.claude_chat()])
    [session] = stored()
    assert parents(session) == {"ask": None, "first": "ask", "retry": "ask"}
    assert column(session, "content") == ["How wet?", "Use 70% water.", "Quite wet."]
    assert (session["title"], session["head"]["content"]) == ("Rye bread", "Use 70% water.")
    ask, first, retry = session["messages"]
    assert ask["parts"][1]["extracted_content"] == "rye, salt"
    assert first["parts"] == histories.claude_chat()["chat_messages"][1]["content"]
    assert [(c["name"], c["arguments"]) for c in first["toolCalls"]] == [("search", '{"q": "rye"}')]
    assert retry["parts"] is None


def test_an_older_claude_export_is_a_chain_and_may_be_empty(load, stored):
    record = histories.claude_chat()
    for message in record["chat_messages"]:
        del message["parent_message_uuid"]
    load([record, {"uuid": "empty", "name": "", "chat_messages": []}])
    chain, empty = stored()
    assert parents(chain) == {"ask": None, "first": "ask", "retry": "first"}
    assert (empty["messageCount"], empty["title"]) == (0, None)


def test_a_claude_message_whose_parent_is_left_out_stays_on_its_branch(api, load, stored):
    record = histories.claude_chat()
    ask, first, retry = record["chat_messages"]
    first["parent_message_uuid"] = retry["parent_message_uuid"] = "left out"
    record["chat_messages"] += [
        ask | {"uuid": "edit"},
        ask | {"uuid": "more", "parent_message_uuid": " FIRST"},
    ]
    load([record])
    expected = {"ask": None, "first": "ask", "retry": "ask", "edit": None, "more": "first"}
    assert parents(stored()[0]) == expected


def test_what_was_said_to_claude_is_found_in_any_block(load, stored):
    memory = {"type": "injected_prompt_block", "prompt": "Notes on the user"}
    messages = [
        {"content": [{"type": "voice_note", "title": "Bread", "text": "Said"}]},
        {"content": [{"type": "Text ", "text": "Said"}]},
        {"content": [memory, {"type": "text", "text": "Said"}]},
        {"content": [memory], "text": "Said"},
    ]
    design = {"messages": [{"sender": "human", "content": {"content": "Said", "attachments": []}}]}
    load([{"chat_messages": [{"sender": "human", **each} for each in messages]}, design])
    assert [text for each in stored() for text in column(each, "content")] == ["Said"] * 5


def test_openai_chats_keep_calls_parts_and_speakers(load, stored):
    record = histories.openai_chat()
    load(jsonl(record))
    [session] = stored()
    assert column(session, "role") == ["SYSTEM", "USER", "ASSISTANT", "TOOL", "ASSISTANT"]
    assert column(session, "content") == ["Be brief.", "Rain here?", "", "4 mm", "Yes ☔"]
    _, ask, call, result, _ = session["messages"]
    assert (ask["name"], ask["parts"]) == ("visitor", record["messages"][1]["content"])
    assert call["toolCalls"] == [
        {"id": "call_1", "name": "weather", "arguments": '{"city":  "Oslo"}'}
    ]
    assert result["toolCallId"] == "call_1"
    assert session["metadata"]["tools"] == record["tools"]
    times = column(session, "timestamp")
    assert times == sorted(set(times))


CALL = {"name": "add", "arguments": '{"a": 2, "b": 3}'}
ASK = {"role": "user", "content": "Add 2 and 3."}
ANSWER = {"role": "assistant", "content": "It is 5."}
LEGACY = [
    ASK,
    {"role": "assistant", "function_call": CALL},
    {"role": "function", "content": "5"},
    ANSWER,
]
RESPONSES = [
    ASK,
    {"type": "function_call", "id": "fc_1", "call_id": "c1", **CALL},
    {"type": "function_call_output", "call_id": "c1", "output": "5"},
    {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "It is 5."}],
    },
]
ANTHROPIC = [
    ASK,
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "t1", "name": "add", "input": {"a": 2, "b": 3}}],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": "5"}]},
    ANSWER,
]
LANGCHAIN = [
    {"type": "human", "data": {"content": "Add 2 and 3."}},
    {
        "type": "ai",
        "content": "",
        "tool_calls": [{"id": "l1", "name": "add", "args": {"a": 2, "b": 3}}],
    },
    {"type": "tool", "content": "5", "tool_call_id": "l1"},
    {"type": "ai", "content": "It is 5."},
]
CUSTOM_TOOL = [
    ASK,
    {"type": "custom_tool_call", "call_id": "c1", "name": "add", "input": CALL["arguments"]},
    {"type": "custom_tool_call_output", "call_id": "c1", "output": "5"},
    ANSWER,
]
TABULAR = [
    ASK | {"tool_calls": ""},
    {"role": "assistant", "content": None, "tool_calls": json.dumps([{"function": CALL}])},
    *LEGACY[2:],
]


def call_as(role):
    return [ASK, {"role": role, "content": json.dumps(CALL)}, *LEGACY[2:]]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param([histories.sharegpt_chat()], id="ShareGPT"),
        pytest.param({"messages": LEGACY}, id="legacy function call"),
        pytest.param([{"task_id": 7, "reward": float("nan"), "traj": LEGACY}], id="agent run"),
        pytest.param({"run": {"log": RESPONSES}}, id="Responses items, nested"),
        pytest.param({"simulations": [{"messages": ANTHROPIC}]}, id="Anthropic blocks, wrapped"),
        pytest.param({"messages": json.dumps(LANGCHAIN)}, id="LangChain, as a string"),
        pytest.param({"examples": [ASK] * 5, "body": {"messages": LEGACY}}, id="two lists"),
        pytest.param({"input": CUSTOM_TOOL}, id="Responses items of a custom tool"),
        pytest.param({"messages": TABULAR}, id="calls as a string"),
        pytest.param({"messages": call_as("tool_call")}, id="the role tool_call"),
        pytest.param({"messages": call_as("Function-Call")}, id="the role function-call"),
        pytest.param(LEGACY, id="bare list"),
        pytest.param([LEGACY], id="list of lists"),
        pytest.param(jsonl(*LEGACY), id="a message a line"),
    ],
)
def test_a_call_is_paired_with_its_result_however_the_list_is_written(load, stored, content):
    load(content)
    [session] = stored()
    ask, call, result, answer = session["messages"]
    assert column(session, "role") == ["USER", "ASSISTANT", "TOOL", "ASSISTANT"]
    assert [m["content"] for m in (ask, result, answer)] == ["Add 2 and 3.", "5", "It is 5."]
    assert call["toolCalls"] == [{"id": result["toolCallId"], **CALL}]


def test_a_log_of_a_call_keeps_its_reply(api, load, stored):
    choices = {"choices": [{"message": ANSWER, "finish_reason": "stop"}]}
    logs = [
        {"request": {"messages": [ASK]}, "response": choices},
        {"body": {"messages": [ASK]}, "response": {"status_code": 200, "body": choices}},
        {"messages": [ASK], "response": json.dumps(choices)},
        {"messages": [ASK], **choices},
        {"messages": [ASK], "response": ANSWER},
        {"messages": [ASK], "completion": ANSWER["content"]},
        {"input": [ASK], "output": RESPONSES[-1:]},
        {"request": {"input": [ASK]}, "response": {"output": RESPONSES[-1:]}},
        {"messages": [ASK, ANSWER], "response": choices},
    ]
    load(logs)
    expected = [ASK["content"], ANSWER["content"]]
    assert [column(session, "content") for session in stored()] == [expected] * len(logs)


def test_several_choices_are_branches_and_the_first_is_active(load, stored):
    choices = [{"message": ANSWER}, {"message": ANSWER | {"content": "Five."}}]
    response = {"model": "m", "usage": {"prompt_tokens": 7, "completion_tokens": 4}}
    load({"request": {"messages": [ASK]}, "response": response | {"choices": choices}})
    [session] = stored()
    question = ASK["content"]
    assert parents(session, "content") == {question: None, "It is 5.": question, "Five.": question}
    assert (session["head"]["content"], session["outputTokens"]) == ("It is 5.", 4)
    assert session["metadata"]["response"] == response


def test_calls_in_turns_of_their_own_get_their_results_in_order(load, stored):
    calls = [{"role": "assistant", "function_call": {"name": name}} for name in ("a", "b")]
    load([ASK, *calls, {"role": "tool", "content": [{"n": 1}]}, {"role": "tool", "content": "2"}])
    results = stored()[0]["messages"][3:]
    assert [(m["name"], m["content"]) for m in results] == [("a", '[{"n": 1}]'), ("b", "2")]


def test_the_built_in_tools_of_the_responses_api_are_kept(load, stored):
    search = {"type": "web_search_call", "id": "ws_1", "action": {"query": "2 + 3"}}
    shell = {"type": "local_shell_call", "call_id": "c1", "action": {"command": ["bc"]}}
    load([ASK, search, shell, ANSWER])
    _, searched, called, _ = stored()[0]["messages"]
    assert searched["parts"] == [search]
    assert called["toolCalls"] == [
        {"id": "c1", "name": "local_shell_call", "arguments": '{"command": ["bc"]}'}
    ]


def test_bare_lists_on_separate_lines_are_separate_conversations(load):
    assert load(jsonl([ASK, ANSWER], [ASK]))["sessions"] == 2


@pytest.mark.parametrize("layout", ["tree", "flat", "flat without tree ids", "ranks as text"])
def test_openassistant_follows_the_best_ranked_replies(api, load, stored, layout):
    messages = histories.oasst_messages()[::-1]
    if layout == "flat without tree ids":
        messages = [{k: v for k, v in m.items() if k != "message_tree_id"} for m in messages]
    if layout == "ranks as text":
        ranks = {"worse": "10", "better": "9"}
        messages = [message | {"rank": ranks.get(message["text"])} for message in messages]
    load(jsonl(histories.oasst_tree()) if layout == "tree" else jsonl(*messages))
    [session] = stored()
    assert parents(session, "content") == {
        "ask": None,
        "worse": "ask",
        "better": "ask",
        "thanks": "better",
        "why": "worse",
    }
    assert api.contents(session["id"]) == ["ask", "better", "thanks"]
    assert load(jsonl(histories.oasst_tree()))["existing"] == 5


def test_flat_messages_of_several_trees_may_be_mixed(load, stored):
    pairs = zip(histories.oasst_messages(), histories.oasst_messages("other"), strict=True)
    load(jsonl(*(message for pair in pairs for message in pair)))
    assert [session["messageCount"] for session in stored()] == [5, 5]


def test_a_flat_message_without_an_id_is_named_and_the_other_trees_load(api):
    damaged = histories.oasst_messages("other")
    del damaged[-1]["message_id"]
    outcome = api.http.post("/import", content=jsonl(*histories.oasst_messages(), *damaged)).json()
    [error] = outcome["errors"]
    assert (outcome["messages"], error["place"]) == (5, "the tree from line 6")
    assert "message without an id" in error["message"]


def test_fields_too_large_for_metadata_do_not_cost_the_conversation(load, stored):
    large = "x" * 300_000
    record = chat("Hi", trace=large, task=3)
    record["messages"][0]["citations"] = large
    load(record)
    [session] = stored()
    assert session["metadata"] == {"source": "openai", "task": 3, "omitted_fields": ["trace"]}
    assert column(session, "raw") == [{"citations": large}]


@pytest.mark.parametrize(
    "time",
    [
        1700000000.5,
        1700000000500,
        1700000000500000,
        "1700000000.5",
        "2023-11-14 22:13:20.5",
        "2023-11-14 22:13:20.500 UTC",
        "2023-11-15T03:43:20.5+0530",
        "2023-11-14 17:13:20.5 -05:00",
    ],
)
def test_a_file_saved_another_way_is_the_same_conversation(load, time):
    def record(role, timestamp):
        return {"messages": [{"role": role, "content": "Olá", "timestamp": timestamp}]}

    load(jsonl(record("user", "2023-11-14T22:13:20.500Z")))
    line = json.dumps(record(" Human", time), sort_keys=True, ensure_ascii=False)
    outcome = load(f"\r\n{line}\r\n\r\n".encode("utf-8-sig"))
    assert (outcome["messages"], outcome["existing"]) == (0, 1)
