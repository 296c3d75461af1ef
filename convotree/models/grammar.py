"""Names and relations, read off spaCy's parse. This is the program of the parser's process.

It takes a JSON list of texts on each line of its input, and answers with a line of findings.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from itertools import groupby

import spacy
from spacy.tokens import Doc, Span, Token

from convotree.models.findings import Claim, Findings, Name

ENTITY_TYPES = {
    "PERSON": "PERSON",
    "ORG": "ORGANIZATION",
    "GPE": "LOCATION",
    "LOC": "LOCATION",
    "FAC": "LOCATION",
    "EVENT": "EVENT",
    "PRODUCT": "OBJECT",
    "WORK_OF_ART": "OBJECT",
    "LAW": "OBJECT",
}
_COMPANY = re.compile(r" (?:Corp|Corporation|Inc|Ltd|LLC|GmbH|PLC|plc)\.?$")
_DOUBTING_WORDS = {"if", "unless", "whether", "never", "not", "n't", "no", "maybe", "perhaps"}
_NICENESS = 5


def findings_of(doc: Doc) -> Findings:
    spans = [
        _without_imperative(span)
        for span in doc.ents
        if span.label_ in ENTITY_TYPES and _is_named(span)
    ]
    found = {span.text: Name(span.text, _type_of(span), _is_guess(span)) for span in spans}
    for span in list(_other_proper_nouns(doc)):
        spans.append(span)
        found.setdefault(span.text, Name(span.text, ""))
    names = {token.i: span.text for span in spans for token in span}
    claims = [
        Claim(names[source.i], kind, names[target.i])
        for span in spans
        if not span.sent.text.rstrip().endswith("?")
        for source, kind, other in _relations(span.root)
        for target in (other, *other.conjuncts)
        if source.i in names and target.i in names
    ]
    return Findings(list(found.values()), claims)


def _without_imperative(span: Span) -> Span:
    """The recognizer takes all of "Call Acme Corp" for the name."""
    is_imperative = len(span) > 1 and span[0].is_sent_start and span[0].tag_ == "VB"
    return Span(span.doc, span.start + 1, span.end, span.label) if is_imperative else span


def _is_named(span: Span) -> bool:
    """The recognizer takes many a capitalised verb or greeting for a name. The tagger does not."""
    return any(token.pos_ in ("PROPN", "NOUN") for token in span)


def _type_of(span: Span) -> str:
    """The recognizer's "place" or "person" for a word in capitals is no more than a guess."""
    is_capitals = len(span.text) > 3 and span.text.isalpha() and span.text.isupper()
    if _COMPANY.search(span.text):
        return "ORGANIZATION"
    return "" if is_capitals and span.label_ != "ORG" else ENTITY_TYPES[span.label_]


def _is_guess(span: Span) -> bool:
    """A word that the recognizer does not know is apt to be called a company or a product."""
    name, head = span.root, span.root.head
    acts = name.dep_ == "nsubj" and head.lemma_ != "be"
    employs = name.dep_ == "pobj" and head.lower_ in ("at", "for")
    return len(span) == 1 and _type_of(span) in ("ORGANIZATION", "OBJECT") and not (acts or employs)


def _other_proper_nouns(doc: Doc) -> Iterator[Span]:
    def is_missed(token: Token) -> bool:
        is_name = token.is_upper or (token.is_title and token.pos_ == "PROPN")
        return is_name and token.ent_type_ not in ENTITY_TYPES

    for missed, group in groupby(doc, key=is_missed):
        if missed:
            tokens = list(group)
            yield doc[tokens[0].i : tokens[-1].i + 1]


def _relations(name: Token) -> Iterator[tuple[Token, str, Token]]:
    """What the sentence says of this name, as (source, type, target)."""
    for noun in _descriptions(name):
        for preposition, target in _prepositional_objects(noun):
            yield name, f"{noun.lemma_}_{preposition}", target
        for owner in _children(noun, "poss"):
            yield name, f"{noun.lemma_}_of", owner
    for verb in filter(_is_asserted, _verbs(name)):
        action = "located" if verb.lemma_ == "be" else _action(verb)
        for target in _children(verb, "dobj"):
            yield name, action, target
        for preposition, target in _prepositional_objects(verb):
            if verb.lemma_ != "be" or preposition == "in":
                yield name, f"{action}_{preposition}", target
        for agent in _children(verb, "agent"):
            for actor in _children(agent, "pobj"):
                yield from ((each, action, name) for each in (actor, *actor.conjuncts))


def _verbs(name: Token) -> list[Token]:
    """The verbs that have this name as their subject, spelled out or understood."""
    verbs = [
        subject.head
        for subject in (name, *name.conjuncts)
        if subject.dep_ in ("nsubj", "nsubjpass")
    ]
    verbs += [
        clause
        for clause in _children(name, "relcl", "acl")
        if all(s.tag_ in ("WP", "WDT") for s in _children(clause, "nsubj", "nsubjpass"))
    ]
    for verb in verbs:
        verbs += [v for v in _children(verb, "conj") if not _children(v, "nsubj", "nsubjpass")]
    return verbs


def _descriptions(name: Token) -> list[Token]:
    """`CEO` in "Ada is the CEO of X", "Ada, the CEO of X" and "X's CEO, Ada"."""
    nouns = _children(name, "appos") + ([name.head] if name.dep_ == "appos" else [])
    for verb in filter(_is_asserted, _verbs(name)):
        nouns += _children(verb, "attr")
    return [n for n in nouns if n.pos_ in ("NOUN", "PROPN") and n.is_alpha and not n.ent_type_]


def _action(verb: Token) -> str:
    """`works` for every form of the present; the past as it was written."""
    if verb.tag_ in ("VBD", "VBN", "VBZ"):
        return verb.text
    lemma = verb.lemma_.lower()
    if lemma.endswith("y") and lemma[-2:-1] not in "aeou":
        return f"{lemma[:-1]}ies"
    return lemma + ("es" if lemma.endswith(("s", "sh", "ch", "x", "z", "o")) else "s")


def _is_asserted(verb: Token) -> bool:
    helpers = _children(verb, "aux", "neg", "mark", "advmod")
    if any(t.tag_ == "MD" or t.dep_ == "neg" or t.lower_ in _DOUBTING_WORDS for t in helpers):
        return False
    # "does not live in Paris or work at X": the bare verb shares the other's auxiliary.
    return not (verb.dep_ == "conj" and verb.tag_ == "VB") or _is_asserted(verb.head)


def _prepositional_objects(head: Token) -> Iterator[tuple[str, Token]]:
    for preposition in _children(head, "prep"):
        for target in _children(preposition, "pobj"):
            yield preposition.lower_, target


def _children(token: Token, *relations: str) -> list[Token]:
    return [child for child in token.children if child.dep_ in relations]


def main(model: str) -> None:
    if sys.platform != "win32":
        os.nice(_NICENESS)
    nlp = spacy.load(model)
    print(flush=True)
    for line in sys.stdin:
        # Without a zone, spaCy keeps every word that it has ever seen.
        with nlp.memory_zone():
            answer = json.dumps([findings_of(doc) for doc in nlp.pipe(json.loads(line))])
        print(answer, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
