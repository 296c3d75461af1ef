"""The `metadataFilter` language."""

import json
import operator
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from convotree.errors import BadInputError
from convotree.inputs import json_text
from convotree.records import JsonText
from convotree.settings.limits import Limits

_ABSENT = object()
_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9_ -]+")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _comparable(value: object) -> Hashable:
    """Compares as JSON does: 1 equals 1.0, and neither equals true."""
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    if isinstance(value, dict):
        return frozenset((key, _comparable(item)) for key, item in value.items())
    return (bool, value) if isinstance(value, bool) else value


def _contains(value: object, wanted: Hashable) -> bool:
    if isinstance(value, list):
        return wanted in map(_comparable, value)
    return isinstance(value, str) and isinstance(wanted, str) and wanted in value


class _Operator(NamedTuple):
    holds: Callable[[Any, Any], bool]
    operand: str = "any value"
    accepts: Callable[[object], bool] = lambda _: True
    prepare: Callable[[Any], object] = _comparable
    """Runs once for a filter, and gives `holds` its second argument."""


def _membership(wanted: bool) -> _Operator:
    return _Operator(
        lambda value, options: (_comparable(value) in options) == wanted,
        "a list",
        lambda x: isinstance(x, list),
        lambda options: frozenset(map(_comparable, options)),
    )


def _ordering(compare: Callable[[Any, Any], bool]) -> _Operator:
    def holds(value: object, operand: object) -> bool:
        alike = isinstance(value, str) if isinstance(operand, str) else _is_number(value)
        return alike and compare(value, operand)

    return _Operator(holds, "a number or a string", lambda x: _is_number(x) or isinstance(x, str))


def _affix(has: Callable[[str, str], bool]) -> _Operator:
    return _Operator(
        lambda value, operand: isinstance(value, str) and has(value, operand),
        "a string",
        lambda x: isinstance(x, str),
    )


_OPERATORS = {
    "$eq": _Operator(lambda value, operand: _comparable(value) == operand),
    "$ne": _Operator(lambda value, operand: _comparable(value) != operand),
    "$gt": _ordering(operator.gt),
    "$gte": _ordering(operator.ge),
    "$lt": _ordering(operator.lt),
    "$lte": _ordering(operator.le),
    "$in": _membership(True),
    "$nin": _membership(False),
    "$exists": _Operator(
        lambda value, wanted: (value is not _ABSENT) == wanted,
        "true or false",
        lambda x: isinstance(x, bool),
        bool,
    ),
    "$contains": _Operator(_contains),
    "$startswith": _affix(str.startswith),
    "$endswith": _affix(str.endswith),
}


class Condition(NamedTuple):
    key: str
    operator: str
    operand: Any


@dataclass(frozen=True)
class MetadataFilter:
    conditions: tuple[Condition, ...]

    @cached_property
    def _prepared(self) -> list[Condition]:
        return [
            Condition(key, name, _OPERATORS[name].prepare(operand))
            for key, name, operand in self.conditions
        ]

    def matches(self, metadata: JsonText | None) -> bool:
        document = json.loads(metadata) if metadata else {}
        return all(
            _OPERATORS[name].holds(_lookup(document, key), operand)
            for key, name, operand in self._prepared
        )

    def fragments(self) -> list[str]:
        """Text that every matching document holds, however its JSON was spaced or escaped."""
        required = [
            text
            for key, name, operand in self._prepared
            if not _OPERATORS[name].holds(_ABSENT, operand)
            for text in (key, _written(operand) if name in ("$eq", "$contains") else "")
        ]
        return [fragment for text in required for fragment in _NEVER_ESCAPED.findall(text)]

    def needles(self) -> list[str]:
        """Text that every matching document holds once its white space is gone, rarest first."""
        pairs = [
            f'{_plain_start(key[::-1])[::-1]}":{start}'
            for key, name, operand in self._prepared
            if name == "$eq" and (start := _start_of(operand))
        ]
        # A value comes after its key, and is rarer.
        unspaced = (text.replace(" ", "") for text in (*pairs, *reversed(self.fragments())))
        return [text for text in unspaced if text]


def _start_of(operand: object) -> str:
    """How the JSON of every value that equals this prepared one starts."""
    if not isinstance(operand, str):
        # Zero equals -0.0.
        return "" if operand == 0 else _written(operand)
    start = _plain_start(operand)
    return f'"{start}"' if start == operand else f'"{start}'


def _plain_start(text: str) -> str:
    return plain[0] if (plain := _NEVER_ESCAPED.match(text)) else ""


def _written(operand: object) -> str:
    """Text within the JSON of every value that equals this prepared one, or else nothing."""
    if operand in ((bool, True), (bool, False)):
        return "true" if operand == (bool, True) else "false"
    # A float of this size is written without an exponent, so 3.0 holds "3" too.
    if isinstance(operand, int) and abs(operand) < 10**15:
        return str(operand)
    return operand if isinstance(operand, str) else ""


def parse_filter(limits: Limits, given: object) -> MetadataFilter | None:
    """None when it lets everything through."""
    if given is None:
        return None
    if not isinstance(given, dict):
        raise BadInputError("metadataFilter must be a JSON object.")
    size = len(json_text(limits, given, "metadataFilter"))
    limits.check("max_metadata_bytes", size, "The size of metadataFilter")
    conditions = tuple(
        _condition(key, name, operand)
        for key, test in given.items()
        for name, operand in (test.items() if _has_operators(test) else [("$eq", test)])
    )
    return MetadataFilter(conditions) if conditions else None


def _has_operators(test: object) -> bool:
    return isinstance(test, dict) and any(key.startswith("$") for key in test)


def _condition(key: str, name: str, operand: object) -> Condition:
    if key.startswith("$"):
        raise BadInputError(f"metadataFilter has {key[:40]!r} where a metadata key belongs.")
    if name not in _OPERATORS:
        raise BadInputError(
            f"metadataFilter has no operator {name[:40]!r}. It has {', '.join(_OPERATORS)}."
        )
    if not _OPERATORS[name].accepts(operand):
        raise BadInputError(f"{name} in metadataFilter takes {_OPERATORS[name].operand}.")
    return Condition(key, name, operand)


def _lookup(value: object, path: str) -> object:
    """Dots reach into objects, unless the rest of the path is itself a key."""
    while isinstance(value, dict):
        if path in value:
            return value[path]
        key, dot, path = path.partition(".")
        value = value.get(key) if dot else None
    return _ABSENT
