"""JWTs from the issuer that the operator names, checked against its published keys."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import httpx
import jwt

from convotree.errors import ConvotreeError, UnauthenticatedError, UnavailableError
from convotree.inputs import checked_id
from convotree.operations.keys import digest_of
from convotree.operations.runtime import Access
from convotree.server.credentials import Credential
from convotree.settings import Settings
from convotree.settings.access import trusted_url

REFRESH_SECONDS = 300
RETRY_SECONDS = 5
_FETCH_SECONDS = 5
_CLOCK_SKEW_SECONDS = 60
_REMEMBERED_TOKENS = 10_000
_ROLES = {access.name.lower(): access for access in Access}

logger = logging.getLogger(__name__)


class Issuer:
    def __init__(self, settings: Settings, on_new_keys: Callable[[], None]) -> None:
        self._settings = settings
        self._on_new_keys = on_new_keys
        self._published: object = None
        self._keys: list[jwt.PyJWK] = []
        self._is_reachable = False
        self._fetched_at = -math.inf
        self._fetching = asyncio.Lock()
        self._verified: dict[str, Credential] = {}

    async def identify(self, token: str, digest: str) -> Credential:
        credential = self._verified.get(digest)
        if credential is None:
            credential = self._verified[digest] = await self._verify(token)
            if len(self._verified) > _REMEMBERED_TOKENS:
                del self._verified[next(iter(self._verified))]
        if credential.expires_at <= time.time():
            raise _refusal("it has expired")
        return credential

    async def follow(self) -> None:
        while True:
            await self._refresh()
            await asyncio.sleep(REFRESH_SECONDS if self._is_reachable else RETRY_SECONDS)

    async def _verify(self, token: str) -> Credential:
        try:
            key = await self._key(jwt.get_unverified_header(token).get("kid"))
            claims = jwt.decode(
                token,
                key,
                algorithms=[key.algorithm_name],
                issuer=self._settings.jwt_issuer,
                audience=self._settings.jwt_audience,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "aud"]},
            )
            return self._credential(claims)
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise _refusal(_reason(error)) from None

    async def _key(self, key_id: str | None) -> jwt.PyJWK:
        def find() -> jwt.PyJWK | None:
            return next((key for key in self._keys if key_id in (None, key.key_id)), None)

        if not find():
            await self._refresh()
        if key := find():
            return key
        if not self._is_reachable:
            raise UnavailableError("The token issuer's keys cannot be fetched. Try again.")
        raise _refusal("the issuer does not publish the key that signed it")

    def _credential(self, claims: dict[str, Any]) -> Credential:
        settings = self._settings
        tenant = settings.jwt_tenant or self._id(claims, settings.jwt_tenant_claim)
        if tenant is None:
            raise _refusal(f"it lacks the claim {settings.jwt_tenant_claim!r}")
        user = self._id(claims, settings.jwt_user_claim)
        if user is None and settings.jwt_require_user:
            raise _refusal(f"it lacks the claim {settings.jwt_user_claim!r}")
        roles = _claim(claims, settings.jwt_role_claim)
        named = roles if isinstance(roles, list) else str(roles).split()
        access = max((_ROLES[role] for role in _ROLES if role in named), default=Access.READ)
        subject = digest_of(repr((tenant, user, claims.get("sub"))))
        return Credential(f"jwt-{subject[:24]}", tenant, user, access, float(claims["exp"]))

    def _id(self, claims: dict[str, Any], name: str) -> str | None:
        value = _claim(claims, name)
        if value is None:
            return None
        if type(value) not in (str, int):
            raise _refusal(f"its claim {name!r} is not a string")
        try:
            return checked_id(self._settings, str(value), name)
        except ConvotreeError:
            raise _refusal(f"its claim {name!r} is not a valid id") from None

    async def _refresh(self) -> None:
        """However many unknown keys arrive, the issuer is asked once in a while."""
        async with self._fetching:
            if time.monotonic() < self._fetched_at + RETRY_SECONDS:
                return
            try:
                self._adopt(await self._fetch())
                self._is_reachable = True
            except Exception as error:
                # The keys at hand stay in use: the issuer's outage must not be ours.
                self._is_reachable = False
                logger.warning(
                    "The keys of CONVOTREE_JWT_ISSUER cannot be fetched (%s).", type(error).__name__
                )
            self._fetched_at = time.monotonic()

    async def _fetch(self) -> Any:
        async with asyncio.timeout(_FETCH_SECONDS), httpx.AsyncClient() as client:
            url = self._settings.jwt_jwks_url
            if url is None:
                issuer = str(self._settings.jwt_issuer).removesuffix("/")
                discovery = await client.get(f"{issuer}/.well-known/openid-configuration")
                url = trusted_url(discovery.raise_for_status().json()["jwks_uri"])
            return (await client.get(url)).raise_for_status().json()["keys"]

    def _adopt(self, published: list[dict[str, Any]]) -> None:
        if published == self._published:
            return
        # Anyone could sign with a symmetric key that is published.
        usable = [k for k in published if k.get("kty") != "oct" and k.get("use", "sig") == "sig"]
        self._keys = jwt.PyJWKSet(usable).keys if usable else []
        self._published = published
        self._verified.clear()
        self._on_new_keys()


def _claim(claims: object, name: str) -> object:
    """A name may hold dots of its own, as a URL does. Otherwise they reach into objects."""
    if not isinstance(claims, Mapping):
        return None
    first, dot, rest = name.partition(".")
    return claims.get(name) if name in claims or not dot else _claim(claims.get(first), rest)


def _reason(error: Exception) -> str:
    """In our words, since PyJWT's may quote the token."""
    match error:
        case jwt.ExpiredSignatureError():
            return "it has expired"
        case jwt.ImmatureSignatureError():
            return "it is not valid yet"
        case jwt.InvalidAudienceError():
            return "it is for another audience"
        case jwt.InvalidIssuerError():
            return "it is from another issuer"
        case jwt.MissingRequiredClaimError():
            return f"it lacks the claim {error.claim!r}"
        case jwt.InvalidSignatureError() | jwt.InvalidAlgorithmError():
            return "its signature is wrong"
    return "it is malformed"


def _refusal(reason: str) -> UnauthenticatedError:
    return UnauthenticatedError(f"The token is refused: {reason}.")
