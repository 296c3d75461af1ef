"""Reads calls.toml, and makes sure that it leaves out no part of the API."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import graphql

from convotree.server.mcp_tools import TOOLS

_HERE = Path(__file__).parent
_SCHEMA = graphql.build_schema((_HERE.parents[1] / "schema" / "schema.graphql").read_text())
_GROUPS = tomllib.loads((_HERE / "calls.toml").read_text())
_SHARED = _GROUPS.pop("shared")
FACTS: list[str] = _SHARED["facts"]


class Trial(NamedTuple):
    group: str
    calls: dict[str, str]
    """Requests in their order, each by the name of its row."""
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    needs_workers: bool = False
    has_one_size: bool = False


class Document(NamedTuple):
    text: str
    variables: set[str]
    uses: set[str]
    """Such as `Query.sessions`, and `Query.sessions.prefix` for an argument."""


def trials() -> list[Trial]:
    found = []
    for group, entries in _GROUPS.items():
        options = entries.get("options", {})
        for name, entry in entries.items():
            if name != "options":
                fields = {"call": entry} if isinstance(entry, str) else dict(entry)
                calls = fields.pop("calls", None) or {name: fields.pop("call")}
                found.append(Trial(group, calls, **options | fields))
    if missing := _left_out([call for trial in found for call in trial.calls.values()]):
        raise SystemExit(f"calls.toml times no call with: {', '.join(sorted(missing))}")
    return found


def is_graphql(request: str) -> bool:
    return request.startswith(("{", "mutation"))


@cache
def document(request: str) -> Document:
    """Adds the fragments that a request spreads, and declares its variables."""
    text = request + "".join(
        f" fragment {name} {body}"
        for name, body in _SHARED["fragments"].items()
        if re.search(rf"\.\.\.{name}\b", request)
    )
    place, types, uses = graphql.TypeInfo(_SCHEMA), {}, set()

    class Reader(graphql.Visitor):
        def enter_variable(self, node: graphql.VariableNode, *_: object) -> None:
            # Inside a JSON value, the schema asks for no type.
            types[node.name.value] = place.get_input_type() or "String!"

        def enter_field(self, node: graphql.FieldNode, *_: object) -> None:
            field = f"{place.get_parent_type()}.{node.name.value}"
            uses.update([field, *(f"{field}.{each.name.value}" for each in node.arguments or ())])

    graphql.visit(graphql.parse(text), graphql.TypeInfoVisitor(place, Reader()))
    declared = " ".join(f"${name}: {kind}" for name, kind in types.items())
    kind, body = text.split("{", 1)
    return Document(f"{kind or 'query'}{declared and f'({declared})'} {{{body}", set(types), uses)


def _left_out(calls: list[str]) -> set[str]:
    """Every root field and MCP tool must be called, and each list with each of its arguments."""
    wanted = {f"mcp {name}" for name in TOOLS}
    for root in ("Query", "Mutation"):
        wanted |= {f"{root}.{name}" for name in _SCHEMA.type_map[root].fields}
    for listing in ("Query.sessions", "Query.messages", "Query.entities", "Session.messages"):
        parent, name = listing.split(".")
        wanted |= {f"{listing}.{each}" for each in _SCHEMA.type_map[parent].fields[name].args}
    for call in calls:
        wanted -= document(call).uses if is_graphql(call) else {call.partition(" {")[0]}
    return wanted
