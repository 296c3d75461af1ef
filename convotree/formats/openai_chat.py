"""Writes active branches as OpenAI chat JSON Lines. `message_lists` reads them."""

import json
from collections.abc import Iterator

import orjson

from convotree.formats.anthropic_blocks import result_text
from convotree.formats.fields import JsonObject
from convotree.memory.turns import openai_call
from convotree.records import Message, Role, Session

_REQUEST_FIELDS = ("tools", "functions", "parallel_tool_calls")
# Each of OpenAI's parts has its data under the name of its type.
_MEDIA_TYPES = ("image_url", "input_audio", "file", "refusal")


class OpenAIWriter:
    media_type = "application/x-ndjson"
    suffix = "jsonl"
    all_branches = False

    def __init__(self, session: Session) -> None:
        self._session = session
        self._is_empty = True

    def start(self) -> bytes:
        return b""

    def message(self, message: Message, _: object) -> bytes:
        before = b'{"messages":[' if self._is_empty else b","
        self._is_empty = False
        return before + b",".join(map(orjson.dumps, _turns(message)))

    def end(self) -> bytes:
        if self._is_empty:
            return b""
        metadata = json.loads(self._session.metadata)
        fields = [
            f',"{name}":{json.dumps(metadata[name], ensure_ascii=False)}'
            for name in _REQUEST_FIELDS
            if isinstance(metadata.get(name), list | bool)
        ]
        return f"]{''.join(fields)}}}\n".encode()


def _turns(message: Message) -> Iterator[JsonObject]:
    parts = [part for part in json.loads(message.parts or "[]") if isinstance(part, dict)]
    turn: JsonObject = {"role": message.role, "content": _content(message, parts)}
    if message.name:
        turn["name"] = message.name
    if message.tool_call_id:
        turn["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        turn["content"] = turn["content"] or None
        turn["tool_calls"] = [openai_call(call) for call in message.tool_calls]
    # Anthropic's format has results as parts of a message, where OpenAI wants a message for each.
    results = [part for part in parts if part.get("type") == "tool_result"]
    if not (results and message.role is Role.TOOL):
        yield turn
    calls = iter(message.tool_calls)
    for result in results:
        call = next(calls, None)
        call_id = result.get("tool_use_id") or (call and call.id)
        yield {"role": Role.TOOL, "tool_call_id": str(call_id), "content": result_text(result)}


def _content(message: Message, parts: list[JsonObject]) -> object:
    def is_media(part: JsonObject) -> bool:
        return part.get("type") in _MEDIA_TYPES and part["type"] in part

    if not any(map(is_media, parts)):
        return message.content
    kept = [part for part in parts if is_media(part) or part.get("type") == "text"]
    if message.content and all(map(is_media, kept)):
        kept.insert(0, {"type": "text", "text": message.content})
    return orjson.Fragment(json.dumps(kept, ensure_ascii=False))
