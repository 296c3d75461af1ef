"""Decides which entity each mention is. In doubt it makes a new one: a wrong merge is worse."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from uuid import uuid4

from convotree.memory.extraction import Extracted, Mention
from convotree.memory.names import ORGANIZATION, PERSON, match_key, name_words
from convotree.store.attributions import Attribution, Candidate, Link
from convotree.store.marks import Claimed

_UNTYPED_MAY_BE = (ORGANIZATION, PERSON, "LOCATION")


def guesses(found: Mapping[str, Extracted]) -> list[tuple[str, str]]:
    """The message id and the name of each mention whose type is a guess."""
    return [(id_, m.name) for id_, each in found.items() for m in each.mentions if m.is_guess]


def with_agreed_types(
    batch: Sequence[Claimed], found: Mapping[str, Extracted], nearby: Mapping[tuple[str, str], str]
) -> dict[str, Extracted]:
    """A name seldom means two things in one conversation, so a guess gives way to its other uses.

    `nearby` has the stored types for the `guesses`.
    """
    uses = [(message.conversation_id, m) for message in batch for m in found[message.id].mentions]
    in_batch: dict[tuple[str, str], str] = {}
    for conversation_id, mention in sorted(uses, key=lambda use: use[1].is_guess):
        if mention.type:
            in_batch.setdefault((conversation_id, mention.name), mention.type)

    def agreed(message: Claimed, mention: Mention) -> Mention:
        if not mention.is_guess:
            return mention
        stored = nearby.get((message.id, mention.name))
        return replace(mention, type=stored or in_batch[message.conversation_id, mention.name])

    return {
        message.id: Extracted(
            [agreed(message, mention) for mention in found[message.id].mentions],
            found[message.id].claims,
        )
        for message in batch
    }


def candidate_keys(attributions: Sequence[Attribution], found: Sequence[Extracted]) -> set[str]:
    return {
        key
        for attribution, extracted in zip(attributions, found, strict=True)
        for mention in extracted.mentions
        for key in _keys(attribution.owner, mention)
    }


def resolve(
    attributions: Sequence[Attribution], found: Sequence[Extracted], stored: Iterable[Candidate]
) -> list[Candidate]:
    """Fill in each attribution's links and statements. Returns the entities that they use."""
    known: defaultdict[str, list[Candidate]] = defaultdict(list)
    for entity in stored:
        known[entity.key].append(entity)
    used: dict[str, Candidate] = {}
    # Untyped names come last, when all that they might refer to is known.
    for is_typed in (True, False):
        for attribution, extracted in zip(attributions, found, strict=True):
            mentions = [mention for mention in extracted.mentions if bool(mention.type) is is_typed]
            for mention in sorted(mentions, key=_is_first_name):
                if chosen := _entity_of(mention, mentions, attribution, known):
                    _link(attribution, mention, chosen)
                    used[chosen.id] = chosen
    for attribution, extracted in zip(attributions, found, strict=True):
        ids = {name: id_ for id_, link in attribution.links.items() for name in link.spellings}
        ends = (
            (ids.get(source), kind, ids.get(target)) for source, kind, target in extracted.claims
        )
        attribution.statements = sorted({(a, kind, b) for a, kind, b in ends if a and b and a != b})
    return list(used.values())


def _entity_of(
    mention: Mention,
    beside: Sequence[Mention],
    attribution: Attribution,
    known: defaultdict[str, list[Candidate]],
) -> Candidate | None:
    keys = list(_keys(attribution.owner, mention))
    entities = [entity for key in keys for entity in known[key]]
    # What has been learned since must not move a mention: a second run changes nothing.
    for entity in entities:
        if mention.name in (attribution.earlier.get(entity.id) or ()):
            return entity
    if not mention.type:
        matches = [] if attribution.is_repeat else [e for e in entities if _may_be(mention.name, e)]
        return matches[0] if len(matches) == 1 else None
    match = _person(mention, beside, attribution, entities) if mention.type == PERSON else entities
    if match:
        return match[0]
    entity = Candidate(str(uuid4()), keys[0], attribution.owner, mention.type, [], is_new=True)
    known[entity.key].append(entity)
    return entity


def _person(
    mention: Mention,
    beside: Sequence[Mention],
    attribution: Attribution,
    namesakes: Sequence[Candidate],
) -> list[Candidate]:
    """Whom the mention may be taken for, among those who have its first name."""
    with_full_name = [person for person in namesakes if _full_names(person.spellings)]
    without = [person for person in namesakes if not _full_names(person.spellings)]
    if _is_first_name(mention):
        named_here = [person for person in with_full_name if person.id in attribution.links]
        choices = named_here or with_full_name
        return choices if len(choices) == 1 else without
    if with_full_name:
        return [person for person in with_full_name if _may_be(mention.name, person)]
    first_name = name_words(mention.name, PERSON)[0]
    here = _full_names(other.name for other in beside if other.type == PERSON)
    return without if sum(words[0] == first_name for words in here) == 1 else []


def _may_be(name: str, entity: Candidate) -> bool:
    """Whether an entity that has the name's key can go by that name."""
    words = name_words(name, PERSON)
    return entity.type != PERSON or len(words) < 2 or words in _full_names(entity.spellings)


def _link(attribution: Attribution, mention: Mention, entity: Candidate) -> None:
    link = attribution.links.setdefault(entity.id, Link([], mention.start, mention.end))
    link.spellings = sorted({*link.spellings, mention.name})
    entity.spellings = sorted({*entity.spellings, mention.name}, key=_fullest_first)


def _fullest_first(name: str) -> tuple[int, bool, str]:
    return -len(name), name.isupper() or name.islower(), name


def _keys(owner: str, mention: Mention) -> Iterator[str]:
    for kind in [mention.type] if mention.type else _UNTYPED_MAY_BE:
        yield match_key(owner, mention.name, kind)


def _is_first_name(mention: Mention) -> bool:
    return len(name_words(mention.name, PERSON)) < 2


def _full_names(spellings: Iterable[str]) -> set[tuple[str, ...]]:
    return {words for name in spellings if len(words := name_words(name, PERSON)) > 1}
