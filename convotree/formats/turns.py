"""One message of a list, as OpenAI, ShareGPT and agent frameworks write it."""

from collections import deque
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field

from convotree.formats.anthropic_blocks import calls_in, result_text
from convotree.formats.fields import (
    JsonObject,
    Moment,
    Shape,
    Speaker,
    arguments_text,
    message_with,
    parsed,
)
from convotree.inputs import NewMessage, new_message
from convotree.records import Role, ToolCall, Usage
from convotree.settings.limits import Limits

_ROLE_FIELDS = ("role", "from", "sender")
_SPEAKERS = {"user": Role.USER, "assistant": Role.ASSISTANT, "system": Role.SYSTEM}
_CALLED_BY_CLIENT = ("function", "custom_tool", "computer", "shell", "local_shell", "apply_patch")
_RUN_BY_PROVIDER = ("web_search", "file_search", "code_interpreter", "image_generation", "mcp")
# Items of OpenAI's Responses API, and LangChain's messages, have a type in place of a role.
_ROLES_BY_TYPE = {
    **{f"{tool}_call": "assistant" for tool in _CALLED_BY_CLIENT + _RUN_BY_PROVIDER},
    **{f"{tool}_call_output": "tool" for tool in _CALLED_BY_CLIENT},
    **dict.fromkeys(("reasoning", "compaction", "mcp_list_tools"), "assistant"),
    **{name: name for name in ("human", "ai", "system", "tool")},
}


def is_turn(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    if any(field in value for field in _ROLE_FIELDS):
        return not value.keys().isdisjoint(
            ("content", "value", "text", "parts", "tool_calls", "function_call")
        )
    if not isinstance(kind := value.get("type"), str):
        return False
    # A one-word type, such as "system", is common in other files too.
    return kind in _ROLES_BY_TYPE and (
        "_" in kind or not value.keys().isdisjoint(("content", "data", "summary"))
    )


def _called(*names: str) -> AliasChoices:
    """OpenAI nests these under `function` or `custom`, and others do not."""
    nested = [AliasPath(kind, name) for kind in ("function", "custom") for name in names]
    return AliasChoices(*nested, *names)


class _Call(Shape):
    id: str | None = Field(None, validation_alias=AliasChoices("call_id", "id"))
    name: str = Field(validation_alias=_called("name"))
    arguments: Any = Field(None, validation_alias=_called("arguments", "args", "input"))


class _Turn(Shape):
    role: Speaker = Field(validation_alias=AliasChoices(*_ROLE_FIELDS))
    content: str | list[Any] | JsonObject | None = Field(
        None, validation_alias=AliasChoices("content", "value", "text", "parts", "output")
    )
    name: str | None = None
    tool_calls: Annotated[list[_Call] | None, BeforeValidator(parsed)] = None
    function_call: _Call | None = None
    tool_call_id: str | None = Field(None, validation_alias=AliasChoices("tool_call_id", "call_id"))
    timestamp: Moment = Field(None, validation_alias=AliasChoices("timestamp", "created_at"))
    metadata: Any = None


def _spelled_out(value: object) -> object:
    """Rewrites the forms that say what they are by a type or a special role."""
    if not isinstance(value, dict):
        return value
    role = next(filter(None, map(value.get, _ROLE_FIELDS)), None)
    if isinstance(role, str):
        if not role.rstrip().lower().endswith("call"):
            return value
        return value | _written_calls(value.get("value") or value.get("content"))
    kind = str(value.get("type"))
    if not (role := _ROLES_BY_TYPE.get(kind)):
        return value
    if role != "assistant":
        fields = value["data"] if isinstance(value.get("data"), dict) else value
        return {**fields, "role": role}
    if kind.removesuffix("_call") not in _CALLED_BY_CLIENT:
        return {"role": role, "content": [value]}
    asked = value.get("action") or value.get("actions") or value.get("operation")
    return {"role": role, "function_call": {"name": kind, "input": asked, **value}}


def _written_calls(text: object) -> JsonObject:
    """ShareGPT has calls as JSON in the text. Text that is no such JSON stays mere text."""
    written = parsed(text)
    calls = written if isinstance(written, list) else [written]
    return {"tool_calls": [call for call in calls if isinstance(call, dict) and "name" in call]}


class TurnReader:
    """Reads one conversation's turns, and pairs calls with results where the file does not."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._unanswered: deque[ToolCall] = deque()
        self._has_just_called = False

    def read(self, value: object, number: int) -> NewMessage:
        # Most turns are a role and a text, and the general way takes three times as long.
        if isinstance(value, dict) and len(value) == 2:
            role, text = value.get("role"), value.get("content")
            if isinstance(text, str) and isinstance(role, str) and role in _SPEAKERS:
                self._unanswered.clear()
                self._has_just_called = False
                return new_message(self._limits, role=_SPEAKERS[role], content=text)
        return self._read(_Turn.model_validate(_spelled_out(value)), number)

    def _read(self, turn: _Turn, number: int) -> NewMessage:
        role, call_id, name, content = turn.role, turn.tool_call_id, turn.name, turn.content
        rest = turn.rest
        if turn.metadata:
            rest |= (
                turn.metadata if isinstance(turn.metadata, dict) else {"metadata": turn.metadata}
            )
        calls = [
            ToolCall(call.id or f"call_{number}_{n}", call.name, arguments_text(call.arguments))
            for n, call in enumerate([*(turn.tool_calls or ()), turn.function_call])
            if call
        ]
        text, parts = (content, None) if isinstance(content, str) else (None, content)
        if isinstance(parts, dict) and isinstance(parts.get("parts"), list):
            parts = parts["parts"]
        if role is Role.TOOL and parts and not _are_parts(parts):
            text, parts = arguments_text(parts), None
        if isinstance(parts, dict):
            # Some wrap the text once more, beside its attachments.
            text = parts["content"] if isinstance(parts.get("content"), str) else None
            parts = [parts]
        if parts:
            calls += calls_in(parts, f"call_{number}")
            if all(isinstance(part, dict) and part.get("type") == "tool_result" for part in parts):
                role, call_id = Role.TOOL, str(parts[0].get("tool_use_id") or "") or None
                text = "\n".join(result_text(part) for part in parts)
        if role is Role.TOOL and not call_id and self._unanswered:
            answered = self._unanswered.popleft()
            call_id, name = answered.id, name or answered.name
        elif calls and self._has_just_called:
            self._unanswered += calls
        elif role is not Role.TOOL:
            self._unanswered = deque(calls)
        self._has_just_called = bool(calls)
        return message_with(
            self._limits,
            rest,
            role=role,
            content=text,
            name=name,
            parts=parts,
            tool_calls=calls,
            tool_call_id=call_id,
            usage=_usage(rest) if rest else None,
            timestamp=turn.timestamp,
        )


def _are_parts(content: object) -> bool:
    """As against the rows of data that a tool returned."""
    return isinstance(content, list) and any(
        isinstance(part, dict) and ("type" in part or "text" in part) for part in content
    )


def _usage(rest: JsonObject) -> Usage:
    usage = rest["usage"] if isinstance(rest.get("usage"), dict) else {}
    model = rest.get("model")
    counts = (
        usage.get("input_tokens", usage.get("prompt_tokens")),
        usage.get("output_tokens", usage.get("completion_tokens")),
    )
    tokens = [count if type(count) is int else None for count in counts]
    return Usage(model if isinstance(model, str) else None, *tokens)
