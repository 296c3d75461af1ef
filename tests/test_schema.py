from pathlib import Path

from graphql import build_schema
from typer.testing import CliRunner

from convotree.cli import app

SDL = (Path(__file__).parents[1] / "schema" / "schema.graphql").read_text()


def test_the_committed_schema_is_current():
    printed = CliRunner().invoke(app, ["schema"]).stdout
    assert printed == SDL, "Run: convotree schema > schema/schema.graphql"


def test_every_type_field_argument_and_value_has_a_description():
    parts = {}
    for name, kind in build_schema(SDL).type_map.items():
        parts[name] = kind
        members = getattr(kind, "fields", None) or getattr(kind, "values", {})
        for member_name, member in members.items():
            parts[f"{name}.{member_name}"] = member
            arguments = getattr(member, "args", {})
            parts |= {f"{name}.{member_name}({key})": value for key, value in arguments.items()}
    assert "Session.messages(upToId)" in parts
    assert [name for name, part in parts.items() if not part.description and name[0] != "_"] == []
