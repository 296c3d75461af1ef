"""The search terms of a text. Passages and queries go through the same function.

Neo4j's own analyzers each lose something that people search for: stop words, a name inside a
path, `C++`, or names in scripts that are written without spaces.
"""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer  # type: ignore[import-not-found]

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, whose particles are joined to the word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
# `\w` leaves out the vowel signs of Indic scripts.
_WORD = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])++"
_PICTOGRAPHS = "\u2600-\u27bf\U0001f300-\U0001f3fa\U0001f400-\U0001faff"
_TOKEN = re.compile(
    rf"[{_UNSPACED}]+|[{_PICTOGRAPHS}]|{_WORD}(?:(?:[-./\\:@']|_+|::){_WORD})*(?:\+\+|#(?!\w))?"
)
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_WORDS = re.compile(_WORD).findall
_CAMEL_CASE_PARTS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})").split
# Accents, Hebrew points and Arabic vowel marks, which writers leave out as often as not.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\u00ad]")
_MAX_TERM_LENGTH = 100

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def terms(text: str) -> list[str]:
    """In order, with repeats: folded and stemmed words, and compounds both whole and split."""
    return [
        term
        for token in _TOKEN.findall(_without_accents(text))
        for term in (_cached_terms if len(token) < _MAX_TERM_LENGTH else _token_terms)(token)
    ]


def folded(text: str) -> str:
    """The text without differences of case, accent, width or spacing."""
    return " ".join(_without_accents(text).casefold().split())


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).replace("\u2019", "'")


def _token_terms(token: str) -> tuple[str, ...]:
    if _IS_UNSPACED(token):
        # Characters and pairs alternate, so that part of a run gives a stretch of its terms.
        return tuple(token[n // 2 : (n + 1) // 2 + 1] for n in range(2 * len(token) - 1))
    token = token.removesuffix("'s")
    parts = []
    for word in _WORDS(token):
        humps = _CAMEL_CASE_PARTS(word)
        parts += [word, *humps] if len(humps) > 1 else humps
    whole = [] if token in parts else [token.casefold()]
    with _stemmer_lock:
        stems = _stemmer.stemWords([part.casefold() for part in parts])
    return tuple(term[:_MAX_TERM_LENGTH] for term in whole + stems)


_cached_terms = lru_cache(maxsize=50_000)(_token_terms)

STOP_TERMS = frozenset(
    terms(
        """
        a about after again all also am an and any are as at be because been before being between
        both but by can can't could did didn't do does doesn't doing don't during each for from had
        has have having he her here hers him his how i i'd i'll i'm i've if in into is isn't it its
        just me might more most my no nor not of off on once only or other our out over own she
        should so some such than that the their them then there these they they're this those
        through to too under until up us very was wasn't we we'll we're we've were what when where
        which while who whom whose why will with would you you'll you're you've your
        """
    )
)
"""English words that say little about a topic. They are indexed all the same."""
