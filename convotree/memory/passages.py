"""Cutting a message into passages, and finding the part of one to show."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from convotree.memory.terms import terms
from convotree.records import ToolCall

# About the 256 tokens that the local model reads. Bytes follow tokens across scripts better
# than characters do.
_PASSAGE_BYTES = 900
_SNIPPET_LENGTH = 300
_OVERLAP_SHARE = 8
_BREAKS = (re.compile(r"\n|[.!?]\s|[\u3002\uff01\uff1f]"), re.compile(r"\s"), re.compile(r"\W"))
_TEXT = re.compile(r"\S")
_PIECES = re.compile(r"[\u3000-\U0010ffff]{1,2}|[^\s\u3000-\U0010ffff]{1,100}")
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


def calls_text(calls: Sequence[ToolCall]) -> str:
    """A line for each. JSON's escapes are undone, since they would hide the words beside them."""

    def unescaped(found: re.Match[str]) -> str:
        return str.encode(json.loads(f'"{found[0]}"'), errors="replace").decode()

    return "\n".join(f"{c.name} {_JSON_ESCAPES.sub(unescaped, c.arguments)}" for c in calls)


def passage_spans(content: str) -> Iterator[tuple[int, int]]:
    """Overlapping stretches that cover all of the text. None of them is blank."""
    start = 0
    while text := _TEXT.search(content, start):
        start = text.start()
        length = len(
            content[start : start + _PASSAGE_BYTES]
            .encode()[:_PASSAGE_BYTES]
            .decode(errors="ignore")
        )
        if not _TEXT.search(content, start + length):
            yield start, start + length
            return
        end = _last_break(content, start + length // 2, start + length)
        yield start, end
        # Going back a little keeps a phrase that straddles the cut whole in the next passage.
        overlap = length // _OVERLAP_SHARE
        start = _last_break(content, end - overlap, end - overlap // 2)


def _last_break(content: str, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(content, earliest, latest)]:
            return ends[-1]
    return latest


def snippet(passage: str, weights: Mapping[str, float]) -> str:
    """The stretch that holds most of the query's terms, or all of a passage that holds none."""
    if len(passage) <= _SNIPPET_LENGTH or not weights:
        return passage.strip()
    matches = [
        (piece.start(), piece.end(), held)
        for piece in _PIECES.finditer(passage)
        if (held := weights.keys() & terms(piece[0]))
    ]
    if not matches:
        return passage.strip()

    def stretch(first: int) -> tuple[float, int, int]:
        start = matches[first][0]
        inside = [match for match in matches[first:] if match[1] <= start + _SNIPPET_LENGTH]
        held = set().union(*(match[2] for match in inside))
        return sum(weights[term] for term in held), start, inside[-1][1]

    _, start, end = max(map(stretch, range(len(matches))), key=lambda found: found[0])
    margin = max((_SNIPPET_LENGTH - (end - start)) // 2, _SNIPPET_LENGTH // 6)
    start = _last_break(passage, start - margin, start - margin // 2) if start > margin else 0
    if end + margin < len(passage):
        return passage[start : _last_break(passage, end + margin // 2, end + margin)].strip()
    return passage[start:].strip()
