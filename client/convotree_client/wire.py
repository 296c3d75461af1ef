"""Between Python's names and values and GraphQL's."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, is_dataclass
from datetime import datetime
from functools import cache
from types import UnionType
from typing import Any, Literal, NamedTuple, TypeAliasType, get_args, get_origin, get_type_hints

# An argument has one type, in whichever field it appears.
_ARGUMENTS_BY_TYPE = {
    "ID!": "id session_id message_id new_session_id",
    "ID": "parent_id expected_head_id up_to_id",
    "String!": "query text",
    "String": "user_id parent_external_id title prefix title_contains after before summarizer",
    "Int!": "first last limit offset max_tokens",
    "Float!": "min_score",
    "Boolean!": "as_root embed extract_entities subtree keep_session rerank include_entities",
    "DateTime": "updated_after updated_before timestamp_after timestamp_before",
    "JSON": "metadata metadata_filter",
    "[MessageInput!]!": "messages",
    "MessagePatch!": "patch",
    "[Role!]": "roles",
    "Branches!": "branches",
    "SearchMode!": "mode",
    "SessionOrder!": "order_by",
    "OrderDirection!": "order_dir",
}
_TYPES = {name: kind for kind, names in _ARGUMENTS_BY_TYPE.items() for name in names.split()}
_ENUMS = {"role", "roles", "status", "branches", "mode", "order_by", "order_dir"}
_KEPT_AS_GIVEN = {"metadata", "metadata_filter", "parts", "raw"}


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def request(
    kind: Literal["query", "mutation"],
    path: Mapping[str, Mapping[str, object]],
    selected: str,
) -> tuple[str, dict[str, Any]]:
    """The document and variables for nested fields, each given with its arguments."""
    given: dict[str, object] = {}
    for field, arguments in reversed(list(path.items())):
        # None means "not given", except that it removes a title.
        sent = {k: v for k, v in arguments.items() if v is not None or k == "title"}
        if unknown := sent.keys() - _TYPES.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        given |= sent
        passed = ", ".join(f"{name}: ${name}" for name in map(camel_case, sent))
        selected = field + _around("(%s)", passed) + _around(" { %s }", selected)
    declared = ", ".join(f"${camel_case(name)}: {_TYPES[name]}" for name in given)
    return f"{kind}{_around('(%s)', declared)} {{ {selected} }}", _encoded("", given)


def _around(brackets: str, text: str) -> str:
    return text and brackets % text


def _encoded(name: str, value: Any) -> Any:
    if name in _KEPT_AS_GIVEN:
        return dict(value) if isinstance(value, Mapping) else value
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    match value:
        case Mapping():
            return {camel_case(key): _encoded(key, item) for key, item in value.items()}
        case list() | tuple():
            return [_encoded(name, item) for item in value]
        case datetime():
            return value.isoformat()
        case str() if name in _ENUMS:
            return value.upper()
    return value


def selection(hint: Any) -> str:
    """The fields to ask for, to make a value of this type."""
    return _shape(hint).selection


def decoded(hint: Any, value: object) -> Any:
    return _shape(hint).decode(value)


class _Shape(NamedTuple):
    selection: str
    decode: Callable[[Any], Any]


@cache
def _shape(hint: Any) -> _Shape:
    if isinstance(hint, TypeAliasType):
        return _shape(hint.__value__)
    origin = get_origin(hint)
    if origin is UnionType:
        return _shape(get_args(hint)[0])
    if origin is list:
        item = _shape(get_args(hint)[0])
        return _Shape(item.selection, lambda items: list(map(item.decode, items)))
    if origin is Literal:
        return _Shape("", str.lower)
    if isinstance(hint, type) and is_dataclass(hint):
        shapes = {camel_case(name): _shape(part) for name, part in get_type_hints(hint).items()}
        return _Shape(
            " ".join(name + _around(" { %s }", part.selection) for name, part in shapes.items()),
            lambda row: row and hint(*(part.decode(row[name]) for name, part in shapes.items())),
        )
    return _Shape("", datetime.fromisoformat if hint is datetime else lambda value: value)
