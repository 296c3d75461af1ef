"""Every filter applies before the limit, in searches and in `Query.messages`."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.hits import database_hits
from tests.support.searching import GENERATE, MODES, found, indexed, job, say, search, status

# More than a search ever takes from an index at once. The variable runs the test at full size.
CROWD = int(os.environ.get("CONVOTREE_TEST_CROWD", "2500"))
NEEDLES = [f"an apple fell behind the old garden shed, part {number}" for number in range(10)]

LIST = """query(
  $userId: String, $metadataFilter: JSON, $roles: [Role!], $timestampAfter: DateTime,
  $timestampBefore: DateTime, $first: Int! = 50, $after: String
) {
  messages(
    userId: $userId, metadataFilter: $metadataFilter, roles: $roles, first: $first, after: $after,
    timestampAfter: $timestampAfter, timestampBefore: $timestampBefore
  ) { totalCount nodes { content } pageInfo { hasNextPage hasPreviousPage endCursor } }
}"""


def listed(api, **arguments):
    page = api.run(LIST, **arguments)
    assert page["totalCount"] == len(page["nodes"])
    return [node["content"] for node in page["nodes"]]


def test_matches_are_not_crowded_out_by_nearer_messages(cohere, remote, serve):
    for start in range(0, CROWD, 500):
        crowd = [
            {
                "content": f"apple {n}",
                "timestamp": "2020-01-01",
                "metadata": {"n": n, "kind": "hay"},
            }
            for n in range(start, start + 500)
        ]
        say(remote, "crowd", *crowd, userId="many")
    say(remote, "crowd", " ", asRoot=True)
    needles = [
        {
            "content": text,
            "role": "TOOL",
            "timestamp": "2019-01-01",
            "metadata": {"n": -1 - n, "kind": "needle" if n < 3 else "hay"},
        }
        for n, text in enumerate(NEEDLES)
    ]
    say(remote, "needles", *needles, userId="ada")
    other = serve(**cohere.settings, embedding_dimensions=256, default_tenant="another-tenant")
    say(other, "needles", *NEEDLES)
    indexed(remote)
    indexed(other)

    for mode in MODES:
        assert not set(found(remote, "apple", mode=mode)) & set(NEEDLES)
        assert sorted(found(other, "apple", mode=mode)) == NEEDLES
        for narrowing in (
            {"userId": "ada"},
            {"sessionId": "needles"},
            {"roles": ["TOOL", "SYSTEM"]},
            {"timestampBefore": "2020-01-01"},
            {"branches": "ACTIVE"},
            {"metadataFilter": {"n": {"$lt": 0}}},
        ):
            assert sorted(found(remote, "apple", mode=mode, **narrowing)) == NEEDLES, narrowing
        for three in ({"kind": "needle"}, {"kind": {"$ne": "hay"}}, {"n": {"$gte": -3, "$lt": 0}}):
            assert sorted(found(remote, "apple", mode=mode, metadataFilter=three)) == NEEDLES[:3]
    assert listed(remote, metadataFilter={"n": {"$gte": -3, "$lt": 0}}) == NEEDLES[2::-1]


def test_a_hit_on_another_branch_shows_its_path(remote):
    [question, _] = say(remote, "s", "Name a fruit", "An apple")
    say(remote, "s", "A pear", parentId=question)
    for mode in MODES:
        assert "An apple" not in found(remote, "apple", mode=mode, branches="ACTIVE")
    document = """{ searchMessages(query: "apple", limit: 1) {
      hits { message { content isActive ancestors { content } } }
    } }"""
    assert remote.run(document)["hits"] == [
        {
            "message": {
                "content": "An apple",
                "isActive": False,
                "ancestors": [{"content": "Name a fruit"}],
            }
        }
    ]


def test_a_cleared_session_is_hidden_before_its_passages_are_deleted(remote, cypher):
    say(remote, "s", "an old apple")
    indexed(remote)
    cypher(
        """MATCH (c:Conversation) REMOVE c:Conversation
        SET c:Hidden, c = {id: c.id, tenant: c.tenant}"""
    )
    say(remote, "s", "a new apple")
    for mode in MODES:
        assert found(remote, "apple", mode=mode, sessionId="s") == ["a new apple"]
    assert listed(remote) == ["a new apple"]
    assert cypher("MATCH (p:Passage) RETURN count(p)") == [[2]]


def test_a_credential_for_one_user_sees_only_their_messages_and_jobs(remote, keys):
    ada, grace = (keys.client(remote, user=name) for name in ("ada", "grace"))
    say(ada, "a", "apple of Ada")
    say(grace, "g", "apple of Grace", embed=False)
    say(grace, "g", "pear of Grace")
    for mode in MODES:
        assert found(ada, "apple", mode=mode) == ["apple of Ada"]
        assert found(ada, "apple", mode=mode, userId="grace") == []
        assert found(ada, "apple", mode=mode, sessionId="g") == []
    assert (listed(ada), listed(ada, userId="grace")) == (["apple of Ada"], [])
    assert ada.run(GENERATE)["embedded"] == 0
    indexed(grace)
    hers = grace.run(GENERATE)
    assert (hers["embedded"], job(ada, hers["id"])) == (1, None)
    assert status(ada)["failed"] == 0


@pytest.mark.parametrize("scope", [{}, {"userId": "ada"}])
def test_the_list_pages_through_ties_newest_first(serve, scope):
    api = serve()
    days = ["2024-01-02", "2024-01-02", "2024-01-03", "2024-01-02", "2024-01-01"]
    say(
        api,
        "s",
        *({"content": str(n), "timestamp": day} for n, day in enumerate(days)),
        userId="ada",
    )
    pages, after = [], None
    for _ in range(3):
        page = api.run(LIST, first=2, after=after, **scope)
        info, after = page["pageInfo"], page["pageInfo"]["endCursor"]
        contents = "".join(node["content"] for node in page["nodes"])
        pages.append((contents, info["hasPreviousPage"], info["hasNextPage"], page["totalCount"]))
    assert pages == [("23", False, True, 5), ("10", True, True, 5), ("4", True, False, 5)]
    between = {"timestampAfter": "2024-01-01", "timestampBefore": "2024-01-03"}
    assert listed(api, **between, **scope) == ["3", "1", "0"]
    assert listed(api, roles=["TOOL"], **scope) == listed(api, roles=[], **scope) == []
    assert api.error(LIST, after="nonsense")[0] == "BAD_INPUT"


def test_the_list_finds_metadata_that_the_keyword_index_lacks(start, serve, cypher):
    def kinds(api):
        page = api.run("{ messages(metadataFilter: {kept: true}) { nodes { metadata } } }")
        return {node["metadata"]["kind"] for node in page["nodes"]}

    def message(kind, kept=True, **fields):
        return {"content": "text", "metadata": {"kept": kept, "kind": kind}, **fields}

    with start() as api:
        _, _, gained, lost, *_ = say(
            api,
            "s",
            message("indexed"),
            message("blank", content=" "),
            message("gained", kept=False),
            message("lost"),
            message("streaming", role="ASSISTANT", status="STREAMING"),
        )
        indexed(api)
    idle = serve()
    update = "mutation($id: ID!, $m: JSON) { updateMessage(id: $id, patch: {metadata: $m}) { id } }"
    idle.run(update, id=gained, m={"kept": True})
    idle.run(update, id=lost, m={"kept": False})
    _, given_up = say(idle, "s", message("waiting"), message("given up"))
    cypher(
        "MATCH (m:Message {id: $id}) SET m.keywords_due = null, m.keywords_failed_at = 1",
        id=given_up,
    )
    assert kinds(idle) == {"indexed", "blank", "gained", "streaming", "waiting", "given up"}


def test_rare_metadata_costs_the_list_the_same_as_other_metadata_grows(remote, serve, driver):
    idle = serve()

    def cost():
        indexed(remote)
        return database_hits(idle, driver, LIST, metadataFilter={"trace": "rare"})

    say(remote, "s", {"content": "x", "metadata": {"trace": "rare"}}, embed=False)
    small = cost()
    others = [{"content": "x", "metadata": {"trace": n, "pad": "x" * 300}} for n in range(300)]
    say(remote, "s", *others, embed=False)
    assert cost() == pytest.approx(small, abs=10)

    say(remote, "s", *[{"content": "", "metadata": {"trace": "common"}}] * 300)
    # An index entry each, for the page and for the count.
    assert cost() < small + 2.1 * 300


ABSENT = object()
TEXTS = ["", "a", "ab", "b", "1", "é", 'a"b']
NUMBERS = [0, 1, 1.0, 2.5, -1, 10**20]
VALUES = [*TEXTS, *NUMBERS, True, False, None, [], ["a", 1], {"x": 1}]


def same(left, right):
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def ordered(compare):
    kinds = ({str}, {int, float})
    return lambda value, x: any({type(value), type(x)} <= k for k in kinds) and compare(value, x)


REFERENCE = {
    "$eq": (st.sampled_from(VALUES), same),
    "$ne": (st.sampled_from(VALUES), lambda value, x: not same(value, x)),
    "$gt": (st.sampled_from(TEXTS + NUMBERS), ordered(lambda value, x: value > x)),
    "$gte": (st.sampled_from(TEXTS + NUMBERS), ordered(lambda value, x: value >= x)),
    "$lt": (st.sampled_from(TEXTS + NUMBERS), ordered(lambda value, x: value < x)),
    "$lte": (st.sampled_from(TEXTS + NUMBERS), ordered(lambda value, x: value <= x)),
    "$in": (st.lists(st.sampled_from(VALUES)), lambda value, xs: any(same(value, x) for x in xs)),
    "$nin": (st.lists(st.sampled_from(VALUES)), lambda v, xs: not any(same(v, x) for x in xs)),
    "$exists": (st.booleans(), lambda value, x: (value is not ABSENT) == x),
    "$contains": (
        st.sampled_from([*TEXTS, 1, True]),
        lambda value, x: (
            any(same(item, x) for item in value)
            if type(value) is list
            else type(value) is type(x) is str and x in value
        ),
    ),
    "$startswith": (st.sampled_from(TEXTS), lambda v, x: type(v) is str and v.startswith(x)),
    "$endswith": (st.sampled_from(TEXTS), lambda v, x: type(v) is str and v.endswith(x)),
}


def test_each_operator_agrees_with_a_plain_reference(remote):
    # The last has more keys than the index keeps tags for.
    values = {f"note {number}": value for number, value in enumerate([*VALUES, "a"])}
    documents = [{"flat": value, "deep": {"er": value}} for value in values.values()]
    documents[-1] |= {f"key {number}": number for number in range(200)}
    say(
        remote,
        "s",
        *({"content": c, "metadata": d} for c, d in zip(values, documents, strict=True)),
        "note",
    )
    values["note"] = ABSENT

    @settings(max_examples=8)
    @given(st.data(), st.sampled_from(["flat", "deep.er"]), st.sampled_from(MODES))
    def agrees(data, key, mode):
        for name, (operands, holds) in REFERENCE.items():
            operand = data.draw(operands)
            expected = {content for content, value in values.items() if holds(value, operand)}
            asked = {"metadataFilter": {key: {name: operand}}}
            hits = search(remote, "note", mode=mode, limit=50, **asked)["hits"]
            assert {hit["message"]["content"] for hit in hits} == expected
            assert set(listed(remote, **asked)) == expected

    agrees()
