"""Orders the passages that the keyword and vector indexes found.

A turn seldom stands alone: "Five years already!" answers the question before it. So a turn's
own match is raised by those of the turns around it, and then scaled by what is known of it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from convotree.memory.question import Question
from convotree.memory.terms import terms
from convotree.store.candidates import Candidate

# Shares of another turn's match, which are added to a turn's own.
_QUESTION_BEFORE_SHARE = 0.5
_STATEMENT_BEFORE_SHARE = 0.15
_TWO_BEFORE_SHARE = 0.3
_REPLY_SHARE = 0.3
_SESSION_SHARE = 0.35

# These scale that sum.
_NAMED_SPEAKER_BONUS = 0.75
_NAMED_PERIOD_BONUS = 3
_TELLS_WHEN_BONUS = 0.5
_LENGTH_EXPONENT = 0.2

_BM25_SATURATION = 1.2
_BM25_LENGTH_SHARE = 0.75
_FULL_LENGTH = 100
_BANDS = (0, 0.8, 0.9, 1)
_LEADER_MARGIN = 1.05
_TIME_TERMS = frozenset(
    terms(
        "yesterday today tonight tomorrow ago last next recently week weekend month year"
        " monday tuesday wednesday thursday friday saturday sunday"
    )
)


@dataclass(slots=True)
class Ranked:
    passage: Candidate
    """The message's best passage."""
    score: float
    similarity: float | None


class _Turn(NamedTuple):
    """A message, by its best passage."""

    passage: Candidate
    terms: list[str]
    exactness: int
    match: float


def by_similarity(passages: Sequence[Candidate]) -> list[Ranked]:
    best: dict[str, Ranked] = {}
    for passage in sorted(passages, key=lambda passage: -(passage.similarity or 0)):
        ranked = Ranked(passage, passage.similarity or 0, passage.similarity)
        best.setdefault(passage.message_id, ranked)
    return list(best.values())


def rank(
    question: Question, passages: Sequence[Candidate]
) -> tuple[list[Ranked], dict[str, float]]:
    """One entry a message, best first, and how telling each of the query's terms proved.

    Scores above 0.8 are kept for messages that hold the query exactly.
    """
    split = [passage.terms.split() for passage in passages]
    keyword, term_weights = _keyword_scores(question, split)
    semantic = _semantic_scores(passages)

    turns: dict[str, _Turn] = {}
    has_meaning = any(semantic)
    for passage, held, by_words, by_meaning in zip(passages, split, keyword, semantic, strict=True):
        if not (by_words or has_meaning):
            continue
        exactness = _exactness(question, passage.terms) if by_words else 0
        turn = _Turn(passage, held, exactness, (by_words + by_meaning) / 2)
        rival = turns.setdefault(passage.message_id, turn)
        if (turn.exactness, turn.match) > (rival.exactness, rival.match):
            turns[passage.message_id] = turn

    if not turns:
        return [], {}

    named = {key: _named(question, turn.passage) for key, turn in turns.items()}
    merits = {
        key: match * named[key] * _substance(question, turns[key].terms)
        for key, match in _with_context(turns).items()
    }
    # Context is a guess about the answer. It must not bury the turn that matches best by itself.
    leader = max(turns, key=lambda key: (turns[key].exactness, turns[key].match * named[key]))
    top = merits[leader] = _LEADER_MARGIN * max(merits.values()) or 1
    similarities = {hit.passage.message_id: hit.similarity for hit in by_similarity(passages)}
    ranked = [
        Ranked(turn.passage, _banded(turn.exactness, merits[key] / top), similarities[key])
        for key, turn in turns.items()
    ]
    ranked.sort(key=attrgetter("score", "passage.second", "passage.message_id"), reverse=True)
    return ranked, term_weights


def _banded(exactness: int, share: float) -> float:
    """Places a share of the best merit within the band of scores for its exactness."""
    floor, ceiling = _BANDS[exactness : exactness + 2]
    return floor + (ceiling - floor) * share


def _keyword_scores(
    question: Question, split: Sequence[list[str]]
) -> tuple[list[float], dict[str, float]]:
    """BM25, with the best at 1. Rarity is judged among the candidates, so that other tenants'
    text has no say, and passages that only the vector index found are scored too."""
    counts = [Counter(filter(question.weights.__contains__, held)) for held in split]
    holders = Counter(term for count in counts for term in count)
    term_weights = {
        term: question.weights[term] * math.log(1 + (len(split) - number + 0.5) / (number + 0.5))
        for term, number in holders.items()
    }
    usual_length = sum(map(len, split)) / (len(split) or 1) or 1
    scores = []
    for held, count in zip(split, counts, strict=True):
        damping = _BM25_SATURATION * (1 + _BM25_LENGTH_SHARE * (len(held) / usual_length - 1))
        scores.append(sum(term_weights[term] * n / (n + damping) for term, n in count.items()))
    top = max(scores, default=0) or 1
    return [score / top for score in scores], term_weights


def _semantic_scores(passages: Sequence[Candidate]) -> list[float]:
    """Similarities stretched so that the nearest is 1 and the farthest that was fetched is 0."""
    near = [passage.similarity for passage in passages if passage.similarity]
    if not near:
        return [0.0] * len(passages)
    floor = min(near) - 1e-6
    spread = max(near) - floor
    return [max((passage.similarity or 0) - floor, 0) / spread for passage in passages]


def _exactness(question: Question, held: str) -> int:
    """2 for the whole query, 1 for its core or its codes, and otherwise 0."""
    held = f" {held} "
    if question.phrase and f" {question.phrase} " in held:
        return 2
    has_codes = question.codes and all(f" {code} " in held for code in question.codes)
    return int(bool(has_codes or (question.core and f" {question.core} " in held)))


def _with_context(turns: Mapping[str, _Turn]) -> dict[str, float]:
    session_best: defaultdict[str, float] = defaultdict(float)
    reply_best: defaultdict[str | None, float] = defaultdict(float)
    for passage, _, _, match in turns.values():
        session_best[passage.conversation_id] = max(match, session_best[passage.conversation_id])
        reply_best[passage.parent_id] = max(match, reply_best[passage.parent_id])
    scores = {}
    for key, (passage, _, _, match) in turns.items():
        score = match + _REPLY_SHARE * reply_best[key]
        score += _SESSION_SHARE * session_best[passage.conversation_id]
        if parent := turns.get(passage.parent_id or ""):
            asks = "?" in parent.passage.text or "\uff1f" in parent.passage.text
            score += parent.match * (_QUESTION_BEFORE_SHARE if asks else _STATEMENT_BEFORE_SHARE)
            if grandparent := turns.get(parent.passage.parent_id or ""):
                score += _TWO_BEFORE_SHARE * grandparent.match
        scores[key] = score
    return scores


def _named(question: Question, turn: Candidate) -> float:
    """How much more a turn counts for having the speaker or the date that was asked for."""
    closeness = question.period.closeness(turn.day) if question.period else 0
    is_speaker = turn.speaker in question.speakers
    return (1 + _NAMED_SPEAKER_BONUS * is_speaker) * (1 + _NAMED_PERIOD_BONUS * closeness)


def _substance(question: Question, held: list[str]) -> float:
    """How likely a turn is to hold an answer at all: "Great, thanks!" seldom does."""
    tells_when = question.asks_when and not _TIME_TERMS.isdisjoint(held)
    length = math.pow(1 + min(len(held), _FULL_LENGTH), _LENGTH_EXPONENT)
    return length * (1 + _TELLS_WHEN_BONUS * tells_when)
