"""Tokens that let the keyword index filter: by scope, speaker, role, day and metadata."""

import hashlib
import json
from collections.abc import Iterator
from datetime import date
from itertools import islice

from convotree.filters import MetadataFilter
from convotree.records import JsonText

_MAX_METADATA_TAGS = 100
_TOO_MUCH_METADATA = "metadata"
"""Stands in for the tags that were left out, so every filter lets it pass."""


def tag(kind: str, *parts: str) -> str:
    """Hashed, so that no id or value needs escaping, or can run into another."""
    return hashlib.blake2b(repr((kind, parts)).encode(), digest_size=9).hexdigest()


def day_tags(day: date) -> tuple[str, str]:
    """With the year, and without."""
    return f"d{day:%Y%m%d}", f"d{day:%m%d}"


def metadata_tags(metadata: JsonText | None) -> list[str]:
    found = _tags_within(json.loads(metadata), "") if metadata else ()
    tags = list(islice(found, _MAX_METADATA_TAGS + 1))
    return tags if len(tags) <= _MAX_METADATA_TAGS else [_TOO_MUCH_METADATA]


def required_tags(metadata: MetadataFilter) -> list[list[str]]:
    """A matching message has one tag of each list. Having them does not yet make it match."""
    required = []
    for key, operator, operand in metadata.conditions:
        values = [operand] if operator == "$eq" else operand if operator == "$in" else None
        if values and len(values) <= _MAX_METADATA_TAGS:
            required.append([_value_tag(key, value) for value in values])
        elif operator not in ("$ne", "$nin") and (operator, operand) != ("$exists", False):
            required.append([tag("key", key)])
    return [[*tags, _TOO_MUCH_METADATA] for tags in required[:3]]


def _tags_within(document: object, prefix: str) -> Iterator[str]:
    for key, value in document.items() if isinstance(document, dict) else ():
        yield tag("key", prefix + key)
        yield _value_tag(prefix + key, value)
        yield from _tags_within(value, f"{prefix}{key}.")


def _value_tag(path: str, value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return tag("value", path, "" if isinstance(value, list | dict) else json.dumps(value))
