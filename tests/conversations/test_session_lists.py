"""`sessions`: order, paging and filters."""

import pytest

from convotree.schema.root import executable
from convotree.store import metadata_scans, session_lists

LIST = """query($first: Int! = 100, $after: String, $offset: Int! = 0, $prefix: String,
  $userId: String, $title: String, $since: DateTime, $until: DateTime, $filter: JSON,
  $orderBy: SessionOrder! = CREATED_AT, $orderDir: OrderDirection! = ASC
) {
  sessions(first: $first, after: $after, offset: $offset, prefix: $prefix, userId: $userId,
    titleContains: $title, updatedAfter: $since, updatedBefore: $until, metadataFilter: $filter,
    orderBy: $orderBy, orderDir: $orderDir
  ) {
    totalCount nodes { id createdAt updatedAt messageCount }
    pageInfo { hasNextPage hasPreviousPage endCursor }
  }
}"""
UPSERT = """mutation($id: ID!, $title: String, $userId: String, $metadata: JSON) {
  upsertSession(id: $id, title: $title, userId: $userId, metadata: $metadata) { updatedAt }
}"""


def ids(page):
    return [node["id"] for node in page["nodes"]]


@pytest.mark.parametrize("narrowing", [{}, {"prefix": "s"}, {"filter": {"kept": True}}])
def test_every_order_pages_by_cursor_and_by_offset(api, monkeypatch, narrowing):
    monkeypatch.setattr(metadata_scans, "_MOST_ROWS", 2)
    for n in (3, 0, 6, 2, 5, 1, 4):
        api.run(UPSERT, id=f"s{n}", metadata={"kept": True})
        if narrowing:
            api.run(UPSERT, id=f"other{n}", metadata={"kept": False})
    for n in (5, 2, 6, 5):
        api.add(f"s{n}", "x")
    rows = api.run(LIST, **narrowing)["nodes"]
    assert len(rows) == 7

    keys = {"CREATED_AT": "createdAt", "UPDATED_AT": "updatedAt", "MESSAGE_COUNT": "messageCount"}
    for order, key in keys.items():
        for direction in ("ASC", "DESC"):
            expected = sorted(
                rows, key=lambda row: (row[key], row["id"]), reverse=direction == "DESC"
            )
            arguments, after = (
                {"orderBy": order, "orderDir": direction, "first": 3, **narrowing},
                None,
            )
            for start in (0, 3, 6):
                page = api.run(LIST, after=after, **arguments)
                assert page == api.run(LIST, offset=start, **arguments)
                assert (page["nodes"], page["totalCount"]) == (expected[start : start + 3], 7)
                info = page["pageInfo"]
                assert (info["hasPreviousPage"], info["hasNextPage"]) == (start > 0, start < 6)
                after = info["endCursor"]


@pytest.mark.parametrize("many", [1, 1000])
def test_tied_ids_page_in_code_point_order(api, monkeypatch, many):
    monkeypatch.setattr(session_lists, "_MANY_MATCHES", many)
    names = ["sa", "s\ue000", "s\uffff", "s🌳"]
    for name in [*names, "other"]:
        api.run(UPSERT, id=name)
    for direction, expected in [("ASC", names), ("DESC", names[::-1])]:
        seen, after = [], None
        for _ in range(len(names) + 1):
            page = api.run(
                LIST, first=1, after=after, prefix="s", orderBy="MESSAGE_COUNT", orderDir=direction
            )
            seen, after = seen + ids(page), page["pageInfo"]["endCursor"]
        assert seen == expected


def test_filters_narrow_the_list_and_its_count(api, monkeypatch):
    api.run(UPSERT, id="a/1", title="Straße", userId="u1", metadata={"n": 1, "tags": ["é"]})
    middle = api.run(UPSERT, id="a/2", title="100%", userId="u2", metadata={"n": True})["updatedAt"]
    api.run(UPSERT, id="b/1", userId="u1", metadata={"n": 2.5, "deep": {"key": 'a"b'}})
    monkeypatch.setattr(session_lists, "_MANY_MATCHES", 2)
    for arguments, expected in [
        ({"prefix": "a/"}, ["a/1", "a/2"]),
        ({"prefix": "b", "userId": "u1"}, ["b/1"]),
        ({"userId": "u1"}, ["a/1", "b/1"]),
        ({"userId": ""}, []),
        ({"title": "STRASS"}, ["a/1"]),
        ({"title": "%"}, ["a/2"]),
        ({"since": middle}, ["b/1"]),
        ({"until": middle, "orderBy": "UPDATED_AT"}, ["a/1"]),
        ({"filter": {"n": 1.0}}, ["a/1"]),
        ({"filter": {"n": 1}}, ["a/1"]),
        ({"filter": {"n": True}}, ["a/2"]),
        ({"filter": {"n": {"$gt": 0, "$ne": 1}}}, ["b/1"]),
        ({"filter": {"n": {"$in": [1.0, "2.5", [1]]}}}, ["a/1"]),
        ({"filter": {"n": {"$nin": [True]}}}, ["a/1", "b/1"]),
        ({"filter": {"deep": {"$in": [{"key": 'a"b'}]}}}, ["b/1"]),
        ({"filter": {"deep.key": 'a"b'}}, ["b/1"]),
        ({"filter": {"tags": {"$contains": "é"}}}, ["a/1"]),
        ({"filter": {"tags": {"$exists": False}}, "userId": "u1"}, ["b/1"]),
    ]:
        page = api.run(LIST, **arguments)
        assert (ids(page), page["totalCount"]) == (expected, len(expected)), arguments


