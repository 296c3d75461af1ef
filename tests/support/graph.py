"""Looks at the database as a whole, past the API."""

from tests.support.api import eventually


def everything(cypher, tenant=None):
    """Each node with its relationships, as text: all of them, or one tenant's."""
    rows = cypher(
        """MATCH (n) WHERE $tenant IS NULL OR n.tenant = $tenant
        RETURN labels(n), properties(n), COLLECT {
            MATCH (n)-[r]-(other) RETURN [type(r), properties(r), other.id] ORDER BY elementId(r)
        } ORDER BY elementId(n)""",
        tenant=tenant,
    )
    return [repr(row) for row in rows]


def settle(api):
    """Wait until background work has nothing left to do for this caller."""
    pending = "{ status { pendingIndexing pendingExtraction } }"
    eventually(lambda: not any(api.run(pending).values()), seconds=120)
