"""Writes active branches as Markdown, for people to read."""

import json
import re

from markdown_it import MarkdownIt

from convotree.inputs import text_of_parts
from convotree.records import Message, Role, Session

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MARKUP = re.compile(r"[\\`*_\[\]<>#&|~]")
_parser = MarkdownIt("commonmark")


class MarkdownWriter:
    media_type = "text/markdown"
    suffix = "md"
    all_branches = False

    def __init__(self, session: Session) -> None:
        self._session = session

    def start(self) -> bytes:
        session = self._session
        return _blocks(f"# {_plain(session.title or session.id)}", f"Session {_plain(session.id)}")

    def message(self, message: Message, _: object) -> bytes:
        speaker = message.role.title() + (f" ({_plain(message.name)})" if message.name else "")
        blocks = [f"## {speaker}, {message.timestamp[:19].replace('T', ' ')} UTC"]
        if message.content:
            is_output = message.role is Role.TOOL
            blocks.append(_fenced(message.content) if is_output else _quoted(message.content))
        for call in message.tool_calls:
            blocks += [f"Calls {_plain(call.name)}:", _fenced(call.arguments)]
        kinds = [
            _plain(str(part.get("type", "object")))
            for part in json.loads(message.parts or "[]")
            if isinstance(part, dict) and not text_of_parts([part])
        ]
        if kinds:
            blocks.append(f"Not shown: {', '.join(kinds)}")
        return _blocks(*blocks)

    def end(self) -> bytes:
        return b""


def _blocks(*blocks: str) -> bytes:
    return "".join(f"{block}\n\n" for block in blocks).encode()


def _printable(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _printable(" ".join(text.split())))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{_printable(text)}\n{fence}"


def _quoted(text: str) -> str:
    """Its own Markdown still shows, but cannot reach past the quote. HTML is shown as text."""
    quote = "> " + _printable(text).replace("\n", "\n> ")
    tokens = _parser.parse(quote) if "<" in text else []
    kinds = {inner.type for token in tokens for inner in (token, *(token.children or ()))}
    return _fenced(text) if kinds & {"html_block", "html_inline"} else quote
