"""The database's record of its embedding model.

Each model's vectors have a property and an index of their own, so two can never mix, and the
old one goes on serving searches while `convotree reembed` fills the new.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import neo4j.vector

from convotree.errors import StatementError
from convotree.store.database import Database
from convotree.store.indexes import unique
from convotree.store.locks import locking

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

type Vector = NDArray[np.float32]

INDEXES = unique("convotree_embedding", "ConvotreeEmbedding", "id")

VECTOR_PREFIX = "vector_"
CURRENT = "[e.model, e.generation, e.dimensions]"
CURRENT_PROPERTY = f"'{VECTOR_PREFIX}' + toString(e.generation) + '_' + toString(e.dimensions)"
RECORD = "MATCH (e:ConvotreeEmbedding {id: 'model'})"

_LOCKED_RECORD = f"{RECORD} {locking('e')} WITH e"
_NEXT = "[e.next_model, e.next_generation, e.next_dimensions]"
_FILTERING_SINCE = (2026, 6)


@dataclass(frozen=True, slots=True)
class Space:
    model: str
    generation: int
    dimensions: int | None
    """None until the model has been loaded and its index is ready."""

    @property
    def vector_property(self) -> str:
        return f"{VECTOR_PREFIX}{self.generation}_{self.dimensions}"

    @property
    def index(self) -> str:
        return f"convotree_{self.vector_property}"


def filters_in_index(database: Database) -> bool:
    return database.version >= _FILTERING_SINCE


def packed(database: Database, vector: Vector) -> object:
    """As a parameter. The driver takes 0.3 ms over a list, which is all that Neo4j 5.26 reads."""
    return neo4j.vector.Vector.from_numpy(vector) if filters_in_index(database) else vector.tolist()


async def _run(database: Database, statement: str, **parameters: object) -> Sequence[Any]:
    return await database.run(statement, parameters, repeatable=True, seconds=0)


async def current(database: Database) -> Space | None:
    rows = await _run(database, f"{RECORD} RETURN {CURRENT}")
    return Space(*rows[0][0]) if rows else None


async def settle(database: Database, model: str, dimensions: int | None) -> Space:
    """Take this model, unless the database already holds another's vectors."""
    [(row,)] = await _run(
        database,
        f"""MERGE (e:ConvotreeEmbedding {{id: 'model'}}) ON CREATE SET e.last_generation = 0
        {locking("e")}
        WITH e, e.model IS NULL OR (e.is_used IS NULL
            AND (e.model <> $model OR coalesce(e.dimensions <> $dimensions, false))) AS is_new
        FOREACH (_ IN CASE WHEN is_new THEN [1] END |
            SET e.last_generation = e.last_generation + 1
            SET e.model = $model, e.generation = e.last_generation, e.dimensions = null)
        RETURN {CURRENT}""",
        model=model,
        dimensions=dimensions,
    )
    return Space(*row)


async def open_index(database: Database, space: Space, dimensions: int) -> Space:
    """Create a space's index, and record its width once the index can be queried."""
    space = replace(space, dimensions=dimensions)
    filtering = filters_in_index(database)
    filters = "WITH [p.tenant, p.owner, p.session_id, p.role, p.at]" if filtering else ""
    exact = "type`: 'none'" if filtering else "enabled`: false"
    try:
        await _run(
            database,
            f"""CYPHER {25 if filtering else 5} CREATE VECTOR INDEX {space.index} IF NOT EXISTS
            FOR (p:Passage) ON p.{space.vector_property} {filters}
            OPTIONS {{indexConfig: {{
                `vector.dimensions`: {dimensions:d}, `vector.similarity_function`: 'cosine',
                `vector.quantization.{exact}
            }}}}""",
        )
    except StatementError as error:
        if "AlreadyExists" not in error.code:
            raise
    await _run(database, "CALL db.awaitIndex($index, 86400)", index=space.index)

    for prefix in ("", "next_"):
        await _run(
            database,
            f"""{_LOCKED_RECORD} WHERE e.{prefix}generation = $generation
            SET e.{prefix}dimensions = $dimensions""",
            generation=space.generation,
            dimensions=dimensions,
        )
    return space


async def begin_switch(database: Database, model: str, dimensions: int) -> Space:
    """The space to fill. One that was begun for the same model keeps the vectors that it has."""
    [(row,)] = await _run(
        database,
        f"""{_LOCKED_RECORD}
        FOREACH (_ IN CASE WHEN e.next_model = $model AND e.next_dimensions = $dimensions
            THEN [] ELSE [1] END |
            SET e.last_generation = e.last_generation + 1
            SET e.next_model = $model, e.next_generation = e.last_generation)
        RETURN {_NEXT}""",
        model=model,
        dimensions=dimensions,
    )
    return await open_index(database, Space(*row), dimensions)


async def complete_switch(database: Database, space: Space) -> bool:
    """False if a switch to another model was begun since."""
    [(generation,)] = await _run(
        database,
        f"""{_LOCKED_RECORD}
        FOREACH (_ IN CASE WHEN e.next_generation = $generation THEN [1] END |
            SET e.model = e.next_model, e.generation = e.next_generation,
                e.dimensions = e.next_dimensions, e.is_used = true
            REMOVE e.next_model, e.next_generation, e.next_dimensions)
        RETURN e.generation""",
        generation=space.generation,
    )
    return bool(generation == space.generation)


async def drop_older_indexes(database: Database, space: Space) -> None:
    for (name,) in await _run(database, "SHOW VECTOR INDEXES YIELD name"):
        ours = re.fullmatch(rf"convotree_{VECTOR_PREFIX}(\d+)_\d+", name)
        if ours and int(ours[1]) < space.generation:
            await _run(database, f"DROP INDEX {name} IF EXISTS")
