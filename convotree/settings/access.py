"""Who may call the server, and how much."""

from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import NoDecode

from convotree.settings.limits import MIB
from convotree.settings.source import EnvironmentSettings


def is_loopback(host: str) -> bool:
    try:
        return host in ("localhost", "127.0.0.1") or ip_address(host).is_loopback
    except ValueError:
        return False


def trusted_url(url: str) -> str:
    """Whoever could alter the signing keys on their way could sign in as anyone."""
    parts = urlsplit(url)
    if parts.scheme != "https" and not (
        parts.scheme == "http" and is_loopback(parts.hostname or "")
    ):
        raise ValueError("it must be an https:// address")
    return url


def _origin(origin: str) -> str:
    origin = origin.strip().lower().removesuffix("/")
    parts = urlsplit(origin)
    if origin != "*" and (not parts.netloc or origin != f"{parts.scheme}://{parts.netloc}"):
        raise ValueError("each origin must look like https://example.com:8443, with no path")
    return origin


def _key(key: SecretStr) -> SecretStr:
    """A blank one would match a request that has none. A header cannot carry all characters."""
    secret = key.get_secret_value().strip()
    if not (secret and secret.isascii() and secret.isprintable()):
        raise ValueError("it must be printable ASCII, and not blank")
    return SecretStr(secret)


class AccessSettings(EnvironmentSettings):
    api_key: Annotated[SecretStr, AfterValidator(_key)] | None = None
    default_tenant: str = "default"
    cors_origins: Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], NoDecode] = ()

    jwt_jwks_url: Annotated[str, AfterValidator(trusted_url)] | None = None
    jwt_audience: str | None = None
    jwt_issuer: str | None = None
    jwt_tenant: str | None = None
    """Every token's tenant, for an issuer that names none."""
    jwt_tenant_claim: str = "tenant"
    jwt_user_claim: str = "sub"
    jwt_require_user: bool = True
    """If not, a token that names no user covers its whole tenant."""
    jwt_role_claim: str = "role"

    rate_limit_per_minute: PositiveInt | None = None
    user_rate_limit_per_minute: PositiveInt = 6000
    max_concurrent_requests: PositiveInt = 1024
    max_concurrent_bytes: PositiveInt = 256 * MIB
    max_streams: PositiveInt = 10_000

    retention_days: PositiveFloat | None = None

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_at_commas(cls, origins: object) -> object:
        return origins.split(",") if isinstance(origins, str) else origins

    @field_validator("jwt_issuer")
    @classmethod
    def _check_issuer(cls, issuer: str | None, others: ValidationInfo) -> str | None:
        jwks_url, audience = others.data.get("jwt_jwks_url"), others.data.get("jwt_audience")
        if issuer is None:
            if jwks_url or audience:
                raise ValueError("the other CONVOTREE_JWT_* settings need it")
            return None
        if not audience:
            raise ValueError("it needs CONVOTREE_JWT_AUDIENCE too")
        return issuer if jwks_url else trusted_url(issuer)
