from tests.support import faults


def test_what_was_acknowledged_is_stored_once_after_a_server_and_neo4j_are_killed(tmp_path):
    outcome = faults.run(tmp_path, seed=1, server_kills=2, neo4j_kills=1)
    assert outcome.problems == []
    assert outcome.retries.keys() == {"no answer", "UNAVAILABLE"}
