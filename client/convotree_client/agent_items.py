"""Between messages and the items of OpenAI's Responses API, which the Agents SDK stores."""

import json
from collections.abc import Mapping
from typing import Any

from convotree_client.inputs import NewMessage
from convotree_client.records import Message, Role, ToolCall

_SOURCE = "openai-agents"
_ROLES: dict[object, Role] = {"user": "user", "system": "system", "developer": "system"}
# An item is stored whole in `raw`. What is copied from it must not push it past the size limit.
_LONGEST_COPY = 250_000


def message_of(item: Mapping[str, Any]) -> NewMessage:
    """The item itself goes in `raw`. The rest is for search, `context` and people."""
    message: NewMessage = {"role": "assistant", "raw": item, "metadata": {"source": _SOURCE}}
    kind, call_id, content = item.get("type") or "", item.get("call_id"), item.get("content")
    if kind.endswith("_output"):
        message["role"], message["tool_call_id"] = "tool", call_id or item.get("id")
        message["content"] = _text(item.get("output"))
    elif call_id:
        arguments = _text(item.get("arguments") or item.get("input") or _action(item))
        message["tool_calls"] = [ToolCall(call_id, item.get("name") or kind, arguments)]
    elif kind == "reasoning":
        if thought := _text(item.get("summary") or content):
            message["parts"] = [{"type": "reasoning", "text": thought}]
    elif "role" in item:
        message["role"], message["content"] = _ROLES.get(item["role"], "assistant"), _text(content)
        has_media = isinstance(content, list) and not all(map(_text, content))
        if has_media and len(json.dumps(content)) <= _LONGEST_COPY:
            message["parts"] = content
    return message


def _action(item: Mapping[str, Any]) -> str:
    """What a call of a built-in tool, such as the shell or the computer, asks for."""
    return json.dumps(item.get("action") or item.get("actions") or item.get("operation") or {})


def _text(value: object) -> str:
    match value:
        case str():
            return value[:_LONGEST_COPY]
        case list():
            return _text("\n".join(filter(None, map(_text, value))))
        case dict():
            return _text([value.get(key) for key in ("text", "refusal", "stdout", "stderr")])
    return ""


def items_of(message: Message) -> list[Any]:
    """The stored item, or else the items that say what another writer's message says."""
    if message.raw is not None and message.metadata.get("source") == _SOURCE:
        return [message.raw]
    text, call_id = message.content, message.tool_call_id
    if message.role == "tool" and call_id:
        return [{"type": "function_call_output", "call_id": call_id, "output": text}]
    said = {"role": "user" if message.role == "tool" else message.role, "content": text}
    calls = [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}
        for c in message.tool_calls
    ]
    return calls if calls and not text else [said, *calls]
