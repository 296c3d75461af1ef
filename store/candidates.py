"""Finds the passages that a search ranks. Every filter applies before any limit does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from convotree.records import Timestamp
from convotree.store import spaces
from convotree.store.passages import KEYWORD_HITS
from convotree.store.scope import Store
from convotree.store.selection import MESSAGE_FILTERS, SESSION_FILTERS, Selection
from convotree.store.spaces import Space, Vector

_CLAUSES = 600
"""Lucene takes 1,024 in a query, and the filters need some."""
_WIDER = 20
_METADATA_PAGE = 1000
_FIRST_WINDOW = 5 * _METADATA_PAGE
_UNLIMITED = 2**31 - 1
_EPOCH = date(1970, 1, 1)


# The indexes can be behind a change, so each hit is checked against its message and session.
_IN_SCOPE = f"""MATCH (p)<-[:HAS_PASSAGE]-(m) WITH p, score, m
    MATCH (m)<-[:HAS_MESSAGE]-(c:Conversation) WHERE {SESSION_FILTERS} AND {MESSAGE_FILTERS}"""
_ROW = """[
    m.id, c.id, p.start, p.text, score,
    CASE WHEN $for_ranking THEN [p.terms, m.parent_id, p.speaker, p.at] END,
    CASE WHEN $with_metadata THEN m.metadata END
]"""
_NEIGHBOURS = """COLLECT {
    UNWIND hits[..5] AS best WITH best[0] AS passage
    MATCH (passage)<-[:HAS_PASSAGE]-()-[:NEXT_MESSAGE]-(beside) WITH DISTINCT beside LIMIT 20
    CALL (beside) {
        MATCH (beside)-[:HAS_PASSAGE]->(first) RETURN first ORDER BY first.start LIMIT 1
    }
    RETURN [first, null]
}"""


@dataclass(slots=True)
class Candidate:
    message_id: str
    conversation_id: str
    start: int
    text: str
    similarity: float | None
    terms: str = ""
    parent_id: str | None = None
    speaker: str | None = None
    second: int = 0

    @property
    def day(self) -> date:
        return _EPOCH + timedelta(seconds=self.second)


class Demand(NamedTuple):
    passages: int
    """How many to ask an index for."""
    messages: int
    """With fewer than these left after the filters, the search goes on."""
    for_ranking: bool
    with_neighbours: bool = False
    """Add the turns beside the best hits: an answer may share nothing with its question."""
    among_tenants: bool = True
    """False spares the indexes a filter that would pass all, and cost most of a large search."""


class _Source(NamedTuple):
    """Cypher that yields passages `p` with their `score`."""

    cypher: str
    parameters: Mapping[str, object]
    is_similarity: bool
    language: str = ""


def keyword_queries(weights: Mapping[str, float], phrase: str, tags: Sequence[str]) -> list[str]:
    """A passage must have one of the weighted terms, or one of the tags."""
    clauses = [f"terms:{_quoted(term)}^{weight:g}" for term, weight in weights.items()]
    clauses += [f"terms:{_quoted(phrase)}^2"] if " " in phrase else []
    clauses += [f"tags:{tag}^0.5" for tag in tags]
    return [
        f"+({' '.join(clauses[start : start + _CLAUSES])})"
        for start in range(0, len(clauses), _CLAUSES)
    ]


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


async def matching(
    store: Store, selection: Selection, query: str, demand: Demand
) -> list[Candidate]:
    """The best passages for one of the `keyword_queries`."""

    def source(options: dict[str, int]) -> _Source:
        within = selection.lucene(store.tenant, demand.among_tenants)
        parameters = {"lucene": f"{within} {query}", "options": options}
        return _Source(f"{KEYWORD_HITS} YIELD node AS p, score", parameters, False)

    found, is_enough = await _first_try(
        store, selection, source({"limit": demand.passages}), demand
    )
    return found if is_enough else await _best_by_message(store, selection, source({}), demand)


async def nearest(
    store: Store,
    selection: Selection,
    space: Space,
    vector: Vector,
    floor: float,
    demand: Demand,
) -> list[Candidate]:
    """The passages most like a vector: from the index, or else by scoring the whole selection."""
    given = {"vector": spaces.packed(store.database, vector), "floor": floor}
    is_narrow = selection.user_id or selection.session_id
    if spaces.filters_in_index(store.database) or not is_narrow:
        source = _vector_hits(store, selection, space, demand, {**given, "k": demand.passages})
        found, is_enough = await _first_try(store, selection, source, demand)
        if not is_enough and not selection.metadata:
            source = _vector_hits(
                store, selection, space, demand, {**given, "k": demand.passages * _WIDER}
            )
            found = await _best_by_message(store, selection, source, demand)
            is_enough = len(found) >= demand.messages
        if is_enough:
            return found
    every = f"""{KEYWORD_HITS} YIELD node AS p
        WITH p, vector.similarity.cosine(p.{space.vector_property}, $vector) AS score
        WHERE score >= $floor"""
    parameters = {**given, "lucene": selection.lucene(store.tenant), "options": {}}
    return await _best_by_message(store, selection, _Source(every, parameters, True), demand)


def _vector_hits(
    store: Store, selection: Selection, space: Space, demand: Demand, given: dict[str, object]
) -> _Source:
    above_floor = "WITH p, score WHERE score >= $floor"
    if not spaces.filters_in_index(store.database):
        hits = (
            f"CALL db.index.vector.queryNodes('{space.index}', $k, $vector) YIELD node AS p, score"
        )
        return _Source(f"{hits} {above_floor}", given, True)
    filters = {
        "p.tenant = $tenant": demand.among_tenants,
        "p.owner = $owner": selection.user_id,
        "p.session_id = $session_id": selection.session_id,
        "p.role IN $roles": selection.roles,
        "p.at >= $from_second": selection.earliest,
        "p.at <= $to_second": selection.latest,
    }
    condition = " AND ".join(clause for clause, applies in filters.items() if applies)
    hits = f"""MATCH (p:Passage) SEARCH p IN (
        VECTOR INDEX {space.index} FOR $vector {condition and f"WHERE {condition}"} LIMIT $k
    ) SCORE AS score"""
    seconds = {"from_second": _second(selection.earliest), "to_second": _second(selection.latest)}
    return _Source(f"{hits} {above_floor}", given | seconds, True, "CYPHER 25 ")


def _second(moment: Timestamp | None) -> int | None:
    return int(datetime.fromisoformat(moment[:19] + "Z").timestamp()) if moment else None


async def _read(
    store: Store,
    selection: Selection,
    source: _Source,
    rest: str,
    demand: Demand,
    **parameters: object,
) -> Any:
    [row] = await store.read(
        f"{source.language}{source.cypher} {rest}",
        **selection.parameters(),
        **source.parameters,
        for_ranking=demand.for_ranking,
        **parameters,
    )
    return row


def _candidate(source: _Source, row: Sequence[Any]) -> Candidate:
    message_id, conversation_id, start, text, score, details, _ = row
    similarity = min(score, 1.0) if source.is_similarity and score is not None else None
    return Candidate(message_id, conversation_id, start, text, similarity, *details or ())


async def _first_try(
    store: Store, selection: Selection, source: _Source, demand: Demand
) -> tuple[list[Candidate], bool]:
    """One round trip. Also says whether it found enough, or all that there is."""
    # Hits that need no ranking come in their final order, so only the first few are read.
    is_final = not (demand.for_ranking or selection.metadata)
    limit = 2 * demand.messages if is_final else _UNLIMITED
    count, rows = await _read(
        store,
        selection,
        source,
        f"""WITH collect([p, score]) AS hits
        RETURN size(hits), COLLECT {{
            UNWIND {f"{_NEIGHBOURS} + hits" if demand.with_neighbours else "hits"} AS hit
            WITH hit[0] AS p, hit[1] AS score {_IN_SCOPE}
            RETURN {_ROW} LIMIT $limit
        }}""",
        demand,
        limit=limit,
    )
    rows = [row for row in rows if selection.passes(row[-1])]
    messages = {message_id for message_id, _, _, _, score, *_ in rows if score is not None}
    is_all = count < demand.passages and len(rows) < limit
    return [_candidate(source, row) for row in rows], is_all or len(messages) >= demand.messages


async def _best_by_message(
    store: Store, selection: Selection, source: _Source, demand: Demand
) -> list[Candidate]:
    """The best passage of each of the best messages, however far down the source they are."""
    found: dict[str, Candidate] = {}
    seen = 0
    for window in (_FIRST_WINDOW, _UNLIMITED) if selection.metadata else (demand.passages,):
        [ranked] = await _read(
            store,
            selection,
            source,
            f"""WITH p, score {_IN_SCOPE}
            WITH m, max([score, elementId(p)]) AS best ORDER BY best DESC LIMIT $window
            RETURN collect(best)""",
            demand,
            window=window,
        )
        for start in range(seen, len(ranked), _METADATA_PAGE):
            page = source._replace(
                cypher="""UNWIND $page AS best MATCH (p:Passage) WHERE elementId(p) = best[1]
                    WITH p, best[0] AS score""",
                parameters={"page": ranked[start : start + _METADATA_PAGE]},
            )
            [rows] = await _read(
                store, selection, page, f"{_IN_SCOPE} RETURN collect({_ROW})", demand
            )
            found |= {row[0]: _candidate(source, row) for row in rows if selection.passes(row[-1])}
            if len(found) >= demand.messages:
                return list(found.values())[: demand.passages]
        if (seen := len(ranked)) < window:
            break
    return list(found.values())


async def similarities(
    store: Store, space: Space, vector: Vector, ids: Sequence[str]
) -> dict[str, float]:
    """For each of these messages that has a vector, that of its nearest passage."""
    [(rows,)] = await store.read(
        f"""UNWIND $ids AS id MATCH (:Message {{id: id}})-[:HAS_PASSAGE]->(p)
        WITH id, max(vector.similarity.cosine(p.{space.vector_property}, $vector)) AS similarity
        WHERE similarity IS NOT NULL RETURN collect([id, similarity])""",
        ids=ids,
        vector=spaces.packed(store.database, vector),
    )
    return {key: min(similarity, 1.0) for key, similarity in rows}
