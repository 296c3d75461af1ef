"""`convotree check` finds each kind of damage."""

import pytest

NAMES = """MATCH (c:Conversation {tenant: $tenant, session_id: 's'}),
    (other:Conversation {tenant: $tenant, session_id: 'other'})-[:HAS_MESSAGE]->(foreign),
    (c)-[first:FIRST_MESSAGE]->(root)-[link:NEXT_MESSAGE]->(head {content: 'head'}),
    (root)-[:NEXT_MESSAGE]->(old {content: 'old'})<-[held:HAS_MESSAGE]-(c)"""


def grow(api):
    root, _ = api.add("s", "root", "old")
    api.add("s", "head", parentId=root)
    api.add("other", "foreign")


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("SET c.message_count = 4", "message count"),
        ("SET c.active_count = 3", "branch's length"),
        ("SET old.output_tokens = 5", "token sum"),
        ("SET c.head_id = 'gone'", "head is not"),
        ("REMOVE c.head_id", "head is not"),
        ("SET old.active_in = c.id", "not one path"),
        ("REMOVE root.active_in", "not one path"),
        ("SET c.last_preview = 'stale'", "preview"),
        ("REMOVE c.first_message_at", "time is out of date"),
        ("DELETE link", "no link from above"),
        ("DELETE first", "no link from above"),
        ("CREATE (old)-[:NEXT_MESSAGE]->(head)", "more than one"),
        ("SET head.parent_id = old.id", "parent id"),
        ("REMOVE head.parent_sequence", "parent sequence"),
        ("SET old.tenant = 'someone else'", "another session"),
        ("CREATE (other)-[:HAS_MESSAGE]->(old)", "another session"),
        ("CREATE (head)-[:NEXT_MESSAGE]->(foreign)", "out of the session"),
        ("CREATE (head)-[:NEXT_MESSAGE]->(root)", "before its parent"),
        ("SET old.sequence = head.sequence", "sequence"),
        ("SET c.last_sequence = 1", "sequence"),
        ("SET old.timestamp = datetime('2020-01-01T00:00Z')", "order of time"),
        ("SET c.ordered_until = root.timestamp", "order of time"),
        ("REMOVE old.content", "lacks"),
        ("DELETE held", "no session"),
    ],
)
def test_damage_is_named(api, cypher, tenant, damage, problem):
    grow(api)
    cypher(f"{NAMES} {damage}", tenant=tenant)
    found = api.damage()
    cypher("MATCH (n {tenant: $tenant}) OPTIONAL MATCH (n)-->(m) DETACH DELETE n, m", tenant=tenant)
    assert any(problem in each for each in found), found


def test_the_command_exits_with_1_on_damage(api, command, cypher, tenant):
    grow(api)
    sound = command("check", "--tenant", tenant)
    assert (sound.exit_code, sound.stdout) == (0, "No damage found.\n")
    cypher(f"{NAMES} SET c.message_count = 0", tenant=tenant)
    damaged = command("check", "--tenant", tenant)
    cypher(f"{NAMES} SET c.message_count = 3", tenant=tenant)
    assert damaged.exit_code == 1
    assert damaged.stdout == f"tenant '{tenant}', session 's': the message count is wrong\n"
