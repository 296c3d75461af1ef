"""`Session.messages` between two times."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from tests.support.hits import database_hits

BETWEEN = """query($id: ID!, $after: DateTime, $before: DateTime, $first: Int, $last: Int) {
  session(id: $id) {
    messages(timestampAfter: $after, timestampBefore: $before, first: $first, last: $last) {
      totalCount nodes { id }
    }
  }
}"""


def at(second):
    return (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=second)).isoformat()


def add_at(api, session, seconds):
    return api.add(session, *({"content": "x", "timestamp": at(second)} for second in seconds))


@pytest.mark.parametrize("late_comers", [[], [3], [30, 3, 31]])
def test_bounds_hold_with_ties_gaps_and_messages_out_of_order(api, late_comers):
    chance = Random(0)
    seconds = sorted(chance.choices(range(12), k=30))
    times = dict(zip(add_at(api, "s", seconds), seconds, strict=True))
    for gone in [*list(times)[:2], *list(times)[12:19], *list(times)[-2:]]:
        api.run("mutation($id: ID!) { deleteMessage(id: $id) }", id=gone)
        del times[gone]
    times |= {add_at(api, "s", [second])[0]: second for second in late_comers}
    for after in (None, *range(-1, 13)):
        for before in (None, chance.randrange(-1, 13), 4):
            expected = [
                key
                for key, second in times.items()
                if (after is None or second > after) and (before is None or second < before)
            ]
            bounds = {"after": after, "before": before}
            given = {name: at(second) for name, second in bounds.items() if second is not None}
            found = api.run(BETWEEN, id="s", **given)["messages"]
            assert [node["id"] for node in found["nodes"]] == expected
            assert found["totalCount"] == len(expected)
    assert api.damage() == []


@pytest.mark.parametrize("end", ["first", "last"])
def test_a_few_seconds_of_a_long_session_cost_what_they_do_in_a_short_one(api, driver, end):
    add_at(api, "short", range(450, 550))
    add_at(api, "long", range(1000))
    short, long = (
        database_hits(api, driver, BETWEEN, id=name, after=at(490), before=at(510), **{end: 50})
        for name in ("short", "long")
    )
    assert long < 1.25 * short
