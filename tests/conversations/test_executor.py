"""Our executor answers as graphql-core's own does, and keeps responses within their limits."""

import json
from inspect import isawaitable

import orjson
import pytest
from graphql import execute, get_introspection_query, parse
from hypothesis import given, settings
from hypothesis import strategies as st

from convotree.resolvers.context import Context
from convotree.resolvers.needs import Needs
from convotree.schema.root import executable
from convotree.server.error_reports import report

LEAVES = (
    "id role content name metadata raw timestamp isActive cursor parentId __typename siblingIndex"
)
PREFIXES = st.sampled_from(["", "", "{name}2: "])
DIRECTIVES = st.sampled_from(["", "", "", " @skip(if: $flag)", " @include(if: $flag)"])


def spell(name, prefix, directive):
    return f"{prefix.format(name=name)}{name}{directive}"


def within(fields):
    wrappers = ["parent", "children", "next", "... on Message", "..."]
    inner = st.lists(fields, min_size=1, max_size=4).map(" ".join)
    return st.builds("{} {{ {} }}".format, st.sampled_from(wrappers), inner)


fields = st.recursive(
    st.builds(spell, st.sampled_from(LEAVES.split()), PREFIXES, DIRECTIVES)
    | st.sampled_from(
        [
            "...Shared",
            "usage { model inputTokens }",
            "toolCalls { name }",
            "ancestors(last: -1) { id }",
        ]
    ),
    within,
    max_leaves=8,
)


def test_answers_equal_the_stock_executors(api):
    full = {
        "role": "TOOL",
        "name": "n",
        "metadata": {"k": [1]},
        "raw": 0,
        "usage": {"model": "m"},
        "toolCalls": [{"id": "1", "name": "f", "arguments": ""}],
    }
    root, _ = api.add("s", "", full)
    api.add("s", "b", full, parentId=root)

    async def stock(document, flag):
        context = Context(api.runtime.caller(api.tenant), Needs())
        result = execute(executable, parse(document), None, context, {"flag": flag})
        result = await result if isawaitable(result) else result
        return orjson.loads(orjson.dumps(result.data)), [report(e) for e in result.errors or []]

    @settings(max_examples=120)
    @given(st.lists(fields, min_size=1, max_size=5).map(" ".join))
    def compare(selection):
        uses_flag = "($flag: Boolean!)" if "$flag" in selection else ""
        shared = "fragment Shared on Message { status id }" if "...Shared" in selection else ""
        document = f"""query{uses_flag} {{ session(id: "s") {{
          head {{ {selection} }} messages(branches: ALL) {{ nodes {{ {selection} }} }}
        }} }} {shared}"""
        for flag in (True, False):
            data, errors = api.call(stock(document, flag))
            ours = api.send(document, flag=flag)
            assert json.dumps(ours["data"]) == json.dumps(data)
            # Which of several failing siblings is reported first is left open by the specification.
            assert {e["message"] for e in ours.get("errors", [])} == {e["message"] for e in errors}

    compare()


def test_introspection_equals_the_stock_executors(api):
    query = get_introspection_query(specified_by_url=True, input_value_deprecation=True)
    assert api.send(query) == {"data": execute(executable, parse(query)).data}


def test_a_failed_mutation_stops_those_after_it(api):
    response = api.send(
        """mutation {
          a: addMessage(sessionId: "s", message: {role: USER, content: "a"}) { id }
          b: selectBranch(messageId: "none") { id }
          c: addMessage(sessionId: "s", message: {role: USER, content: "c"}) { id }
        }"""
    )
    assert response["data"] is None
    assert [error["path"] for error in response["errors"]] == [["b"]]
    assert api.run('{ session(id: "s") { messageCount } }') == {"messageCount": 1}


@pytest.mark.parametrize(
    ("selection", "limit"),
    [
        ("messages(last: 201) { nodes { id } }", "OBJECTS"),
        ("messages { nodes { ancestors { id } } }", "OBJECTS"),
        ("messages(first: 30) { nodes { content } }", "BYTES"),
        (f"head {{ {' '.join(f'a{n}: content' for n in range(30))} }}", "BYTES"),
    ],
)
def test_a_response_past_a_limit_is_one_error(serve, selection, limit):
    api = serve(max_response_objects=200, max_response_bytes=50_000)
    api.add("s", *["x" * 2000] * 150)
    api.add("s", *["x" * 2000] * 150)
    assert (
        len(
            api.run('{ session(id: "s") { messages(last: 190) { nodes { id } } } }')["messages"][
                "nodes"
            ]
        )
        == 190
    )
    response = api.send(f'{{ session(id: "s") {{ {selection} }} }}')
    [error] = response["errors"]
    assert error["extensions"]["code"] == "LIMIT_EXCEEDED"
    assert f"CONVOTREE_MAX_RESPONSE_{limit}" in error["message"]
