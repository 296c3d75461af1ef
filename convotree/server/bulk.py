"""Refuses input that would take much time or memory to parse, before it is parsed."""

import re

from convotree.settings.limits import Limits

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def check_containers(limits: Limits, text: str | bytes | bytearray) -> None:
    """Parsed, the two bytes of an empty list take thirty times their room."""
    if len(text) > limits.max_json_containers:
        data = text.encode(errors="replace") if isinstance(text, str) else text
        if _brackets(data) > limits.max_json_containers:
            subject = "The number of JSON lists and objects"
            limits.check("max_json_containers", _brackets(_STRING.sub(b"", data)), subject)


def _brackets(data: bytes | bytearray) -> int:
    return data.count(b"[") + data.count(b"{")
