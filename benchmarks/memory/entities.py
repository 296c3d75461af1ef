"""Entity extraction with spaCy, against the same pipeline on its own."""

import asyncio
from pathlib import Path

import spacy

from benchmarks.serving import add
from benchmarks.speed.graphql_side import GraphQLSide
from convotree.models.grammar import ENTITY_TYPES
from convotree.models.parser import fetch_default_pipeline
from convotree.settings.database import DatabaseSettings

Found = set[tuple[int, str, str]]
"""The number of a text, a name as it is spelled there, and its type."""

TYPES = {
    "person": "PERSON",
    "location": "LOCATION",
    "corporation": "ORGANIZATION",
    "group": "ORGANIZATION",
}
EXTRACT = 'mutation { extractEntities(sessionId: "s", waitSeconds: 0) { id } }'
ENTITIES = "query($id: ID!) { message(id: $id) { entities { name aliases type } } }"


def read(data: Path, size: int | None) -> tuple[list[str], Found]:
    blocks = [block for block in data.read_text().split("\n\n") if block.strip()][:size]
    texts, labelled = [], set()
    for number, block in enumerate(blocks):
        tokens = [line.split("\t") for line in block.split("\n") if line.strip()]
        texts.append(" ".join(word for word, _ in tokens))
        spans: list[tuple[list[str], str]] = []
        for word, tag in tokens:
            if tag.startswith("B-"):
                spans.append(([word], tag[2:]))
            elif tag.startswith("I-"):
                spans[-1][0].append(word)
        labelled |= {(number, " ".join(words), TYPES.get(kind, "")) for words, kind in spans}
    return texts, labelled


async def through_the_api(server: GraphQLSide, texts: list[str]) -> Found:
    ids = await add(server, "s", [{"role": "USER", "content": text} for text in texts])
    job = (await server.ask(EXTRACT))["extractEntities"]
    state = "query($id: ID!) { job(id: $id) { state } }"
    while (await server.ask(state, **job))["job"]["state"] in ("QUEUED", "RUNNING"):  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    found = set()
    for number, (message_id, text) in enumerate(zip(ids, texts, strict=True)):
        for entity in (await server.ask(ENTITIES, id=message_id))["message"]["entities"]:
            spelling = next(name for name in (entity["name"], *entity["aliases"]) if name in text)
            found.add((number, spelling, entity["type"]))
    return found


def score(label: str, found: Found, labelled: Found) -> float:
    found, labelled = ({x for x in each if x[2] in TYPES.values()} for each in (found, labelled))
    right = len(found & labelled)
    precision, recall = right / len(found), right / len(labelled)
    result = 2 * right / (len(found) + len(labelled))
    print(f"{label:12} precision {precision:.3f}  recall {recall:.3f}  F1 {result:.3f}")
    return result


async def f1(server: GraphQLSide, data: Path, size: int | None) -> bool:
    """F1 for people, places and organizations: name and type must both be right."""
    texts, labelled = read(data, size)
    ours = await through_the_api(server, texts)
    pipeline = spacy.load(await fetch_default_pipeline(DatabaseSettings().cache_dir))
    alone = {
        (number, span.text, ENTITY_TYPES.get(span.label_, ""))
        for number, doc in enumerate(pipeline.pipe(texts))
        for span in doc.ents
    }
    return score("convotree", ours, labelled) >= score("spaCy alone", alone, labelled)
