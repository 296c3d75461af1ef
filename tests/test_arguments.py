"""Arguments that are kept between requests equal those that graphql-core coerces anew."""

import pytest
from graphql import GraphQLError, get_argument_values, get_variable_values, parse
from hypothesis import given
from hypothesis import strategies as st

from convotree.schema.root import executable
from convotree.server.arguments import FieldArguments

DECLARED = """$id: ID = "s", $text: String, $name: String = "f", $role: Role = USER, $count: Int,
  $other: MessageInput = {role: SYSTEM}"""
FIELD = executable.mutation_type.fields["addMessages"]
REQUEST = st.fixed_dictionaries(
    {},
    optional={
        name: st.sampled_from([*values, None])
        for name, values in {
            "id": ["a", "b"],
            "text": ["one", "two"],
            "role": ["TOOL", "SYSTEM"],
            "count": [1, 2],
            "other": [{"role": "USER"}, {"role": "TOOL", "name": "n"}],
        }.items()
    },
)


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except GraphQLError as error:
        return error.message


@pytest.mark.parametrize(
    "messages",
    [
        "[{role: $role, content: $text, usage: {inputTokens: $count}}]",
        "[$other, {role: TOOL, toolCalls: [{id: $name, name: $name, arguments: $text}]}]",
        "{role: USER, content: $text}",
        "[{role: USER, metadata: {note: $text, counts: [$count]}}]",
    ],
)
@given(st.lists(REQUEST, min_size=2, max_size=30))
def test_each_request_gets_its_own_values(messages, requests):
    field = f"addMessages(sessionId: $id, userId: $text, messages: {messages})"
    [operation] = parse(f"mutation({DECLARED}) {{ {field} }}").definitions
    [node] = operation.selection_set.selections
    kept = FieldArguments(FIELD, node)
    each = [get_variable_values(executable, operation.variable_definitions, r) for r in requests]
    assert [outcome(kept.values, variables) for variables in each] == [
        outcome(get_argument_values, FIELD, node, variables) for variables in each
    ]
