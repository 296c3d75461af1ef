"""The input objects that mutations take."""

import strawberry
from strawberry import UNSET

from convotree.records import MessageStatus, Role
from convotree.schema.basics import JSON, DateTime
from convotree.schema.fields import attribute


@strawberry.input(description="What a model used to write a message.")
class UsageInput:
    model: str | None = attribute("The model's name.", UNSET)
    input_tokens: int | None = attribute("Tokens that it read.", UNSET)
    output_tokens: int | None = attribute("Tokens that it wrote.", UNSET)


@strawberry.input(description="A model's request to run a tool.")
class ToolCallInput:
    id: str = attribute("What the answering message will give as `toolCallId`.")
    name: str = attribute("The tool's name.")
    arguments: str = attribute(
        "The arguments as the model wrote them. They need not be valid JSON."
    )


@strawberry.input(description="A message to store.")
class MessageInput:
    role: Role = attribute("Who it is from.")
    content: str | None = attribute("Its text. Left out, it is taken from `parts`.", UNSET)
    name: str | None = attribute("The name of the speaker or the tool.", UNSET)
    parts: JSON | None = attribute(
        "A list of content parts: text, images, files, reasoning.", UNSET
    )
    tool_calls: list[ToolCallInput] | None = attribute("The tools that it asks to run.", UNSET)
    tool_call_id: str | None = attribute("For a TOOL message, the call that it answers.", UNSET)
    raw: JSON | None = attribute("A framework's own form of it. Search never reads this.", UNSET)
    status: MessageStatus = attribute(
        "STREAMING lets `appendContent` grow it, and keeps it out of search until it ends.",
        MessageStatus.COMPLETE,
    )
    usage: UsageInput | None = attribute("What the model used to write it.", UNSET)
    metadata: JSON | None = attribute("Your own data, as an object.", UNSET)
    timestamp: DateTime | None = attribute(
        "When it was said. The default is now, and always later than the session's last default.",
        UNSET,
    )
    external_id: str | None = attribute(
        "Your own id for it, unique in the session, which makes retries safe. The same input sent "
        "again returns the stored message, whatever the head is by then; different input is a "
        "CONFLICT. The id is free again once the message is deleted.",
        UNSET,
    )


@strawberry.input(description="Changes to a message. What is left out stays as it is.")
class MessagePatch:
    content: str | None = attribute("Its new text.", UNSET)
    parts: JSON | None = attribute("Its new content parts. Null removes them.", UNSET)
    tool_calls: list[ToolCallInput] | None = attribute("Its new calls. Null removes them.", UNSET)
    raw: JSON | None = attribute("Its new framework form. Null removes it.", UNSET)
    status: MessageStatus | None = attribute("COMPLETE or INTERRUPTED ends a stream.", UNSET)
    usage: UsageInput | None = attribute("Its new usage. Null removes it.", UNSET)
    metadata: JSON | None = attribute("Keys to set. A key given as null is removed.", UNSET)
