"""The reply in a log of one call to a model, which is kept apart from the messages sent."""

from convotree.formats.fields import JsonObject, filled, parsed
from convotree.formats.turns import is_turn

_ENVELOPES = ("response", "body", "completion", "result", "output")
_MAX_DEPTH = 2
# Where OpenAI and Gemini list alternatives, and where each of those has its message.
_ALTERNATIVES = {"choices": "message", "candidates": "content"}


def split_off(
    record: JsonObject, depth: int = _MAX_DEPTH
) -> tuple[list[list[JsonObject]], JsonObject]:
    """The turns of each alternative reply, and what is left of the record."""
    for field, written in record.items():
        value = parsed(written) if field in _ENVELOPES else written
        if replies := _replies(field, value if isinstance(value, dict | list) else written):
            cost = filled({name: record.get(name) for name in ("model", "usage")})
            replies[0][-1] = cost | replies[0][-1]
            return replies, {name: kept for name, kept in record.items() if name != field}
        if field in _ENVELOPES and isinstance(value, dict) and depth:
            replies, rest = split_off(value, depth - 1)
            if replies:
                return replies, record | {field: rest}
    return [], record


def _replies(field: str, value: object) -> list[list[JsonObject]]:
    match field, value:
        case "choices" | "candidates", list(choices):
            name = _ALTERNATIVES[field]
            return [
                [{key: fact for key, fact in choice.items() if key != name} | choice[name]]
                for choice in choices
                if isinstance(choice, dict) and is_turn(choice.get(name))
            ]
        case "output", list(items) if items and _is_reply(items[0]) and all(map(is_turn, items)):
            return [items]
        case "response" | "completion" | "output" | "message", dict(turn) if _is_reply(turn):
            return [[turn]]
        case "response" | "completion", str(text) if text.strip():
            return [[{"role": "assistant", "content": text}]]
    return []


def _is_reply(turn: object) -> bool:
    return isinstance(turn, dict) and is_turn(turn) and turn.get("role") in ("assistant", None)
