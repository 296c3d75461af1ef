"""The tool blocks of Anthropic's message format, which Claude's export and agents' logs share."""

from typing import Any

from convotree.formats.fields import JsonObject, arguments_text, folded
from convotree.inputs import text_of_parts
from convotree.records import ToolCall


def calls_in(blocks: list[Any], id_prefix: str) -> list[ToolCall]:
    """The `tool_use` blocks. Older ones have no id."""
    return [
        ToolCall(
            str(block.get("id") or f"{id_prefix}_{number}"),
            str(block.get("name") or ""),
            arguments_text(block.get("input")),
        )
        for number, block in enumerate(blocks)
        if isinstance(block, dict) and folded(block.get("type")) == "tool_use"
    ]


def result_text(block: JsonObject) -> str:
    """The text of a `tool_result` block."""
    content = block.get("content")
    return text_of_parts(content if isinstance(content, list) else [content])
