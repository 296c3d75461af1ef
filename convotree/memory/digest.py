"""The built-in summarizer: picks the sentences that cover most of what was talked about.

A digest is of bounded size, and takes messages a batch at a time. So a long session needs no
more memory than a short one, and a stored digest goes on from where it stopped.
"""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from pydantic import BaseModel, Field

from convotree.memory.prose import STOP_WORDS, prose_of, sentences_of
from convotree.memory.terms import terms
from convotree.memory.tokens import estimate_tokens, head_within
from convotree.records import Message, Role
from convotree.store.transcripts import Utterance

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W_]{1,30}")
_PHRASE_WORD_OR_BREAK = re.compile(r"[^\W_]+(?:[-.][^\W_]+)*[+#]*|[^\w ]|_| {2,}")
_READ_CHARACTERS = 20_000
_SENTENCE_TOKENS = 80
_KEPT_SENTENCES = 150
_KEPT_COUNTS = 2000
_TOPICS = 5
_OPENING_BONUS = 2.0
_NON_STATEMENT_WEIGHT = 0.7
_PRONOUN_COST = 0.15
_PRONOUNS = re.compile(r"\b(?:i|me|my|we|us|our|your?)\b", re.IGNORECASE)


class Sentence(NamedTuple):
    position: int
    speaker: str
    text: str
    is_aside: bool
    """From a system prompt, a tool or code: used only when nobody said anything."""


class Digest(BaseModel):
    sentences: list[Sentence] = Field(default_factory=list)
    sentences_read: int = 0
    word_counts: Counter[str] = Field(default_factory=Counter)
    phrase_counts: Counter[str] = Field(default_factory=Counter)

    def read(self, messages: Iterable[Utterance], max_tokens: int) -> None:
        """Take in further messages, keeping enough for a summary of `max_tokens`."""
        for message in messages:
            self._read(message)
        self.word_counts = Counter(dict(self.word_counts.most_common(_KEPT_COUNTS)))
        self.phrase_counts = Counter(dict(self.phrase_counts.most_common(_KEPT_COUNTS)))
        self.sentences = [s for s in self.sentences if not s.is_aside] or self.sentences
        room = max(_KEPT_SENTENCES, max_tokens // 4)
        if len(self.sentences) > room:
            self.sentences = sorted(
                s for s, _ in zip(self._best_first(), range(room), strict=False)
            )

    def summary(self, max_tokens: int) -> str:
        """Sentences in the order spoken, a line for each change of speaker."""
        ranked = list(self._best_first())
        chosen: list[Sentence] = []
        left = max_tokens
        for sentence in ranked:
            if (cost := estimate_tokens(f"{_lines([sentence])}\n")) <= left:
                chosen.append(sentence)
                left -= cost
        if ranked and not chosen:
            return head_within(ranked[0].text, max_tokens)
        return head_within(_lines(sorted(chosen)), max_tokens)

    def topics(self) -> list[str]:
        """Recurring phrases, as they were written. No two share a word."""
        speakers = self._speaker_words()
        spellings: dict[tuple[str, ...], Counter[str]] = {}
        for phrase, count in self.phrase_counts.items():
            if speakers.isdisjoint(words := _stems(phrase)):
                spellings.setdefault(tuple(words), Counter())[phrase] = count

        def weight(stems: tuple[str, ...]) -> float:
            spread = sum(math.log1p(self.word_counts[word]) for word in stems)
            return spread * math.sqrt(spellings[stems].total()) * min(len(stems), 2)

        topics: list[str] = []
        used: set[str] = set()
        for stems in sorted(spellings, key=weight, reverse=True):
            if len(topics) < _TOPICS and used.isdisjoint(stems):
                topics.append(spellings[stems].most_common(1)[0][0])
                used.update(stems)
        return topics

    def _read(self, message: Utterance) -> None:
        text = message.content[:_READ_CHARACTERS]
        said = list(sentences_of(text))
        is_aside = not said or message.role in (Role.SYSTEM, Role.TOOL)
        speaker = speaker_of(message)
        for sentence in said or filter(None, [" ".join(text.split())]):
            if len(sentence) > 4 * _SENTENCE_TOKENS:
                sentence = head_within(sentence, _SENTENCE_TOKENS)
            self.sentences.append(Sentence(self.sentences_read, speaker, sentence, is_aside))
            self.sentences_read += not is_aside
        if not is_aside:
            prose = prose_of(text)
            self.word_counts.update(_stems(prose))
            self.phrase_counts.update(dict.fromkeys(_phrases(prose), 1))

    def _speaker_words(self) -> set[str]:
        return set(_stems(" ".join({sentence.speaker for sentence in self.sentences})))

    def _best_first(self) -> Iterator[Sentence]:
        """Greedy coverage: a word is worth nothing once a better sentence has said it."""
        worth = {word: math.log1p(count) ** 2 for word, count in self.word_counts.items()}
        worth.update(dict.fromkeys(self._speaker_words(), 0))
        unique = list({s.text: s for s in reversed(self.sentences)}.values())
        words = [_stems(s.text) for s in unique]

        # Keeps fragments from winning by being short, more so where there is much to choose from.
        fixed_cost = min(6 + self.sentences_read / 10, 30)
        weights = [_appeal(s) / (len(s.text) / 4 + fixed_cost) for s in unique]

        def rank(index: int) -> tuple[float, int, int]:
            gain = sum(worth.get(word, 0.5) for word in words[index])
            return -gain * weights[index], unique[index].position, index

        queue = sorted(map(rank, range(len(unique))))
        picked = False
        while queue:
            # Worth only falls, so a stale rank is an upper bound.
            *_, index = best = heapq.heappop(queue)
            if (current := rank(index)) > best:
                heapq.heappush(queue, current)
            elif current[0] or not picked:
                picked = True
                yield unique[index]
                worth.update(dict.fromkeys(words[index], 0))


def speaker_of(message: Message | Utterance) -> str:
    return " ".join((message.name or "")[:64].split()) or message.role.title()


def _appeal(sentence: Sentence) -> float:
    """People open with what they came for. Statements, and those not about "I" and "you", say
    most when they are read alone."""
    opening = 1 + _OPENING_BONUS / (1 + sentence.position / 2)
    stating = _NON_STATEMENT_WEIGHT if sentence.text.endswith(("?", "!")) else 1
    return opening * stating / (1 + _PRONOUN_COST * len(_PRONOUNS.findall(sentence.text)))


def _lines(sentences: Sequence[Sentence]) -> str:
    text, speaker = "", None
    for sentence in sentences:
        # Without a full stop between them, two sentences would read as one.
        goes_on = sentence.speaker == speaker and not text[-1].isalnum()
        speaker = sentence.speaker
        text += f" {sentence.text}" if goes_on else f"\n{speaker}: {sentence.text}"
    return text.removeprefix("\n")


def _stems(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_stem, _WORD.findall(text)))))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    """Empty for a word that says nothing of the subject."""
    return "" if word.lower() in STOP_WORDS else " ".join(terms(word.lower()))


def _phrases(prose: str) -> Iterator[str]:
    """Words and pairs of words, with no stop word, number or punctuation among them."""
    previous = ""
    for word in _PHRASE_WORD_OR_BREAK.findall(prose):
        if word[0].isalpha() and len(word) <= 30 and _stem(word):
            if previous:
                yield f"{previous} {word}"
            if len(word) > 2:
                yield word
            previous = word
        else:
            previous = ""
