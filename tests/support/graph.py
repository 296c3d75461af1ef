"""Looks at the database as a whole, or holds it up, past the API."""

from contextlib import contextmanager

from tests.support.api import eventually


def everything(cypher, tenant=None, user=None):
    """Each node with its relationships, as text: all of them, a tenant's, or a user's."""
    rows = cypher(
        """MATCH (n) WHERE ($tenant IS NULL OR n.tenant = $tenant) AND (
            $user IS NULL OR $user IN [n.user_identifier, n.owner] OR EXISTS {
                (n)<-[:HAS_MESSAGE|HAS_PASSAGE|HAS_SUMMARY*1..2]-({user_identifier: $user})
            }
        )
        RETURN labels(n), properties(n), COLLECT {
            MATCH (n)-[r]-(other) RETURN [type(r), properties(r), other.id] ORDER BY elementId(r)
        } ORDER BY elementId(n)""",
        tenant=tenant,
        user=user,
    )
    return [repr(row) for row in rows]


def settle(api):
    """Wait until background work has nothing left to do for this caller."""
    pending = "{ status { pendingIndexing pendingExtraction } }"
    eventually(lambda: not any(api.run(pending).values()), seconds=120)


@contextmanager
def writes_blocked(driver, tenant):
    """Holds the lock of each of the tenant's sessions."""
    with driver.session() as session, session.begin_transaction() as blocker:
        blocker.run("MATCH (c:Conversation {tenant: $t}) SET c.x = 1", t=tenant).consume()
        yield
        blocker.rollback()
