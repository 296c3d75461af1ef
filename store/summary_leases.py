"""Lets one server at a time make a summary, so that no model is paid twice for it."""

from convotree.store.indexes import unique
from convotree.store.scope import Store

INDEXES = unique("convotree_summary_lease", "SummaryLease", "key")


async def hold(store: Store, key: str, holder: str, seconds: float) -> bool:
    """Take or renew the right to make one summary, unless another holder's is still running."""
    rows = await store.write(
        """MERGE (l:SummaryLease {key: $key}) SET l.tenant = $tenant
        WITH l WHERE l.holder IS NULL OR l.holder = $holder OR l.until < timestamp()
        SET l.holder = $holder, l.until = timestamp() + $milliseconds RETURN true""",
        key=key,
        holder=holder,
        milliseconds=int(seconds * 1000),
    )
    return bool(rows)


async def release(store: Store, holder: str) -> None:
    """Also sweeps up after servers that died an hour ago or more."""
    await store.write(
        """MATCH (l:SummaryLease {tenant: $tenant})
        WHERE l.holder = $holder OR l.until < timestamp() - 3600000 DELETE l""",
        holder=holder,
    )
