"""Orders the passages that the keyword and vector indexes found.

A turn seldom stands alone: "Five years already!" answers the question before it. So a turn's
own match is raised by those of the turns around it, and then scaled by what is known of it.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from convotree.memory.question import Question
from convotree.memory.terms import terms
from convotree.store.candidates import Candidate


@dataclass(frozen=True, slots=True)
class Weights:
    """The first five are shares of another turn's match. The rest scale the sum."""

    question_before: float = 0.5
    statement_before: float = 0.15
    two_before: float = 0.3
    reply: float = 0.3
    session: float = 0.35
    named_speaker: float = 0.75
    named_period: float = 3
    tells_when: float = 0.5
    length_exponent: float = 0.2


@dataclass(slots=True)
class Ranked:
    passage: Candidate
    """The message's best passage."""
    score: float
    similarity: float | None


WEIGHTS = Weights()
_BM25_SATURATION = 1.2
_BM25_LENGTH_SHARE = 0.75
_FULL_LENGTH = 100
_EXACT_BAND = 0.1
_TIME_TERMS = frozenset(
    terms(
        "yesterday today tonight tomorrow ago last next recently week weekend month year"
        " monday tuesday wednesday thursday friday saturday sunday"
    )
)


def by_similarity(passages: Sequence[Candidate]) -> list[Ranked]:
    best: dict[str, Ranked] = {}
    for passage in sorted(passages, key=lambda passage: -(passage.similarity or 0)):
        ranked = Ranked(passage, passage.similarity or 0, passage.similarity)
        best.setdefault(passage.message_id, ranked)
    return list(best.values())


def rank(
    question: Question, passages: Sequence[Candidate], weights: Weights = WEIGHTS
) -> tuple[list[Ranked], dict[str, float]]:
    """One entry a message, best first, and how telling each of the query's terms proved.

    Scores above 0.8 are kept for messages that hold the query exactly.
    """
    if not passages:
        return [], {}
    split = [passage.terms.split() for passage in passages]
    keyword, term_weights = _keyword_scores(question, split)
    semantic = _semantic_scores(passages)

    best: dict[str, tuple[int, float, int]] = {}
    similarities: dict[str, float] = {}
    for place, passage in enumerate(passages):
        exactness = _exactness(question, passage.terms) if keyword[place] else 0
        entry = (exactness, (keyword[place] + semantic[place]) / 2, place)
        best[passage.message_id] = max(entry, best.get(passage.message_id, entry))
        if passage.similarity is not None:
            known = similarities.get(passage.message_id, 0)
            similarities[passage.message_id] = max(known, passage.similarity)

    turns = {key: (passages[place], match) for key, (_, match, place) in best.items()}
    in_context = _with_context(turns, weights)
    entries = []
    for key, (exactness, match, place) in best.items():
        passage = passages[place]
        named = _named(question, passage, weights)
        merit = in_context[key] * named * _substance(question, split[place], weights)
        entries.append((exactness, merit, match * named, passage))

    # Context is a guess about the answer. It must not bury the turn that matches best by itself.
    leader = max(entries, key=lambda entry: (entry[0], entry[2]))
    top = max(entry[1] for entry in entries) * 1.05 or 1
    ranked = []
    for entry in entries:
        exactness, merit, _, passage = entry
        share = 1 if entry is leader else merit / top
        inexact = 1 - 2 * _EXACT_BAND
        score = inexact + _EXACT_BAND * (exactness - 1 + share) if exactness else inexact * share
        ranked.append(Ranked(passage, min(score, 1), similarities.get(passage.message_id)))
    ranked.sort(
        key=lambda hit: (hit.score, hit.passage.second, hit.passage.message_id), reverse=True
    )
    return ranked, term_weights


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
    usual_length = sum(map(len, split)) / len(split) or 1
    scores = []
    for held, count in zip(split, counts, strict=True):
        damping = _BM25_SATURATION * (1 + _BM25_LENGTH_SHARE * (len(held) / usual_length - 1))
        scores.append(sum(term_weights[term] * n / (n + damping) for term, n in count.items()))
    top = max(scores) or 1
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
    held = f" {held} "
    if question.phrase and f" {question.phrase} " in held:
        return 2
    has_codes = question.codes and all(f" {code} " in held for code in question.codes)
    return int(bool(has_codes or (question.core and f" {question.core} " in held)))


def _with_context(turns: dict[str, tuple[Candidate, float]], weights: Weights) -> dict[str, float]:
    session_best: dict[str, float] = {}
    reply_best: dict[str | None, float] = {}
    for turn, match in turns.values():
        session_best[turn.conversation_id] = max(match, session_best.get(turn.conversation_id, 0))
        reply_best[turn.parent_id] = max(match, reply_best.get(turn.parent_id, 0))
    scores = {}
    for key, (turn, match) in turns.items():
        score = match + weights.reply * reply_best.get(key, 0)
        score += weights.session * session_best[turn.conversation_id]
        if turn.parent_id in turns:
            parent, lent = turns[turn.parent_id]
            asks = "?" in parent.text or "\uff1f" in parent.text
            score += lent * (weights.question_before if asks else weights.statement_before)
            if parent.parent_id in turns:
                score += weights.two_before * turns[parent.parent_id][1]
        scores[key] = score
    return scores


def _named(question: Question, turn: Candidate, weights: Weights) -> float:
    """How much more a turn counts for having the speaker or the date that was asked for."""
    closeness = question.period.closeness(turn.day) if question.period else 0
    is_speaker = turn.speaker in question.speakers
    return (1 + weights.named_speaker * is_speaker) * (1 + weights.named_period * closeness)


def _substance(question: Question, held: list[str], weights: Weights) -> float:
    """How likely a turn is to hold an answer at all: "Great, thanks!" seldom does."""
    tells_when = question.asks_when and not _TIME_TERMS.isdisjoint(held)
    length = math.pow(1 + min(len(held), _FULL_LENGTH), weights.length_exponent)
    return length * (1 + weights.tells_when * tells_when)
