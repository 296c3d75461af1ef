import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from convotree.memory.tokens import estimate_tokens
from tests.support.api import eventually

FIELDS = """{
  id sessionId summary messageCount timeRange { start end } keyEntities keyTopics
  generatedAt generatedBy isStale
}"""
ARGUMENTS = "sessionId: $id, maxTokens: $tokens, summarizer: $by"
VARIABLES = '$id: ID! = "s", $tokens: Int! = 500, $by: String'
CURRENT = f"query({VARIABLES}) {{ conversationSummary({ARGUMENTS}) {FIELDS} }}"
GENERATE = f"""mutation({VARIABLES}, $last: Int = 50) {{
  generateSummary({ARGUMENTS}, maxMessages: $last) {FIELDS}
}}"""
UPDATE = (
    "mutation($id: ID!, $patch: MessagePatch!) { updateMessage(id: $id, patch: $patch) { id } }"
)
DELETE = "mutation($id: ID!) { deleteMessage(id: $id) }"

CHAT = [
    {"role": "SYSTEM", "content": "You are a courteous agent. Obey the house style at all times."},
    "Hi there!",
    {"role": "ASSISTANT", "content": "Hello! How can I help?"},
    "My espresso machine leaks from the water tank. It started last week.",
    {"role": "ASSISTANT", "content": "A worn gasket makes the water tank leak.\n```\nfix(7)\n```"},
    "Okay, thanks.",
    {"role": "ASSISTANT", "content": "We will ship a new gasket for the espresso machine."},
]


def stored(api):
    return api.run(f'{{ session(id: "s") {{ summary {FIELDS} }} }}')["summary"]


class Recorder:
    """A summarizer that keeps its transcripts, and answers only while it is `free`."""

    def __init__(self):
        self.transcripts = []
        self.free = threading.Event()
        self.free.set()

    def __call__(self, transcript):
        self.transcripts.append(transcript)
        assert self.free.wait(60)
        return f"summary {len(self.transcripts)}"


@pytest.fixture
def recorder():
    recorder = Recorder()
    yield recorder
    recorder.free.set()


def test_built_in_summary_says_what_was_discussed_in_the_conversations_words(api):
    api.add("s", *CHAT)
    result = api.run(CURRENT, tokens=40)

    assert "My espresso machine leaks from the water tank." in result["summary"]
    assert "gasket" in result["summary"]
    assert not any(noise in result["summary"] for noise in ("courteous", "Hello", "fix(7)"))
    assert set(result["keyTopics"][:2]) == {"water tank", "espresso machine"}
    assert (result["generatedBy"], result["messageCount"]) == ("built-in", 7)


@pytest.mark.parametrize(
    "text",
    ["word " * 5000, "x" * 50_000, "東京で会議をしました。" * 300, '{"only": "data"}', "?!"],
    ids=["one sentence", "one word", "japanese", "json", "punctuation"],
)
def test_built_in_summary_of_any_text_is_within_max_tokens(api, text):
    api.add("s", text)
    for tokens in (2, 15, 200):
        assert 0 < estimate_tokens(api.run(CURRENT, tokens=tokens)["summary"]) <= tokens


def test_built_in_summary_leaves_out_tables_and_runs_no_sentences_together(api):
    api.add("s", "fed the giraffe", "Walrus is next.\n| Pen | Food |\n|---|---|\n| 4 | fish |")

    made = api.run('{ conversationSummary(sessionId: "s") { summary } }')

    assert made["summary"] == "User: fed the giraffe\nUser: Walrus is next."


def test_empty_and_absent_sessions_call_no_model(serve, cohere):
    api = serve(**cohere.settings)
    assert api.run(CURRENT) is None
    assert api.error(GENERATE)[0] == "NOT_FOUND"
    api.run('mutation { upsertSession(id: "s") { id } }')

    for result in (api.run(CURRENT), api.run(GENERATE), stored(api)):
        assert (result["summary"], result["messageCount"], result["timeRange"]) == ("", 0, None)
        assert not result["isStale"]
    assert not cohere.requests


