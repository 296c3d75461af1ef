"""A Neo4j or a stored format that convotree cannot use is refused at startup."""

from convotree.store import migrations


def test_a_neo4j_that_is_too_old_is_named(command, monkeypatch):
    monkeypatch.setattr(migrations, "_OLDEST_NEO4J", (9999, 1))
    result = command("check")
    assert result.exit_code == 1
    assert "needs 9999.1 or later" in result.stderr


def test_data_of_a_newer_format_is_refused_by_its_version(wiped, cypher, command):
    cypher("CREATE (:ConvotreeFormat {id: 'format', version: 99})")
    result = command("check")
    assert result.exit_code == 1
    assert "format version 99" in result.stderr
