"""Stores LangChain messages, and reads them back equal.

python examples/langchain_messages.py
"""

import json

from convotree_client import Client, NewMessage, ToolCall
from convotree_client.records import Role
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    message_to_dict,
    messages_from_dict,
)

ROLES: dict[str, Role] = {"human": "user", "system": "system", "tool": "tool"}


def stored_form(message: BaseMessage) -> NewMessage:
    """`raw` brings the message back. The other fields serve search, `context` and the viewer."""
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    return {
        "role": ROLES.get(message.type, "assistant"),
        "content": message.text,
        "tool_calls": [ToolCall(c["id"] or "", c["name"], json.dumps(c["args"])) for c in calls],
        "tool_call_id": message.tool_call_id if isinstance(message, ToolMessage) else None,
        "raw": message_to_dict(message),
    }


conversation = [
    HumanMessage("Will it rain in Lisbon tomorrow?"),
    AIMessage("", tool_calls=[{"id": "call_1", "name": "forecast", "args": {"city": "Lisbon"}}]),
    ToolMessage("Dry, 21 degrees", tool_call_id="call_1"),
    AIMessage("No, it will be dry."),
]

with Client() as client:
    client.add_messages("langchain", map(stored_form, conversation))
    stored = client.messages("langchain", last=len(conversation))

restored = messages_from_dict([message.raw for message in stored])
for message in restored:
    message.pretty_print()
print("Equal to what was stored:", restored == conversation)
