"""Tells the processes that watch a tenant's list of what `updated_at` cannot show them: a session
that was cleared, or one imported with an old time.

Such a process keeps an Inbox, and its next poll takes the Notices out. While nobody watches, none
is written, so a cleared session leaves nothing behind.
"""

from collections.abc import Collection, Sequence

from convotree.store.database import Database
from convotree.store.scope import Store

LEASE_SECONDS = 30


async def post(store: Store, session_ids: Sequence[str]) -> None:
    """The sessions must still exist."""
    await store.write(
        """MATCH (inbox:Inbox {tenant: $tenant}) WHERE inbox.until > timestamp()
        UNWIND $ids AS id
        MATCH (c:Conversation {tenant: $tenant, session_id: id})
        USING INDEX SEEK c:Conversation(tenant, session_id)
        CREATE (notice:Notice)
        SET notice = inbox {.*, session_id: id, user_identifier: c.user_identifier}""",
        ids=session_ids,
    )


async def keep_inboxes(database: Database, process: str, tenants: Collection[str]) -> None:
    """Give a process an Inbox for each of these tenants, and for no other."""
    await database.run(
        f"""CALL () {{
            MATCH (old:Inbox|Notice {{process: $process}}) WHERE NOT old.tenant IN $tenants
            DELETE old
        }}
        UNWIND $tenants AS tenant
        MERGE (inbox:Inbox {{process: $process, tenant: tenant}})
        SET inbox.until = timestamp() + {LEASE_SECONDS}000""",
        {"process": process, "tenants": list(tenants)},
        repeatable=True,
    )


async def forget_abandoned(database: Database) -> None:
    await database.run(
        "MATCH (n:Inbox|Notice) WHERE n.until < timestamp() DELETE n", {}, repeatable=True
    )
