"""Groups messages into turns that must not be split, and writes them as OpenAI chat messages."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from convotree.memory.tokens import estimate_tokens
from convotree.records import Message, Role, ToolCall

type ChatMessage = dict[str, object]

MESSAGE_TOKENS = 4
"""What a chat format spends around each message, and around each call."""
_IMAGE_TOKENS = 800
_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9_-]+")
_LOOSE_RESULT = "A tool returned:\n"


@dataclass(frozen=True, slots=True)
class Turn:
    messages: list[Message]
    prompt: list[ChatMessage]
    tokens: int


def message_tokens(message: Message) -> int:
    texts = [_text(message), message.name or "", message.tool_call_id or ""]
    texts += [text for call in message.tool_calls for text in (call.id, call.name, call.arguments)]
    framing = MESSAGE_TOKENS * (1 + len(message.tool_calls))
    return framing + sum(map(estimate_tokens, texts)) + _IMAGE_TOKENS * len(_images(message))


def turns_of(messages: Sequence[Message]) -> list[Turn]:
    """Calls without a result and results without a call are left out: chat APIs refuse both."""
    answers = _answers(messages)
    answering = {index for results in answers.values() for index in results.values()}
    turns, start, reach = [], 0, 0
    for index, message in enumerate(messages):
        reach = max(reach, index, *answers.get(index, {}).values())
        is_followed = index + 1 < len(messages) and messages[index + 1].role is Role.ASSISTANT
        if index < reach or (is_followed and _is_reasoning(message)):
            continue
        kept = {
            i: _with_answered_calls(messages[i], answers.get(i, {}))
            for i in range(start, index + 1)
            if i in answering or i in answers or _stands_alone(messages[i])
        }
        start = index + 1
        if prompt := list(_prompt(kept, answers, answering)):
            held = list(kept.values())
            turns.append(Turn(held, prompt, sum(map(message_tokens, held))))
    return turns


def _answers(messages: Sequence[Message]) -> dict[int, dict[int, int]]:
    """For the index of each message with answered calls: each one's position and result index."""
    waiting: dict[str, deque[tuple[int, int]]] = {}
    answers: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for index, message in enumerate(messages):
        if message.role is Role.ASSISTANT:
            # Ids repeat in some data, so a result answers the latest message that used its id.
            asked: dict[str, deque[tuple[int, int]]] = {}
            for position, call in enumerate(message.tool_calls):
                asked.setdefault(call.id, deque()).append((index, position))
            waiting.update(asked)
        elif message.role is Role.TOOL and (calls := waiting.get(message.tool_call_id or "")):
            caller, position = calls.popleft()
            answers[caller][position] = index
    return dict(answers)


def _is_reasoning(message: Message) -> bool:
    """Reasoning is kept in `parts` or `raw`, which leaves such a message with nothing to say."""
    return message.role is Role.ASSISTANT and not message.content and not message.tool_calls


def _stands_alone(message: Message) -> bool:
    if message.role is Role.TOOL:
        return not message.tool_call_id
    return bool(message.content) or not message.tool_calls


def _with_answered_calls(message: Message, results: dict[int, int]) -> Message:
    if len(results) == len(message.tool_calls):
        return message
    return replace(message, tool_calls=tuple(message.tool_calls[i] for i in sorted(results)))


def _prompt(
    turn: dict[int, Message], answers: dict[int, dict[int, int]], answering: set[int]
) -> Iterator[ChatMessage]:
    """Results move up to their calls, ahead of anything that was said while they ran."""
    callers: list[int] = []
    for index, message in turn.items():
        if index in answers or (callers and message.role is Role.ASSISTANT):
            callers.append(index)
            continue
        if callers:
            yield _calls([turn[caller] for caller in callers])
            for result in sorted(i for caller in callers for i in answers.get(caller, {}).values()):
                call_id, content = turn[result].tool_call_id, turn[result].content
                yield {"role": "tool", "tool_call_id": call_id, "content": content}
            callers = []
        if index not in answering and (message.content or _images(message)):
            yield _plain(message)


def _calls(messages: Sequence[Message]) -> ChatMessage:
    return {
        "role": "assistant",
        "content": "\n".join(message.content for message in messages if message.content) or None,
        "tool_calls": [openai_call(call) for message in messages for call in message.tool_calls],
    }


def openai_call(call: ToolCall) -> dict[str, object]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _plain(message: Message) -> ChatMessage:
    role = Role.USER if message.role is Role.TOOL else message.role
    chat: ChatMessage = {"role": role.value, "content": _text(message)}
    if images := _images(message):
        text = [{"type": "text", "text": message.content}] if message.content else []
        chat["content"] = [*text, *({"type": "image_url", "image_url": {"url": u}} for u in images)]
    if name := _NOT_IN_NAME.sub("_", (message.name or "")[:64]).strip("_"):
        chat["name"] = name
    return chat


def _text(message: Message) -> str:
    is_loose = message.role is Role.TOOL and not message.tool_call_id
    return _LOOSE_RESULT + message.content if is_loose else message.content


def _images(message: Message) -> list[str]:
    """The addresses of a user's images, from the parts of either of OpenAI's APIs."""
    if message.role is not Role.USER or '"image_url"' not in (message.parts or ""):
        return []
    parts = json.loads(message.parts or "[]")
    images = (part.get("image_url") for part in parts if isinstance(part, dict))
    addresses = (image.get("url") if isinstance(image, dict) else image for image in images)
    return [address for address in addresses if isinstance(address, str)]
