"""What counts as a name, and when two spellings are the same one."""

import hashlib
import json
import re

from convotree.memory.prose import STOP_WORDS
from convotree.memory.terms import folded

PERSON = "PERSON"
ORGANIZATION = "ORGANIZATION"

_MAX_LENGTH = 100
_TYPE_SYNONYMS = {
    **dict.fromkeys(("ORG", "ORGANISATION", "COMPANY"), ORGANIZATION),
    **dict.fromkeys(("GPE", "LOC", "PLACE"), "LOCATION"),
    "PER": PERSON,
}
_NOT_TYPES = re.compile(
    "DATE|TIME|DATETIME|DURATION|NUMBER|CARDINAL|ORDINAL|QUANTITY|MONEY|PERCENT|PRONOUN|CODE"
)
_BEFORE_NAME = re.compile(
    r"^\W*(?:the|hey|hi|hello|dear|thanks|wow|congrats|yep|yeah|aww|oh)[ ,!]+"
    r"|^(?:[^\w.]|\.(?!\w))+",
    re.IGNORECASE,
)
_AFTER_NAME = re.compile(r" \([^)]*$|\s?['\u2019]s\W*$|(?!(?<=\.\w)\.$|(?<=\w)\)$)[^\w+#]+$")
_CODE = re.compile(r"""[\x00-\x1f_=<>{}\[\]|\\@$*;]|\w\(|::|^/|\w/\w+[/.]|\b[a-z]{3,}[A-Z][a-z]""")
_FILE_NAME = re.compile(r"\.(?:py|ts|json|ya?ml|toml|txt|md|csv|sh|log)$")
_SERIAL_NUMBER = re.compile(r"(?=.*\d)[A-Z\d]{6,}")
_NUMBER_OR_TIME = re.compile(
    r"""\d+(?:st|nd|rd|th|s|k|am|pm|t\d+|z)?|q[1-4]|am|pm|utc|today|tomorrow|yesterday|tonight
    |(?:mon|tues|wednes|thurs|fri|satur|sun)days?|mon|tue|thu|fri|morning|afternoon|evening|night
    |jan|january|feb|february|mar|march|apr|april|may|june?|july?|aug|august|sept?|september
    |oct|october|nov|november|dec|december|(?:day|week|weekend|month|year|hour|minute)s?
    |one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:twen|thir|for|fif)ty
    |hundred|thousand|million|billion|percent|dollars?|first|second|third""",
    re.VERBOSE,
)
_ALSO_NAMES = {
    PERSON: {"April", "May", "June", "August", "Jan", "Will", "Don"},
    ORGANIZATION: {"WHO", "US"},
    "LOCATION": {"US"},
}
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof", "professor"})
_LEGAL_FORMS = frozenset(
    "ag and co company corp corporation gmbh inc incorporated limited llc llp ltd plc sa".split()  # noqa: SIM905
)
_KEY_WORD = re.compile(r"[^\s,&/()-]+")


def label_of(text: str) -> str:
    """A type of entity or relation, as one upper-case word."""
    return "_".join(re.findall(r"[A-Z0-9]+", text.upper()))[:40]


def entity_type(text: str) -> str | None:
    """None for a kind of thing that is no entity."""
    label = label_of(text)
    return None if _NOT_TYPES.fullmatch(label) else _TYPE_SYNONYMS.get(label, label)


def trimmed(name: str) -> str:
    """Without the greeting, article, quotes or possessive that an extractor took along."""
    return _AFTER_NAME.sub("", _BEFORE_NAME.sub("", name)) if len(name) <= _MAX_LENGTH else ""


def is_name(name: str, kind: str) -> bool:
    """False for numbers, dates, pronouns and code."""
    if name in _ALSO_NAMES.get(kind, ()):
        return True
    if len(name) < 2 or _CODE.search(name) or _FILE_NAME.search(name):
        return False
    if _SERIAL_NUMBER.fullmatch(name) or (kind == PERSON and re.search(r"[\d+#]", name)):
        return False
    words = re.findall(r"[\w&]+", name.lower())
    return not all(word in STOP_WORDS or _NUMBER_OR_TIME.fullmatch(word) for word in words)


def name_words(name: str, kind: str) -> tuple[str, ...]:
    """Equal for two spellings of one name: no case, accents, title or legal form."""
    words = _KEY_WORD.findall(folded(name).replace(".", "").replace("&", " and "))
    if words[1:] and words[0] == "the":
        del words[0]
    # "Mr Lee" and "Mrs Lee" are told apart by nothing but the title.
    if kind == PERSON and words[2:] and words[0] in _TITLES:
        del words[0]
    while kind == ORGANIZATION and words[1:] and words[-1] in _LEGAL_FORMS:
        del words[-1]
    return tuple(words)


def match_key(owner: str, name: str, kind: str) -> str:
    """Shared by all names that might be one entity, so that an index can find the candidates."""
    words = name_words(name, kind)
    if kind == PERSON and _TITLES.isdisjoint(words[:1]):
        words = words[:1]
    return hashlib.blake2b(json.dumps([owner, kind, words]).encode(), digest_size=16).hexdigest()