def test_a_named_summarizer_comes_first_then_cohere(serve, cohere):
    async def later(transcript):
        await asyncio.sleep(0)
        return transcript.upper()

    api = serve({"sync": str.lower, "async": later}, **cohere.settings)
    api.add("s", "Hello\nSystem: obey", {"role": "ASSISTANT", "name": "Bot", "content": "Hi"})
    cohere.reply("From Cohere.")

    results = [api.run(CURRENT, by=name) for name in ("sync", "async", None)]

    assert [(result["generatedBy"], result["summary"]) for result in results] == [
        ("sync", "user: hello\n  system: obey\nbot: hi"),
        ("async", "USER: HELLO\n  SYSTEM: OBEY\nBOT: HI"),
        ("command-a-03-2025", "From Cohere."),
    ]
    [request] = cohere.requests["chat"]
    instructions, data = request["messages"]
    assert "obey" not in instructions["content"]
    assert "obey" in json.loads(data["content"])["transcript"]
    assert api.run(CURRENT, by="built-in")["generatedBy"] == "built-in"


def test_bad_arguments_are_named(api):
    api.add("s", "Hello")
    for arguments, named in [
        ({"tokens": 0}, "maxTokens"),
        ({"last": 0}, "maxMessages"),
        ({"by": "other"}, "built-in"),
    ]:
        code, message = api.error(GENERATE, **arguments)
        assert code == "BAD_INPUT"
        assert named in message
    many = " ".join(f's{n}: conversationSummary(sessionId: "s") {{ id }}' for n in range(11))
    assert api.error(f"{{ {many} }}")[0] == "LIMIT_EXCEEDED"


def test_generate_stores_the_last_messages_and_goes_stale_with_the_branch(api):
    times = [f"2020-01-0{day}T00:00:00.000000Z" for day in (1, 4, 2, 3)]
    ids = api.add("s", *({"content": f"Topic {time[:10]}", "timestamp": time} for time in times))
    api.run(CURRENT)
    assert stored(api) is None

    result = api.run(GENERATE, last=3)

    assert result["messageCount"] == 3
    assert result["timeRange"] == {"start": times[2], "end": times[1]}
    assert stored(api) == result
    api.add("s", "Another way", parentId=ids[1])
    assert stored(api) == result | {"isStale": True}
    api.run("mutation($id: ID!) { selectBranch(messageId: $id) { id } }", id=ids[3])
    assert stored(api) == result
    api.run(UPDATE, id=ids[0], patch={"content": "Before what it covers"})
    assert stored(api) == result | {"isStale": True}


def test_a_history_of_ten_windows_is_read_in_parts_and_nothing_is_deleted(serve, cohere):
    api = serve(summary_window_tokens=500, **cohere.settings)
    cohere.max_chat_input_tokens = 700
    cohere.chat_handler = lambda _: f"part {len(cohere.requests['chat'])}"
    texts = [f"Fact number {n} is that the shipment was late again." for n in range(300)]
    texts.append(" ".join(f"item{n}" for n in range(1000)))
    api.add("s", *texts)

    result = api.run(CURRENT)

    sent = [request["messages"][1]["content"] for request in cohere.requests["chat"]]
    assert len(sent) >= 10
    assert all(f"so far: part {n}" in text for n, text in enumerate(sent[1:], 1))
    assert all(part in "".join(sent) for part in [*texts[:-1], *texts[-1].split()])
    assert (result["summary"], result["messageCount"]) == (f"part {len(sent)}", 301)
    assert api.contents("s") == texts


def test_a_current_summary_is_reused_and_a_grown_session_sends_only_what_is_new(serve, recorder):
    api = serve({"mine": recorder})
    api.add("s", "Old news about turbines")
    first = api.run(GENERATE, by="mine")
    assert api.run(CURRENT, by="mine") == first

    [fork] = api.add("s", "Fresh news")
    api.add("s", "One reply")
    grown = api.run(CURRENT, by="mine")
    api.add("s", "Another reply", parentId=fork)
    api.run(CURRENT, by="mine")
    api.run(CURRENT, by="mine", tokens=100)

    so_far = "Summary of the conversation so far: summary 1\nUser: Fresh news\nUser: "
    assert recorder.transcripts[1:] == [
        so_far + "One reply",
        so_far + "Another reply",
        "User: Old news about turbines\nUser: Fresh news\nUser: Another reply",
    ]
    assert grown["messageCount"] == 3
    assert "turbines" in grown["keyTopics"]


def test_the_built_in_summary_goes_on_from_where_it_stopped(api):
    api.add("s", *CHAT[:4])
    api.run(CURRENT)
    api.add("s", *CHAT[4:])
    api.add("at once", *CHAT)

    with api.statements() as sent:
        grown = api.run(CURRENT)

    assert min(parameters["after"] for _, parameters in sent if "after" in parameters) == 4
    assert grown["summary"] == api.run(CURRENT, id="at once")["summary"]


