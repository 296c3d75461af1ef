"""What a query asks for: its topic, and the speakers, date and exact text that it names."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from convotree.memory.periods import Period, split_period
from convotree.memory.terms import STOP_TERMS, folded, terms

_MAX_TERMS = 5000
_MAX_PHRASE_TERMS = 48
_MAX_NAMING_WORDS = 40
_MAX_WORDS_IN_NAME = 3
_MINOR_WEIGHT = 0.1
_WORD = re.compile(r"\w+(?:['\u2019]s\b)?")
_ASKS_WHEN = re.compile(r"\s*(when|how long|what (day|date|time|month|year))\b", re.IGNORECASE)
# Letters with digits, a long number, or parts joined as in a path or an identifier.
_CODE = re.compile(r"[a-z].*\d|\d.*[a-z].*[a-z].*[a-z]|\d{5}|\w\w[_/\\.:@]+\w\w")


@dataclass(frozen=True, slots=True)
class Question:
    meaning: str
    """The text to embed."""
    weights: dict[str, float]
    """The terms to look for. Those of a speaker's name or a date count for little."""
    phrase: str
    """All terms in order, when there are few enough for the query to be a quotation."""
    core: str
    """The phrase without the stop words around it: `zbigniew` of "who is Zbigniew?"."""
    codes: frozenset[str]
    speakers: frozenset[str]
    period: Period | None
    asks_when: bool


def speaker_key(name: str) -> str:
    return " ".join(word.removesuffix("'s") for word in _WORD.findall(folded(name)))


def possible_speakers(query: str) -> list[str]:
    """The `speaker_key` of every run of words in the query that could be a name."""
    words = speaker_key(query).split()[:_MAX_NAMING_WORDS]
    capitalized = {speaker_key(word) for word in _WORD.findall(query)[1:] if word.istitle()}
    return list(
        {
            " ".join(words[start : start + length]): None
            for start, word in enumerate(words)
            if word in capitalized or word not in STOP_TERMS
            for length in range(1, _MAX_WORDS_IN_NAME + 1)
        }
    )


def understand(query: str, speakers: Collection[str]) -> Question:
    """`speakers` are those of `possible_speakers` who do speak in the searched messages."""
    period, topic = split_period(query)
    for speaker in sorted(speakers, key=len, reverse=True):
        # People say "I" of themselves, so their name would only match what others say to them.
        name = r"\W+".join(map(re.escape, speaker.split()))
        topic = re.sub(
            rf"\b{name}\b(['\u2019]s\b)?",
            lambda found: "my" if found[1] else "I",
            topic,
            flags=re.IGNORECASE,
        )
    in_order = terms(query)
    telling = [place for place, term in enumerate(in_order) if term not in STOP_TERMS]
    topical = set(terms(topic)) - STOP_TERMS
    wanted = dict.fromkeys([in_order[place] for place in telling] or in_order)
    # Of a very long query the longest terms stay, since they are mostly the rarest.
    kept = sorted(wanted, key=len, reverse=True)[:_MAX_TERMS]
    quoted = in_order if len(in_order) <= _MAX_PHRASE_TERMS else []
    return Question(
        meaning=topic if topical else query,
        weights={term: 1 if term in topical or not topical else _MINOR_WEIGHT for term in kept},
        phrase=_phrase(quoted),
        core=_phrase(quoted[telling[0] : telling[-1] + 1] if telling else quoted),
        codes=frozenset(term for term in kept if term in topical and _CODE.search(term)),
        speakers=frozenset(speakers),
        period=period,
        asks_when=bool(_ASKS_WHEN.match(query)),
    )


def _phrase(in_order: list[str]) -> str:
    # `main.py` is in `src/main.py`, where its parts follow a different whole.
    is_compound = len(in_order) > 2 and re.search(r"\w[\W_]+\w", in_order[0])
    return " ".join(in_order[1:] if is_compound else in_order)
