"""Work follows the shape of a request and the size of its answer, counted in queries and hits."""

from functools import partial

import pytest

from convotree.store import message_lists, metadata_scans, tagged_messages
from tests.support.hits import database_hits

EVERYTHING = """query($first: Int!) { sessions(first: $first) { totalCount nodes {
  head { parent { id } } roots { id } message(externalId: "answer") { id }
  all: messages(branches: ALL, timestampAfter: "2000-01-01T00:00:00Z") { totalCount }
  messages { nodes {
    session { id } parent { id } children { next { id } } ancestors { id }
    siblings { id } siblingCount siblingIndex
  } }
} } }"""


@pytest.fixture
def hits(api, driver):
    return partial(database_hits, api, driver)


def test_one_session_and_fifty_take_the_same_number_of_queries(api):
    for n in range(50):
        question, _ = api.add(f"s{n}", "question", {"externalId": "answer"})
        api.add(f"s{n}", "another answer", "thanks", parentId=question)
    counts = []
    for first in (1, 50):
        with api.statements() as sent:
            assert len(api.run(EVERYTHING, first=first)["nodes"]) == first
        counts.append(len(sent))
    assert counts[0] == counts[1] < 20


def test_a_session_and_its_page_take_one_query(api):
    api.add("s", "x")
    with api.statements() as sent:
        assert api.contents("s") == ["x"]
    assert len(sent) == 1


