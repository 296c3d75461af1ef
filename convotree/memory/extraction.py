"""Runs an extractor over messages, and keeps only what each message bears out."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from convotree.memory import names
from convotree.memory.prose import prose_of
from convotree.models.findings import Claim, Extractor, Findings, Name

# spaCy needs about 8 MB for each 1,000 characters that it reads at once.
_PIECE_CHARACTERS = 4000
_CALL_CHARACTERS = 8000
_PIECE = re.compile(
    rf"(?s)\S(?:.{{0,{_PIECE_CHARACTERS}}}\Z|.{{{_PIECE_CHARACTERS // 2},{_PIECE_CHARACTERS}}}"
    rf"(?:\n|\. )|.{{1,{_PIECE_CHARACTERS}}}\s|.{{{_PIECE_CHARACTERS}}})"
)
_BLANK_LINES = re.compile(r"\n{3,}")
_LETTER = re.compile(r"[^\W\d_]")
# Scripts from U+0E00 on join their words without spaces.
_INSIDE_WORD = re.compile(r"(?<=[^\W\u0e00-\U0010ffff])[^\W\u0e00-\U0010ffff]")


@dataclass(frozen=True, slots=True)
class Mention:
    name: str
    type: str
    start: int
    end: int
    is_guess: bool = field(compare=False)


@dataclass(slots=True)
class Extracted:
    """What one message names and states. Each end of a claim is the name of a mention."""

    mentions: list[Mention] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)


async def extract(extractor: Extractor, texts: Sequence[str]) -> list[Extracted]:
    proses = [prose_of(text) for text in texts]
    found = [Findings([], []) for _ in texts]
    for call in _calls(proses):
        answers = await extractor.find([piece for _, piece in call])
        for (index, _), answer in zip(call, answers, strict=True):
            found[index].names.extend(answer.names)
            found[index].claims.extend(answer.claims)
    return await asyncio.to_thread(list, map(_borne_out, proses, found, strict=True))


def _calls(proses: Sequence[str]) -> Iterator[list[tuple[int, str]]]:
    """Pieces of text with the index of their message, as many together as one call takes."""
    call: list[tuple[int, str]] = []
    size = 0
    for index, prose in enumerate(proses):
        # spaCy misses most names that are set in Markdown's bold or italics.
        plain = _BLANK_LINES.sub("\n\n", prose.replace("*", ""))
        for piece in filter(_LETTER.search, _PIECE.findall(plain)):
            if size + len(piece) > _CALL_CHARACTERS:
                yield call
                call, size = [], 0
            call.append((index, piece))
            size += len(piece)
    if call:
        yield call


def _borne_out(prose: str, findings: Findings) -> Extracted:
    mentions: dict[Name, Mention] = {}
    for name in dict.fromkeys(findings.names):
        kind, place = names.entity_type(name.type), _find(names.trimmed(name.text), prose)
        if kind is not None and place and names.is_name(place[0], kind):
            mentions[name] = Mention(place[0], kind, *place.span(), name.is_guess)
    spellings = {name.text: mention.name for name, mention in mentions.items()}
    claims = [
        Claim(spellings[source], label, spellings[target])
        for source, kind, target in findings.claims
        if source in spellings and target in spellings and (label := names.label_of(kind))
    ]
    return Extracted(list(dict.fromkeys(mentions.values())), list(dict.fromkeys(claims)))


def _find(name: str, prose: str) -> re.Match[str] | None:
    """The name as whole words, in its own letter case if it is there so."""
    for flags in (re.NOFLAG, re.IGNORECASE) if name else ():
        for place in re.finditer(re.escape(name), prose, flags):
            if not any(_INSIDE_WORD.match(prose, edge) for edge in place.span()):
                return place
    return None
