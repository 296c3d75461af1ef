"""Variables are coerced as graphql-core coerces them."""

from graphql import GraphQLError, get_variable_values, parse
from hypothesis import given, settings
from hypothesis import strategies as st

from convotree.schema.root import executable
from convotree.server.variables import Variables
from convotree.settings.limits import Limits

[OPERATION] = parse(
    """query(
      $messages: [MessageInput!], $patch: MessagePatch, $id: ID!, $size: Int! = 5, $score: Float,
      $roles: [Role] = [USER], $flag: Boolean
    ) { __typename }"""
).definitions

ANYTHING = st.sampled_from([None, True, 1, 1.0, 1.5, 2**31, 10**400, "", "USER", [], [None], {}])


def mostly(values):
    return st.integers(0, 11).flatmap(lambda lot: ANYTHING if lot == 11 else values)


def objects(required, **optional):
    return mostly(
        st.fixed_dictionaries(
            {name: mostly(values) for name, values in required.items()},
            optional={name: mostly(values) for name, values in optional.items()},
        )
    )


def lists(items):
    return st.lists(items, max_size=2) | items


TEXT = st.just("text")
ROLES = st.sampled_from(["USER", "TOOL"])
PATCH = {
    "content": TEXT,
    "raw": ANYTHING,
    "status": st.just("STREAMING"),
    "usage": objects({}, inputTokens=st.just(3)),
    "toolCalls": lists(objects({"id": TEXT, "name": TEXT}, arguments=TEXT)),
}
GIVEN = st.fixed_dictionaries(
    {"id": mostly(TEXT)},
    optional={
        "messages": lists(objects({"role": ROLES}, timestamp=st.just("2027-01-31"), **PATCH)),
        "patch": objects({}, name=TEXT) | objects({}, **PATCH),
        "size": mostly(st.just(7)),
        "score": mostly(st.just(0.5)),
        "roles": lists(mostly(ROLES)),
        "flag": mostly(st.booleans()),
    },
)


@settings(max_examples=500)
@given(GIVEN | st.just({}))
def test_the_same_values_are_taken_and_refused(values):
    stock = get_variable_values(executable, OPERATION.variable_definitions, values)
    try:
        ours = Variables(OPERATION).values(values, Limits()).coerced
    except GraphQLError:
        ours = None
    assert ours == (None if isinstance(stock, list) else stock.coerced)
