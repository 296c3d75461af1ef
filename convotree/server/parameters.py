"""Reads an operation's parameters from JSON, for every transport."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from convotree.errors import BadInputError
from convotree.settings.limits import Limits

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


class Parameters(NamedTuple):
    query: str
    variables: dict[str, Any] | None
    operation_name: str | None


def parse_json(text: str | bytes | bytearray, limits: Limits) -> object:
    _check_containers(limits, text)
    # Not orjson, which would silently turn a long integer into a float.
    try:
        return json.loads(text)
    except RecursionError:
        raise limits.exceeded("max_json_depth", "The nesting of the request") from None
    except json.JSONDecodeError as error:
        raise BadInputError(f"The request is not JSON: {error}.") from None
    except ValueError:
        raise BadInputError("The request is not UTF-8, or holds an endless number.") from None


def parameters_from(given: object) -> Parameters:
    if not isinstance(given, Mapping) or not isinstance(given.get("query"), str):
        raise BadInputError("The request must be an object that has a string as its query.")
    for name, kind in (("variables", dict), ("extensions", dict), ("operationName", str)):
        if not isinstance(given.get(name), kind | None):
            raise BadInputError(f"{name} must be {'an object' if kind is dict else 'a string'}.")
    return Parameters(given["query"], given.get("variables"), given.get("operationName") or None)


def _check_containers(limits: Limits, text: str | bytes | bytearray) -> None:
    """Parsed, the two bytes of an empty list take thirty times their room."""
    if len(text) > limits.max_json_containers:
        data = text.encode(errors="replace") if isinstance(text, str) else text
        if _brackets(data) > limits.max_json_containers:
            subject = "The number of JSON lists and objects"
            limits.check("max_json_containers", _brackets(_STRING.sub(b"", data)), subject)


def _brackets(data: bytes | bytearray) -> int:
    return data.count(b"[") + data.count(b"{")
