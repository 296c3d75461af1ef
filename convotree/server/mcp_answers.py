"""What tools say to a model: no empty fields, and never more text than fits its context."""

from collections.abc import Iterator, Mapping
from typing import Any

type Answer = dict[str, Any]

ANSWER_BYTES = 32_000
"""Of text in one answer, ids aside. That is about 8,000 tokens, in any script."""

MESSAGE = "id role name timestamp content toolCalls { name arguments }"
"""The fields that `shown` needs."""


def shown(message: Mapping[str, Any]) -> Answer:
    calls = [f"[calls {call['name']}({call['arguments']})]" for call in message["toolCalls"]]
    return {**heading(message), "text": "\n".join(filter(None, [message["content"], *calls]))}


def heading(message: Mapping[str, Any]) -> Answer:
    return {
        "message_id": message["id"],
        "session_id": message.get("sessionId"),
        "role": message["role"].lower(),
        "name": message["name"] and message["name"][:64],
        "time": to_seconds(message["timestamp"]),
    }


def to_seconds(timestamp: str) -> str:
    return timestamp.partition(".")[0] + "Z"


def fitted(answer: Answer) -> Answer:
    """Cuts the longest texts to one size, the largest at which all fit."""
    sizes = sorted(len(text.encode()) for text in _texts(answer))
    room = ANSWER_BYTES
    for done, size in enumerate(sizes):
        if size * (len(sizes) - done) > room:
            room //= len(sizes) - done
            break
        room -= size
    else:
        room = ANSWER_BYTES
    cut: Answer = _cut(answer, room)
    return cut


_PROSE = {"text", "snippet", "summary", "title", "opening", "latest", "key_entities", "key_topics"}


def _texts(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif isinstance(value, str) and key in _PROSE:
        yield value


def _cut(value: Any, size: int, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _cut(item, size, name) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_cut(item, size, key) for item in value]
    if isinstance(value, str) and key in _PROSE:
        kept = value[:size].encode()[:size].decode(errors="ignore")
        if kept != value:
            return f"{kept}… [cut at character {len(kept)} of {len(value)}]"
    return value
