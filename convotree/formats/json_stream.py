"""Reads JSON Lines, a JSON list or one JSON value, a record at a time.

The standard decoder does the parsing. Event parsers cannot go on after a damaged record, and
they change long integers and halves of characters without saying so.
"""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from typing import IO

from convotree.errors import BadInputError, ConvotreeError
from convotree.settings import Settings

_CHUNK_BYTES = 256 * 1024
# A value that is cut off inside `-Infinity` or an escape fails this close to the end.
_LONGEST_TOKEN = 16
_LONGEST_INDENT = 16
_SPACE = re.compile(r"\s*")
_SPACE_AND_COMMAS = re.compile(r"[\s,]*")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
# Python's own json writes NaN for a missing number.
_decode = json.JSONDecoder(parse_constant=lambda _: None).raw_decode


@dataclass(slots=True)
class Record:
    place: str
    value: object
    """A ConvotreeError if the record cannot be parsed."""
    size: int = 0
    list_number: int = 0
    """Which of the file's top-level lists holds it. 0 for none."""


class JsonStream:
    def __init__(self, stream: IO[bytes] | BufferedIOBase, settings: Settings) -> None:
        self._stream = stream
        self._settings = settings
        start = stream.read(4)
        self._decoder = codecs.getincrementaldecoder(json.detect_encoding(start))("surrogateescape")
        self._text = self._decoder.decode(start)
        self._at = 0
        self._line = 1
        self._indent: str | None = ""
        """The space before the cursor, or None if something else is before it on its line."""
        self.bytes_read = len(start)

    def __iter__(self) -> Iterator[Record]:
        lists = items = 0
        in_list = False
        while first := self._next_character(_SPACE_AND_COMMAS if in_list else _SPACE):
            if first == "[]"[in_list]:
                in_list, lists, items = not in_list, lists + 1, 0
                self._advance(self._at + 1)
                continue
            items += 1
            place = f"record {items} (line {self._line})" if in_list else f"line {self._line}"
            try:
                yield Record(place, *self._value(), lists if in_list else 0)
            except ConvotreeError as error:
                if in_list and self._indent is None:
                    in_list, error = False, type(error)(f"{error} The rest of its list is unread.")
                yield Record(place, error)
                if not self._skip_record():
                    return
        if in_list:
            yield Record(f"line {self._line}", BadInputError("The file ends in mid-list."))

    def _value(self) -> tuple[object, int]:
        limit = self._settings.max_import_record_bytes
        while True:
            try:
                value, end = _decode(self._text, self._at)
                break
            except json.JSONDecodeError as error:
                start, held = self._at, len(self._text) - self._at
                near_end = len(self._text) - error.pos < _LONGEST_TOKEN
                if not (near_end or error.msg.startswith("Unterminated")):
                    raise self._syntax_error(error, start) from None
                self._check_size(held)
                if not self._read(min(3 * held, limit + 1 - held)):
                    if near_end and error.doc[error.pos :].strip():
                        raise self._syntax_error(error, start) from None
                    raise BadInputError("The file ends in the middle of this record.") from None
            except RecursionError, ValueError:
                raise BadInputError("It is nested too deeply, or a number is too long.") from None
        size = end - self._at
        self._check_size(size)
        if not self._text.isascii() and _UNDECODED_BYTE.search(self._text, self._at, end):
            value = BadInputError("It holds bytes that are not UTF-8. Save the file as UTF-8.")
        self._advance(end)
        return value, size

    def _check_size(self, size: int) -> None:
        self._settings.check("max_import_record_bytes", size, "The record's size in bytes")

    def _syntax_error(self, error: json.JSONDecodeError, start: int) -> BadInputError:
        line = self._line + error.doc.count("\n", start, error.pos)
        return BadInputError(f"Not valid JSON: {error.msg.removesuffix(' at')} on line {line}.")

    def _skip_record(self) -> bool:
        """Go to the next line that is indented as this record was, and closes nothing."""
        indent = self._indent or ""
        next_record = re.compile(rf"\n{indent}(?=[^\s\]}}])")
        while not (found := next_record.search(self._text, self._at)):
            self._advance(max(self._at, len(self._text) - len(indent) - 1))
            if not self._read():
                return False
        self._advance(found.end())
        self._indent = indent
        return True

    def _next_character(self, skipped: re.Pattern[str]) -> str:
        while True:
            space = skipped.match(self._text, self._at)
            assert space
            indent = self._indent
            self._advance(space.end())
            _, newline, last_line = space[0].rpartition("\n")
            if (newline or indent is not None) and not last_line.strip(" \t"):
                self._indent = (last_line if newline else f"{indent}{last_line}")[:_LONGEST_INDENT]
            if self._at < len(self._text) or not self._read():
                return self._text[self._at : self._at + 1]

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at, self._indent = to, None

    def _read(self, size: int = 0) -> bool:
        chunk = self._stream.read(max(size, _CHUNK_BYTES))
        self.bytes_read += len(chunk)
        self._text = self._text[self._at :] + self._decoder.decode(chunk, final=not chunk)
        self._at = 0
        return bool(chunk)
