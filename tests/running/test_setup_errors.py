import socket

import pytest

from convotree.localdb.home import Home
from convotree.settings.database import DatabaseSettings


def the_line(result):
    assert result.exit_code == 1
    [line] = result.stderr.splitlines()
    return line


@pytest.fixture
def local(command, tmp_path):
    """Runs a command on a new local database."""
    folder = str(tmp_path / "data")
    return lambda *words, **variables: command(
        *words, **{"NEO4J_URI": None, "CONVOTREE_DATA_DIR": folder} | variables
    )


def test_an_own_server_needs_no_download_and_no_data_folder(command, tenant, tmp_path):
    folders = {name: str(tmp_path / name) for name in ("CONVOTREE_DATA_DIR", "CONVOTREE_CACHE_DIR")}

    assert command("check", "--tenant", tenant, **folders).exit_code == 0

    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"NEO4J_PASSWORD": "not-the-secret"}, "NEO4J_PASSWORD"),
        ({"NEO4J_PASSWORD": None}, "NEO4J_PASSWORD is not"),
        ({"NEO4J_DATABASE": "absent"}, "NEO4J_DATABASE"),
        ({"NEO4J_URI": "127.0.0.1"}, "NEO4J_URI"),
        ({"CONVOTREE_NEO4J_HEAP": "plenty"}, "CONVOTREE_NEO4J_HEAP"),
        ({"CONVOTREE_NEO4J_VERSION": "4.4"}, "5.26.31"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line(command, address, variables, cause):
    line = the_line(command("serve", "--port", 0, **variables))

    assert cause in line
    assert "not-the-secret" not in line
    assert address.password not in line


def test_an_address_where_nothing_answers_is_named_in_one_line(command):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}"

        assert place in the_line(command("serve", "--port", 0, NEO4J_URI=f"bolt://{place}"))


def test_a_data_folder_that_cannot_be_made_is_named(local, tmp_path):
    (tmp_path / "data").write_text("a file")

    assert str(tmp_path / "data") in the_line(local("check"))


def test_a_neo4j_that_cannot_start_says_why(local, address):
    line = the_line(local("check", CONVOTREE_NEO4J_PAGE_CACHE="900000g"))

    assert "too little memory" in line


def test_a_folder_of_the_other_release_is_left_alone(local, tmp_path):
    other = "2026.08.1" if DatabaseSettings().neo4j_version == "5.26.31" else "5.26.31"
    Home.create(tmp_path / "data").remember("version", other)

    assert f"holds a database of Neo4j {other}" in the_line(local("check"))


def test_backup_needs_a_local_database(command, local, tmp_path):
    assert "NEO4J_URI is set" in the_line(command("backup", tmp_path / "dump"))
    assert "no database" in the_line(local("backup", tmp_path / "dump"))
    assert not (tmp_path / "dump").exists()
