"""The credentials that one process accepts. It holds them all, so a request costs no query."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from convotree.errors import ConvotreeError, UnauthenticatedError, UnavailableError, log_failure
from convotree.operations.keys import POLL_SECONDS, PREFIX, digest_of
from convotree.operations.runtime import Access, Runtime
from convotree.server.credentials import Credential
from convotree.store import keys

_PATIENCE_SECONDS = 5
_SHORTEST_PAUSE_SECONDS = 0.02
_HOW_TO_SEND = "Send a valid key as Authorization: Bearer KEY."


class Keyring:
    def __init__(self, runtime: Runtime) -> None:
        settings = runtime.settings
        self._runtime = runtime
        self._read = partial(runtime.database.run, repeatable=True)
        self._anyone = Credential("open", settings.default_tenant)
        self._configured: dict[str, Credential] = {}
        if settings.api_key:
            digest = digest_of(settings.api_key.get_secret_value())
            self._configured[digest] = Credential("configured", settings.default_tenant)
        self._credentials = self._configured
        self._issuer = None
        if settings.jwt_issuer:
            from convotree.server.tokens import Issuer

            self._issuer = Issuer(settings, self._wake_watchers)
        self.is_open = not self._configured and not self._issuer
        self.is_stopping = False
        self._counts = keys.Counts()
        self._changed = asyncio.Event()
        self._reloading = asyncio.Lock()
        self._next_reload: asyncio.Task[bool] | None = None

    async def start(self) -> None:
        await self.load()
        self._runtime.spawn(self._follow())
        if self._issuer:
            self._runtime.spawn(self._issuer.follow())

    def stop(self) -> None:
        """End the streams, which would otherwise keep a stopping server waiting."""
        self.is_stopping = True
        self._wake_watchers()

    async def identify(self, authorization: str) -> Credential:
        scheme, _, secret = authorization.strip().partition(" ")
        secret = secret.strip() if scheme.lower() == "bearer" else ""
        if self.is_open and not secret.startswith(PREFIX):
            return self._anyone
        digest = digest_of(secret)
        if credential := self._credentials.get(digest):
            return credential
        if secret.startswith(PREFIX):
            # It may have been made a moment ago.
            if not await self.refresh():
                raise UnavailableError("The key cannot be checked without Neo4j. Try again.")
            if credential := self._credentials.get(digest):
                return credential
            raise UnauthenticatedError(f"This key is unknown or revoked. {_HOW_TO_SEND}")
        if self._issuer and secret.count(".") == 2:
            return await self._issuer.identify(secret, digest)
        raise UnauthenticatedError(_HOW_TO_SEND)

    async def watch(self, authorization: str) -> ConvotreeError:
        """Wait until this would be refused, and return why."""
        while not self.is_stopping:
            changed = self._changed
            try:
                credential = await self.identify(authorization)
            except ConvotreeError as error:
                return error
            with suppress(TimeoutError):
                async with asyncio.timeout(min(credential.expires_at - time.time(), 86_400)):
                    await changed.wait()
        return UnavailableError("The server is stopping. Connect again.")

    async def load(self) -> None:
        counts = await keys.count(self._read)
        if counts == self._counts:
            return
        self._credentials = self._configured | {
            key.digest: Credential(key.id, key.tenant, key.user, Access[key.role.upper()])
            for key in await keys.all_keys(self._read)
            if key.revoked_at is None
        }
        self._counts, self.is_open = counts, False
        self._wake_watchers()

    async def refresh(self) -> bool:
        """Whether Neo4j answered. Callers share one query, which starts after they have asked."""
        if self._next_reload is None:
            self._next_reload = self._runtime.spawn(self._reload())
        return await asyncio.shield(self._next_reload)

    async def _reload(self) -> bool:
        async with self._reloading:
            await asyncio.sleep(_SHORTEST_PAUSE_SECONDS)
            self._next_reload = None
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self.load()
            except TimeoutError, UnavailableError:
                return False
            except Exception as error:
                log_failure("Reading the keys", error)
                return False
            return True

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.refresh()

    def _wake_watchers(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