def test_a_page_of_a_long_session_costs_what_a_page_of_a_short_one_does(api, hits):
    tied = {"content": "x", "timestamp": "2024-01-01T00:00:00Z"}
    ids = {"short": api.add("short", *[tied] * 200)}
    ids["long"] = [message for _ in range(10) for message in api.add("long", *[tied] * 1000)]

    def costs(name):
        middle = ids[name][len(ids[name]) // 2]
        cursor = api.run("query($id: ID!) { message(id: $id) { cursor } }", id=middle)["cursor"]
        pages = [
            "last: 50",
            "first: 50",
            f'first: 50, after: "{cursor}"',
            f'last: 50, before: "{cursor}"',
        ]
        pages += [f"{page}, branches: ALL" for page in pages] + [f'upToId: "{middle}"']
        selection = """{
          nodes { content ancestors(last: 2) { id } } pageInfo { hasNextPage hasPreviousPage }
        }"""
        return [
            hits(f'{{ session(id: "{name}") {{ messages({page}) {selection} }} }}')
            for page in pages
        ]

    assert costs("long") == pytest.approx(costs("short"), rel=0.05)

    # The same session shows that tied times keep their order, and that nothing recurses.
    api.add("long", "a new start", asRoot=True)
    assert len(api.contents("long", f'throughId: "{ids["long"][0]}"')) == 50
    api.run("mutation($id: ID!) { selectBranch(messageId: $id) { id } }", id=ids["long"][0])
    seen, after = [], None
    for _ in range(4):
        page = api.run(
            """query($after: String) { session(id: "long") {
              messages(first: 300, after: $after) { nodes { id } pageInfo { endCursor } } } }""",
            after=after,
        )["messages"]
        seen += [node["id"] for node in page["nodes"]]
        after = page["pageInfo"]["endCursor"]
    assert seen == ids["long"][:1200]
    fork = 'mutation($id: ID!) { forkSession(messageId: $id, newSessionId: "f") { messageCount } }'
    assert api.run(fork, id=seen[-1]) == {"messageCount": 1200}
    assert api.damage() == []


def test_a_page_of_an_abandoned_branch_costs_the_same_however_long_it_is(api, hits):
    def costs(name, batches):
        ids = [message for _ in range(batches) for message in api.add(name, *["x"] * 500)]
        api.add(name, "a new start", asRoot=True)
        middle = ids[len(ids) // 2]
        cursor = api.run("query($id: ID!) { message(id: $id) { cursor } }", id=middle)["cursor"]
        fields = [
            f"messages({target}, {page}) {{ nodes {{ content }} }}"
            for target in (f'throughId: "{ids[0]}"', f'upToId: "{ids[-2]}"')
            for page in ("last: 50", "first: 50", f'first: 50, after: "{cursor}"')
        ]
        fields.append(f'context(maxTokens: 40, upToId: "{ids[-2]}") {{ prompt }}')
        return [hits(f'{{ session(id: "{name}") {{ {field} }} }}') for field in fields]

    # A context's summary samples 167 of the short one, and 200 of the long.
    assert costs("long", 6) == pytest.approx(costs("short", 1), rel=0.25)


def test_many_branches_of_a_session_share_one_read_of_its_forks(api, hits):
    [question] = api.add("s", "question")
    answers = [api.add("s", "answer", "thanks", parentId=question)[0] for _ in range(20)]
    pages = (
        f'p{n}: messages(throughId: "{key}") {{ nodes {{ id }} }}' for n, key in enumerate(answers)
    )
    document = f'{{ session(id: "s") {{ {" ".join(pages)} }} }}'
    small = hits(document)
    for _ in range(30):
        api.add("s", "answer", parentId=question)
    assert hits(document) <= small + 4 * 30


def test_a_page_of_sessions_costs_the_same_as_sessions_and_messages_grow(api, hits):
    def grow(numbers, messages):
        batch = ",".join(["{role: USER}"] * messages)
        adds = (
            f's{n}: addMessages(sessionId: "s{n:04}", userId: "u", messages: $m) {{ id }}'
            for n in numbers
        )
        api.run(f"mutation($m: [MessageInput!]! = [{batch}]) {{ {' '.join(adds)} }}")

    def costs():
        found = []
        for order in ("CREATED_AT", "UPDATED_AT", "MESSAGE_COUNT"):
            for rest in ("orderDir: ASC", 'orderDir: DESC, userId: "u"'):
                document = f"""query($after: String) {{
                  sessions(first: 5, orderBy: {order}, {rest}, after: $after) {{
                    nodes {{ id lastMessagePreview }} pageInfo {{ endCursor }} }} }}"""
                after = api.run(document)["pageInfo"]["endCursor"]
                found += [hits(document), hits(document, after=after)]
        return found

    grow(range(20), 1)
    small = costs()
    grow(range(20, 220), 10)
    # After a cursor, the second of two seeks may find a page more.
    assert costs() == pytest.approx(small, abs=20)


def test_a_rare_role_or_metadata_costs_the_same_as_other_messages_grow(api, hits, monkeypatch):
    # As during a backlog, when the keyword index cannot help.
    monkeypatch.setattr(tagged_messages, "_MANY", 1)
    api.add("s", {"role": "TOOL", "metadata": {"vote": "down"}})
    documents = [
        f"{{ messages({test}) {{ totalCount nodes {{ id }} }} }}"
        for test in ("roles: [TOOL, SYSTEM]", 'metadataFilter: {vote: "down"}')
    ]
    small = [hits(document) for document in documents]
    api.add("s", *["plain"] * 500)
    assert [hits(document) for document in documents] == pytest.approx(small, abs=10)

    api.add("s", *[{"metadata": {"vote": "up"}}] * 500)
    # An index entry each for the page and for the count, and no node.
    assert hits(documents[1]) < small[1] + 2.1 * 500


def test_a_page_does_not_read_the_older_messages_of_any_role(api, hits, monkeypatch):
    monkeypatch.setattr(message_lists, "_MANY_MESSAGES", 1)
    api.add("ours", *["question", {"role": "ASSISTANT"}] * 20, userId="ada")
    document = """query($user: String, $after: String) {
      messages(first: 5, userId: $user, after: $after) { pageInfo { endCursor } } }"""
    after = api.run(document)["pageInfo"]["endCursor"]

    def costs():
        return [hits(document, user=u, after=a) for u in (None, "ada") for a in (None, after)]

    small = costs()
    old = [{"role": role, "timestamp": "2020-01-01T00:00:00Z"} for role in ("USER", "TOOL")]
    api.add("theirs", *old * 250)
    assert costs() == pytest.approx(small, abs=10)


@pytest.mark.parametrize("field", ["sessions", "messages"])
def test_metadata_is_counted_by_its_distinct_texts_and_read_in_portions(
    api, cypher, monkeypatch, field
):
    def add(name, metadata):
        api.add(name, {"metadata": metadata})
        upsert = "mutation($id: ID!, $m: JSON) { upsertSession(id: $id, metadata: $m) { id } }"
        api.run(upsert, id=name, m=metadata)

    def longest_reply(test, total):
        document = f"query($f: JSON) {{ {field}(first: 0, metadataFilter: $f) {{ totalCount }} }}"
        with api.statements() as sent:
            assert api.run(document, f=test) == {"totalCount": total}
        return max(len(str(cypher(statement, **given))) for statement, given in sent)

    for n in range(10):
        add(f"same{n}", {"same": "x" * 10_000})
        add(f"own{n}", {"own": n, "pad": "x" * 10_000})
    assert longest_reply({"same": {"$exists": True}}, 10) < 15_000
    monkeypatch.setattr(metadata_scans, "_CHARACTERS", 15_000)
    assert longest_reply({"own": {"$lt": 3}}, 3) < 25_000


def test_status_reads_one_index_entry_for_each_mark(api, hits):
    api.add("s", *["x"] * 500)
    assert hits("{ status { pendingIndexing pendingExtraction } }") < 2.1 * 500


def test_a_rare_title_or_metadata_costs_the_same_as_sessions_grow(api, hits, tenant):
    def grow(numbers, word):
        heading = f'title: "{word}", metadata: {{plan: "{word}"}}'
        upserts = (f's{n}: upsertSession(id: "s{n}", {heading}) {{ id }}' for n in numbers)
        api.run(f"mutation {{ {' '.join(upserts)} }}")

    def costs():
        return [
            hits(f"{{ sessions({test}) {{ totalCount nodes {{ id }} }} }}")
            for test in (f'titleContains: "{tenant}"', f'metadataFilter: {{plan: "{tenant}"}}')
        ]

    grow(range(2), tenant)
    small = costs()
    grow(range(2, 50), "common")
    assert costs() == pytest.approx(small, abs=10)


def test_a_rare_pair_of_a_common_key_and_value_costs_the_same_as_sessions_grow(api, hits, tenant):
    key = tenant.replace("-", "")

    def grow(numbers, metadata):
        upserts = (
            f's{n}: upsertSession(id: "s{n}", metadata: {metadata}) {{ id }}' for n in numbers
        )
        api.run(f"mutation {{ {' '.join(upserts)} }}")

    document = f"{{ sessions(metadataFilter: {{{key}: 7}}) {{ totalCount nodes {{ id }} }} }}"
    grow(range(2), f"{{{key}: 7}}")
    small = hits(document)
    grow(range(2, 260), f"{{{key}: 1, other: 7}}")
    assert api.run(document)["totalCount"] == 2
    assert hits(document) == pytest.approx(small, abs=10)


def test_a_users_messages_cost_the_same_as_others_write_on(api, hits, monkeypatch):
    monkeypatch.setattr(message_lists, "_MANY_MESSAGES", 1)
    ids = api.add("ours", *["question", {"role": "ASSISTANT"}] * 5, userId="ada")
    document = '{ messages(first: 5, userId: "ada") { nodes { id } } }'
    small = hits(document)
    api.add("theirs", *["later"] * 500)
    assert hits(document) == pytest.approx(small, abs=10)

    # Of a session that is out of order, the latest time is not known.
    newest, _ = api.add("mixed", "new", {"timestamp": "2020-01-01T00:00:00Z"}, userId="ada")
    assert [node["id"] for node in api.run(document)["nodes"]] == [newest, *ids[:-5:-1]]
