"""Finding messages by their words, their meaning or both."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from itertools import chain

import numpy as np

from convotree.errors import BadInputError
from convotree.filters import parse_filter
from convotree.inputs import checked_timestamp, utf8_size
from convotree.memory import ranking
from convotree.memory.passages import snippet
from convotree.memory.question import Question, possible_speakers, understand
from convotree.memory.ranking import Ranked
from convotree.memory.waiting import Polling
from convotree.models.protocols import ModelError, Reranker, Vector
from convotree.operations.query_vectors import QueryVectors, for_model
from convotree.operations.runtime import Caller
from convotree.records import Branches, Message, Role
from convotree.store import backlog, candidates, messages, readiness
from convotree.store.candidates import Candidate, Demand
from convotree.store.readiness import Readiness
from convotree.store.scope import Store
from convotree.store.selection import Selection
from convotree.store.spaces import Space

_CANDIDATES = 100
_RERANKED = 50
_HYBRID_MODEL_SECONDS = 5
_MAX_SPEAKERS = 3


class SearchMode(StrEnum):
    HYBRID = "hybrid"
    SEMANTIC = "semantic"
    KEYWORD = "keyword"


@dataclass(frozen=True, slots=True, kw_only=True)
class Filters:
    """As a caller gives them. `metadata_filter` is a parsed JSON value."""

    session_id: str | None = None
    user_id: str | None = None
    metadata_filter: object = None
    roles: Sequence[Role] | None = None
    timestamp_after: datetime | None = None
    timestamp_before: datetime | None = None
    branches: Branches = Branches.ALL

    def selection(self, caller: Caller) -> Selection:
        return Selection(
            caller.store.user if self.user_id is None else self.user_id,
            self.session_id,
            self.roles,
            checked_timestamp(self.timestamp_after),
            checked_timestamp(self.timestamp_before),
            self.branches is Branches.ACTIVE,
            parse_filter(caller.settings, self.metadata_filter),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchRequest(Filters):
    query: str
    limit: int = 10
    min_score: float = 0
    mode: SearchMode = SearchMode.HYBRID
    rerank: bool = False
    with_similarity: bool = False
    """Also for hits that only their words brought in, which takes one more statement."""


@dataclass(slots=True)
class SearchHit:
    message: Message
    score: float
    similarity: float | None
    passage: str
    """The piece of the message that matched best."""
    term_weights: Mapping[str, float]

    @property
    def snippet(self) -> str:
        return snippet(self.passage, self.term_weights)


@dataclass(slots=True)
class SearchResult:
    hits: list[SearchHit] = field(default_factory=list)
    unindexed_count: int = 0
    warning: str | None = None


async def search_messages(caller: Caller, request: SearchRequest) -> SearchResult:
    _check(caller, request)
    selection = request.selection(caller)
    has_no_similarity = request.mode is SearchMode.KEYWORD and request.min_score > 0
    if selection.is_empty or has_no_similarity or not request.limit:
        return SearchResult()
    return await _Search(caller, request, selection).run()


def _check(caller: Caller, request: SearchRequest) -> None:
    if not request.query.strip():
        raise BadInputError("query must not be blank.")
    if request.limit < 0:
        raise BadInputError("limit must not be negative.")
    if request.rerank and not caller.runtime.models.reranker:
        raise BadInputError("rerank needs Cohere, which is not configured: set CO_API_KEY.")
    size = utf8_size(request.query, "query")
    caller.settings.check("max_search_query_bytes", size, "The size of query in bytes")
    caller.settings.check("max_search_limit", request.limit, "limit")


class _Search:
    def __init__(self, caller: Caller, request: SearchRequest, selection: Selection) -> None:
        self._runtime, self._store = caller.runtime, caller.store
        self._request = request
        self._selection = selection
        self._wanted = max(request.limit, _RERANKED if request.rerank else 0)
        self._demand = Demand(
            max(_CANDIDATES, 2 * self._wanted),
            self._wanted,
            for_ranking=request.mode is not SearchMode.SEMANTIC,
            with_neighbours=request.mode is SearchMode.HYBRID,
        )
        self._vectors = QueryVectors(caller.runtime)
        self._embedded: tuple[Space, Vector] | None = None
        self._warning: str | None = None

    async def run(self) -> SearchResult:
        request = self._request
        is_semantic = request.mode is SearchMode.SEMANTIC
        names = [] if is_semantic else possible_speakers(request.query)
        question = understand(request.query, ())
        if request.mode is not SearchMode.KEYWORD:
            self._vectors.begin(request.query if is_semantic else question.meaning)
        # No lookup may begin before this has answered, or it could miss what is indexed meanwhile.
        ready = await self._wait_for_indexing(names)
        self._demand = self._demand._replace(among_tenants=ready.has_other_tenants)
        if ready.speaker:
            question = understand(request.query, await self._speakers(names, ready.speaker))
        if is_semantic:
            ranked = ranking.by_similarity(await self._nearest(request.query, ready.space))
            term_weights = question.weights
        else:
            ranked, term_weights = ranking.rank(
                question, await self._candidates(question, ready.space)
            )
        if request.min_score > 0:
            await self._add_similarities(ranked)
            ranked = [hit for hit in ranked if (hit.similarity or 0) >= request.min_score]
        if request.rerank and self._runtime.models.reranker:
            ranked = ranked[: self._wanted]
            await _rerank(self._runtime.models.reranker, request.query, ranked)
        ranked = ranked[: request.limit]
        found, _ = await asyncio.gather(
            messages.by_id(self._store, [hit.passage.message_id for hit in ranked]),
            self._add_similarities(ranked if request.with_similarity else []),
        )
        hits = [
            SearchHit(message, hit.score, hit.similarity, hit.passage.text, term_weights)
            for hit, message in zip(ranked, found, strict=True)
            if message
        ]
        return SearchResult(hits, ready.unindexed, self._warning)

    async def _wait_for_indexing(self, names: Sequence[str]) -> Readiness:
        stages = backlog.INDEXING[: 1 if self._request.mode is SearchMode.KEYWORD else None]
        workers, since = self._runtime.workers, None
        async for _ in Polling(self._runtime.settings.index_wait_seconds):
            awaited = stages[: 1 if workers.is_down("embedding") else None]
            ready = await readiness.look(
                self._store, self._selection, stages, awaited, since, names
            )
            since = since or ready.now
            if ready.unindexed:
                workers.hurry(*stages)
            if not ready.awaited:
                break
        return ready

    async def _speakers(self, names: Sequence[str], found: str | None) -> list[str]:
        speakers: list[str] = []
        while found:
            speakers.append(found)
            others = [name for name in names if name not in speakers]
            if not others or len(speakers) == _MAX_SPEAKERS:
                break
            found = await readiness.any_speaker(self._store, self._selection, others)
        return speakers

    async def _candidates(self, question: Question, space: Space | None) -> list[Candidate]:
        is_hybrid = self._request.mode is SearchMode.HYBRID
        days = question.period.tags() if question.period and is_hybrid else []
        lookups = [
            candidates.matching(self._store, self._selection, query, self._demand)
            for query in candidates.keyword_queries(question.weights, question.phrase, days)
        ]
        # Last, so that a passage that both indexes found keeps its similarity.
        lookups += [self._nearest_if_possible(question, space)] if is_hybrid else []
        found = chain.from_iterable(await asyncio.gather(*lookups))
        return list({(passage.message_id, passage.start): passage for passage in found}.values())

    async def _nearest_if_possible(
        self, question: Question, space: Space | None
    ) -> list[Candidate]:
        try:
            return await self._nearest(question.meaning, space, _HYBRID_MODEL_SECONDS)
        except ModelError as error:
            self._warning = f"Only keywords were searched. {error}"
            return []

    async def _nearest(
        self, text: str, space: Space | None, model_seconds: float | None = None
    ) -> list[Candidate]:
        space, vector = self._embedded = await self._vectors.of(text, space, model_seconds)
        floor = self._request.min_score
        return await candidates.nearest(
            self._store, self._selection, space, vector, floor, self._demand
        )

    async def _add_similarities(self, ranked: Sequence[Ranked]) -> None:
        """For hits that only their words brought in."""
        lacking = {hit.passage.message_id: hit for hit in ranked if hit.similarity is None}
        if lacking and self._embedded:
            found = await candidates.similarities(self._store, *self._embedded, list(lacking))
            for key, similarity in found.items():
                lacking[key].similarity = similarity


async def _rerank(reranker: Reranker, query: str, ranked: list[Ranked]) -> None:
    if ranked:
        texts = [hit.passage.text for hit in ranked]
        scores = await reranker.rerank(for_model(query), texts)
        for hit, score in zip(ranked, scores, strict=True):
            hit.score = score
        ranked.sort(key=lambda hit: -hit.score)


async def warm_up(store: Store, space: Space) -> None:
    """Have Neo4j plan the statements of a search, which takes seconds after a start."""
    vector = np.ones(space.dimensions or 0, np.float32)
    demand = Demand(_CANDIDATES, 1, for_ranking=True, with_neighbours=True)
    for selection in (Selection(), Selection(user_id="-"), Selection(session_id="-")):
        ready = await readiness.look(
            store, selection, backlog.INDEXING, backlog.INDEXING, None, ["-"]
        )
        demand = demand._replace(among_tenants=ready.has_other_tenants)
        await candidates.matching(store, selection, '+terms:"-"', demand)
        await candidates.nearest(store, selection, space, vector, 1, demand)
