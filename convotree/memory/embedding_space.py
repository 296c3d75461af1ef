"""Which model embeds for this database, and getting it and its index ready."""

from convotree.models.catalog import Models
from convotree.models.protocols import Embedder, ModelError
from convotree.store import spaces
from convotree.store.database import Database
from convotree.store.spaces import Space


async def ready_space(database: Database, models: Models) -> tuple[Space, Embedder]:
    """The database's model, loaded, with its index ready."""
    space = await spaces.current(database) or await settle_space(database, models)
    embedder = await embedder_of(space, models)
    if space.dimensions is None:
        space = await spaces.open_index(database, space, await embedder.dimensions())
        await spaces.drop_older_indexes(database, space)
    return space, embedder


async def settle_space(database: Database, models: Models) -> Space:
    """The database's own record wins over the settings, from its first vector on."""
    return await spaces.settle(database, models.preferred_embedding_model, models.asked_dimensions)


async def embedder_of(space: Space, models: Models) -> Embedder:
    embedder = models.embedder(space.model, space.dimensions)
    width = await embedder.dimensions()
    if space.dimensions not in (None, width):
        raise ModelError(
            f"{space.model} now gives vectors of {width} numbers, and the database holds vectors "
            f"of {space.dimensions}. Run `convotree reembed`."
        )
    return embedder
