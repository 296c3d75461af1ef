"""The session for the OpenAI Agents SDK, with the real SDK and a scripted model."""

import asyncio

import pytest
from agents import Agent, Runner, Session, SessionSettings, SQLiteSession, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from convotree_client import AsyncClient, Client
from convotree_client.agents import ConvotreeSession
from openai.types.responses import ResponseReasoningItem

SAME_ID = "__fake_id__"
IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"}
ITEMS = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "input_text", "text": "What is this? 🌳"}, IMAGE]},
    {
        "type": "reasoning",
        "id": SAME_ID,
        "summary": [{"type": "summary_text", "text": "I should look."}],
        "encrypted_content": "gAAAA",
    },
    {"type": "function_call", "id": SAME_ID, "call_id": "c1", "name": "look", "arguments": "{ }"},
    {"type": "shell_call", "call_id": "c2", "action": {"commands": ["ls"]}},
    {"type": "function_call_output", "call_id": "c1", "output": "an oak"},
    {"type": "shell_call_output", "call_id": "c2", "output": [{"stdout": "oak.png", "stderr": ""}]},
    {"type": "web_search_call", "id": SAME_ID, "status": "completed"},
    {"type": "of_a_later_version", "numbers": [10**30, 1.0, -0.5], "nothing": None},
    {"__enc__": 1, "payload": "what EncryptedSession stores"},
    *[assistant_message("An oak.", item_id=SAME_ID).model_dump(exclude_unset=True)] * 2,
]


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def client(api, run):
    client = AsyncClient(api.url)
    yield client
    run(client.aclose())


@pytest.fixture
def session(client):
    return ConvotreeSession("s", client, user_id="u")


@function_tool
def add(a: int, b: int) -> int:
    return a + b


async def converse(session):
    """What the model was given in each call of a conversation with reasoning and parallel calls."""
    thought = ResponseReasoningItem(id="rs_1", type="reasoning", summary=[], encrypted_content="x")
    calls = [
        function_call("add", {"a": n, "b": 1}, call_id=f"c{n}", item_id=SAME_ID) for n in (1, 2)
    ]
    replies = [[assistant_message(text, item_id=SAME_ID)] for text in ("2, 3", "Yes", "Yes")]
    model = ScriptedModel([[thought, *calls], *replies])
    agent = Agent("Adder", model=model, tools=[add])
    await Runner.run(agent, "Add", session=session)
    await Runner.run(agent, "Sure?", session=session)
    async for _ in Runner.run_streamed(agent, "Sure?", session=session).stream_events():
        pass
    return [call.input for call in model.calls], await session.get_items(100)


@pytest.mark.parametrize("limit", [None, 2])
def test_an_agent_runs_exactly_as_on_the_sdks_own_session(client, run, limit):
    settings = SessionSettings(limit=limit)
    ours = ConvotreeSession("s", client, session_settings=settings)
    reference = SQLiteSession("s", session_settings=settings)

    inputs, items = run(converse(ours))

    assert (inputs, items) == run(converse(reference))
    assert len(items) == 11
    assert isinstance(ours, Session)
    reference.close()


def test_every_item_comes_back_equal_and_in_order(session, run):
    run(session.add_items(ITEMS))
    run(session.add_items([]))

    assert run(session.get_items()) == ITEMS
    assert run(session.get_items(3)) == ITEMS[-3:]
    assert run(session.get_items(0)) == run(session.get_items(-1)) == []
    assert [run(session.pop_item()) for _ in ITEMS] == ITEMS[::-1]
    assert run(session.pop_item()) is None


def test_items_are_readable_as_messages(session, client, run):
    run(session.add_items(ITEMS[:7]))
    messages = run(client.messages("s"))

    assert [
        (m.role, m.content, m.tool_call_id, [c.name for c in m.tool_calls]) for m in messages
    ] == [
        ("system", "Be brief.", None, []),
        ("user", "What is this? 🌳", None, []),
        ("assistant", "", None, []),
        ("assistant", "", None, ["look"]),
        ("assistant", "", None, ["shell_call"]),
        ("tool", "an oak", "c1", []),
        ("tool", "oak.png", "c2", []),
    ]
    assert messages[1].parts[1] == IMAGE
    assert messages[2].parts == [{"type": "reasoning", "text": "I should look."}]


def test_a_context_pairs_the_items_calls_and_leaves_reasoning_out(session, client, run):
    run(session.add_items(ITEMS))
    prompt = run(client.context("s")).prompt

    roles = ["system", "user", "assistant", "tool", "tool", "assistant", "assistant"]
    assert [message["role"] for message in prompt] == roles
    assert [call["id"] for call in prompt[2]["tool_calls"]] == ["c1", "c2"]
    assert "I should look" not in str(prompt)


def test_more_items_than_a_batch_and_an_item_near_the_size_limit_come_back(session, run):
    items = [{"role": "user", "content": str(number)} for number in range(1100)]
    items.append({"type": "function_call_output", "call_id": "c", "output": "x" * 7_000_000})
    run(session.add_items(items))

    assert run(session.get_items()) == items


def test_concurrent_pops_each_get_their_own_item(session, run):
    items = [{"role": "user", "content": str(number)} for number in range(8)]
    run(session.add_items(items))

    async def pop_all():
        return await asyncio.gather(*(session.pop_item() for _ in items))

    assert sorted(run(pop_all()), key=lambda item: item["content"]) == items


def test_an_agent_can_go_on_from_another_writers_active_branch(api, session, run):
    call = {"id": "c", "name": "look", "arguments": "{}"}
    question, _ = api.add("s", {"content": "Look", "raw": {"type": "human"}}, "abandoned")
    api.add(
        "s",
        {"role": "ASSISTANT", "content": "Looking", "toolCalls": [call]},
        {"role": "TOOL", "content": "an oak", "toolCallId": "c"},
        parentId=question,
    )

    assert run(session.get_items()) == [
        {"role": "user", "content": "Look"},
        {"role": "assistant", "content": "Looking"},
        {"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "an oak"},
    ]
    assert len(run(session.get_items(2))) == 2


def test_clearing_keeps_the_owner_and_spares_other_sessions(api, session, client, run):
    api.add("other", "kept")
    run(session.add_items(ITEMS))
    run(session.clear_session())

    assert run(session.get_items()) == []
    assert run(client.session("s")).user_id == "u"
    assert api.contents("other") == ["kept"]


def test_a_blocking_client_serves_one_event_loop_after_another(api):
    with Client(api.url) as client:
        session = ConvotreeSession("s", client)
        asyncio.run(session.add_items(ITEMS[:2]))

        assert asyncio.run(session.pop_item()) == ITEMS[1]
        assert asyncio.run(session.get_items()) == ITEMS[:1]


def test_a_cancelled_write_settles_first(api, session, run):
    async def cancel():
        adding = asyncio.create_task(session.add_items(ITEMS[:1]))
        await asyncio.sleep(0)
        adding.cancel()
        with pytest.raises(asyncio.CancelledError):
            await adding

    run(cancel())

    assert api.contents("s") == ["Be brief."]