def test_a_session_that_a_scan_meets_twice_does_not_end_the_list(api, monkeypatch):
    for name in "abcd":
        api.run(UPSERT, id=name)
    run = api.runtime.database.run

    async def meet_the_first_twice(statement, parameters, **options):
        [(rows,)] = await run(statement, parameters, **options)
        return [([rows[0], *rows][: parameters["size"]],)]

    monkeypatch.setattr(api.runtime.database, "run", meet_the_first_twice)
    page = api.run("{ sessions(first: 2) { nodes { id } pageInfo { hasNextPage } } }")
    assert (ids(page), page["pageInfo"]["hasNextPage"]) == (["d", "c"], True)


@pytest.mark.parametrize("given", [[], {"n": {"$regex": "x"}}, {"$or": []}, {"n": {"$in": 1}}])
def test_a_filter_that_cannot_be_applied_is_refused(api, given):
    assert api.error(LIST, filter=given)[0] == "BAD_INPUT"


def test_a_cursor_serves_only_its_own_order(api):
    api.add("s", "x")
    after = api.run(LIST)["pageInfo"]["endCursor"]
    assert api.error(LIST, after=after, orderBy="UPDATED_AT")[0] == "BAD_INPUT"


@pytest.mark.parametrize(
    ("stored", "wanted"),
    [
        ({"a b": " c d "}, {"a b": " c d "}),
        ({" ": " "}, {" ": " "}),
        ({"": ""}, {"": ""}),
        ({'é"': "a\tb"}, {'é"': "a\tb"}),
        ({"a": {"b c": -3.0}}, {"a.b c": -3}),
        ({"a.b": False}, {"a.b": False}),
        ({"a": -0.0}, {"a": 0}),
        ({"a": 10**20}, {"a": 1e20}),
    ],
)
def test_a_pair_is_found_however_it_is_written(api, stored, wanted):
    api.run(UPSERT, id="s", metadata=stored)
    assert ids(api.run(LIST, filter=wanted)) == ["s"]


def test_text_is_found_at_any_length_and_after_any_change(api, serve):
    def found(**arguments):
        page = api.run(LIST, **arguments)
        assert page["totalCount"] == len(page["nodes"])
        return ids(page)

    serve(default_tenant=f"{api.tenant}-other").run(UPSERT, id="bare", title="Zebra")
    api.run(UPSERT, id="bare")
    api.run(UPSERT, id="long", title="x" * 200_000 + "zebra")
    api.run(UPSERT, id="heavy", metadata={"pad": "x" * 250_000, "kind": "okapi"})
    wide = "".join(map(chr, range(0x20000, 0x20000 + 8000)))
    api.run(UPSERT, id="wide", title=wide)
    api.run(UPSERT, id="short", title='Zebra *?\\ "é"', metadata={"kind": "okapi"})
    assert found(title="zebra") == found(title="z") == ["long", "short"]
    assert found(filter={"kind": "okapi"}) == ["heavy", "short"]
    assert found(title=wide) == found(title=wide[5]) == found(title=wide[5:8]) == ["wide"]
    for title in ("*", "?\\", ' "É"', "é"):
        assert found(title=title) == ["short"]

    api.run('mutation { clearSession(id: "short", keepSession: true) }')
    assert found(title="zebra", filter={"kind": "okapi"}) == ["short"]
    api.run(UPSERT, id="short", title="Quagga")
    assert (found(title="quagga"), found(title="zebra")) == (["short"], ["long"])


def test_a_field_selected_alone_in_a_list_has_its_value(api):
    used = {"usage": {"inputTokens": 3, "outputTokens": 4}, "externalId": "x", "content": "last"}
    api.add("s", "first", used, userId="ada")
    api.run('mutation { upsertSession(id: "s", title: "T", metadata: {a: 1}) { id } }')
    selections = {
        "head": "head { id }",
        "message": 'message(externalId: "x") { id }',
        "roots": "roots { id }",
        "messages": "messages { totalCount nodes { id } }",
        "summary": "summary { id }",
        "entities": "entities { id }",
        "context": "context { prompt }",
    }
    for name in executable.type_map["Session"].fields:
        chosen = selections.get(name, name)
        [listed] = api.run(f"{{ sessions {{ nodes {{ {chosen} }} }} }}")["nodes"]
        assert listed == api.run(f'{{ session(id: "s") {{ {chosen} }} }}')


def test_a_search_by_title_passes_over_a_session_that_is_cleared_while_it_is_read(api, cypher):
    for name in "abc":
        api.run(UPSERT, id=name, title="Zebra")
    after = api.run(LIST, title="zebra", first=1)["pageInfo"]["endCursor"]
    # What a read sees when the clearing commits between the index and the node.
    cypher("MATCH (c:Conversation {tenant: $t, session_id: 'b'}) REMOVE c.session_id", t=api.tenant)
    assert ids(api.run(LIST, title="zebra", after=after)) == ["c"]
    cypher("MATCH (c:Conversation {tenant: $t}) DETACH DELETE c", t=api.tenant)