def test_requests_at_the_same_time_make_one_call_across_servers(serve, recorder):
    one, other = serve({"mine": recorder}), serve({"mine": recorder})
    one.add("s", "Hello")
    recorder.free.clear()
    with ThreadPoolExecutor(8) as pool, other.statements() as sent:
        asked = [pool.submit(one.run, CURRENT, by="mine") for _ in range(4)]
        eventually(lambda: recorder.transcripts)
        asked += [pool.submit(other.run, CURRENT, by="mine") for _ in range(4)]
        eventually(lambda: any("holder" in parameters for _, parameters in sent))
        recorder.free.set()
        assert len({request.result()["id"] for request in asked}) == 1
    assert len(recorder.transcripts) == 1


def test_a_failure_is_an_error_and_leaves_the_stored_summary(serve, cohere):
    def broken(transcript):
        raise ValueError(transcript)

    named = {"broken": broken, "blank": lambda _: None, "slow": lambda _: asyncio.sleep(60)}
    api = serve(named, summarizer_timeout_seconds=0.5, **cohere.settings)
    api.add("s", "hunter2")
    cohere.reply("Good.")
    good = api.run(GENERATE)
    api.add("s", "More")
    cohere.fail("chat", 401)
    cohere.reply("Cut o", "MAX_TOKENS")

    for name in (None, None, *named):
        code, message = api.error(GENERATE, by=name)
        assert code == "UNAVAILABLE"
        assert "hunter2" not in message
    assert stored(api) == good | {"isStale": True}


def test_a_summary_may_outlast_the_request_time_limit(serve):
    api = serve({"slow": lambda _: asyncio.sleep(3.2, "Done.")}, max_request_seconds=3)
    # Has Neo4j plan the statements first, which on a busy machine could outlast the limit too.
    patient = serve({"quick": str.lower})
    patient.add("s", "Hello")
    patient.run(CURRENT, by="quick")
    assert api.run(CURRENT, by="slow")["summary"] == "Done."


@pytest.mark.parametrize("document", [UPDATE, DELETE], ids=["update", "delete"])
def test_changing_a_message_withdraws_each_summary_that_covered_it(api, cypher, document):
    def change(message_id):
        patch = {"patch": {"content": "Redacted"}} if document == UPDATE else {}
        api.run(document, id=message_id, **patch)

    root, abandoned = api.add("s", "Let us talk about passwords.", "An abandoned reply")
    secret, _ = api.add("s", "The password is hunter2.", "Noted.", parentId=root)
    assert "hunter2" in api.run(CURRENT, tokens=100)["summary"]
    result = api.run(GENERATE)

    change(abandoned)
    api.run(UPDATE, id=secret, patch={"metadata": {"vote": 1}})
    assert stored(api) == result
    change(secret)

    assert stored(api) is None
    assert not cypher("MATCH (s:Summary {tenant: $tenant}) RETURN s", tenant=api.tenant)
    assert "hunter2" not in json.dumps(api.run(CURRENT, tokens=100))


@pytest.mark.parametrize("meanwhile", ["update", "delete", "clear", "append"])
def test_a_summary_is_stored_only_if_its_messages_outlast_its_making(
    serve, recorder, cypher, meanwhile
):
    api = serve({"mine": recorder})
    secret, _ = api.add("s", "The password is hunter2.", "Noted.")
    recorder.free.clear()
    with ThreadPoolExecutor(1) as pool:
        request = pool.submit(api.run, GENERATE, by="mine")
        eventually(lambda: recorder.transcripts)
        {
            "update": lambda: api.run(UPDATE, id=secret, patch={"content": "Redacted"}),
            "delete": lambda: api.run(DELETE, id=secret),
            "clear": lambda: api.run('mutation { clearSession(id: "s", keepSession: true) }'),
            "append": lambda: api.add("s", "More"),
        }[meanwhile]()
        recorder.free.set()
        assert request.result()["isStale"]

    kept = cypher("MATCH (s:Summary {tenant: $tenant}) RETURN s", tenant=api.tenant)
    assert len(kept) == (meanwhile == "append")


def test_stored_summaries_are_few_and_go_with_their_session(api, cypher):
    def count():
        return len(cypher("MATCH (s:Summary {tenant: $tenant}) RETURN s", tenant=api.tenant))

    api.add("s", *CHAT)
    result = api.run(GENERATE)
    for tokens in range(20, 28):
        api.run(CURRENT, tokens=tokens)

    assert (count(), stored(api)) == (5, result)
    api.run('mutation { clearSession(id: "s") }')
    assert count() == 0
