"""API keys, across all tenants. A revoked one stays as a RevokedKey, which keeps servers closed."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

from convotree.store.database import Database, Run


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    digest: str
    tenant: str
    role: str
    created_at: str
    user: str | None = None
    name: str | None = None
    revoked_at: str | None = None


class Counts(NamedTuple):
    """Every creation and revocation changes it, and Neo4j has it without reading a node."""

    valid: int = 0
    revoked: int = 0


async def count(run: Run) -> Counts:
    [counts] = await run(
        """CALL () { MATCH (:ApiKey) RETURN count(*) AS valid }
        CALL () { MATCH (:RevokedKey) RETURN count(*) AS revoked }
        RETURN valid, revoked""",
        {},
    )
    return Counts(*counts)


async def all_keys(run: Run) -> list[Key]:
    rows = await run("MATCH (k:ApiKey|RevokedKey) RETURN properties(k) ORDER BY k.created_at", {})
    return [Key(**properties) for (properties,) in rows]


async def save(database: Database, key: Key) -> None:
    await database.run("CREATE (:ApiKey $key)", {"key": asdict(key)}, repeatable=False)


async def revoke(database: Database, id_or_digest: str, revoked_at: str) -> Key | None:
    rows = await database.run(
        """MATCH (k:ApiKey|RevokedKey) WHERE $wanted IN [k.id, k.digest]
        REMOVE k:ApiKey SET k:RevokedKey, k.revoked_at = coalesce(k.revoked_at, $revoked_at)
        RETURN properties(k)""",
        {"wanted": id_or_digest, "revoked_at": revoked_at},
        repeatable=True,
    )
    return Key(**rows[0][0]) if rows else None
