"""Making, listing and revoking API keys. Only a key's hash is stored."""

import hashlib
import secrets
from datetime import UTC, datetime
from functools import partial

from convotree.errors import NotFoundError
from convotree.inputs import checked_id
from convotree.operations.runtime import Access, Runtime
from convotree.store import keys
from convotree.store.keys import Key

PREFIX = "ct_"
POLL_SECONDS = 0.5
"""How often each server looks for new and revoked keys."""


def digest_of(secret: str) -> str:
    """A key is 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


async def create_key(
    runtime: Runtime, tenant: str, access: Access, user: str | None = None, name: str | None = None
) -> tuple[Key, str]:
    """The stored record, and the key itself, which cannot be had again."""
    for field, value in (("The tenant", tenant), ("The user", user), ("The name", name)):
        if value is not None:
            checked_id(runtime.settings, value, field)
    key_id = secrets.token_hex(6)
    secret = f"{PREFIX}{key_id}_{secrets.token_hex(32)}"
    key = Key(key_id, digest_of(secret), tenant, access.name.lower(), _now(), user, name)
    await keys.save(runtime.database, key)
    return key, secret


async def list_keys(runtime: Runtime, tenant: str | None = None) -> list[Key]:
    found = await keys.all_keys(partial(runtime.database.run, repeatable=True))
    return [key for key in found if tenant in (None, key.tenant)]


async def revoke_key(runtime: Runtime, id_or_secret: str) -> Key:
    checked_id(runtime.settings, id_or_secret, "The key's id")
    wanted = digest_of(id_or_secret) if id_or_secret.startswith(PREFIX) else id_or_secret
    if key := await keys.revoke(runtime.database, wanted, _now()):
        return key
    raise NotFoundError("There is no such key. `convotree keys list` shows their ids.")


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
