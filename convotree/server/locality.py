"""Who may call a server that has no key: programs on its machine, and its own pages."""

from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import Scope

from convotree.errors import ForbiddenError, SetupError
from convotree.operations.runtime import Runtime
from convotree.server.keyring import Keyring
from convotree.settings.access import is_loopback


async def check_address(runtime: Runtime, host: str) -> None:
    """Refuse to listen beyond this machine without a key."""
    keyring = Keyring(runtime)
    await keyring.load()
    if keyring.is_open and not is_loopback(host):
        raise SetupError(
            f"Listening on {host} needs a key: run `convotree keys create --tenant default"
            " --role admin`, or set CONVOTREE_API_KEY to a long random string."
        )


def check_local(
    scope: Scope, headers: dict[bytes, bytes], origins: tuple[str, ...], is_public: bool
) -> None:
    """Without a key, neither another machine nor a page from an unlisted site may get in."""
    host = headers.get(b"host", b"").decode("latin-1")
    if not _names_loopback(host) or (scope.get("client") and not is_loopback(scope["client"][0])):
        raise ForbiddenError("Without a key, this server answers only at localhost.")
    if b"origin" in headers:
        origin = headers[b"origin"].decode("latin-1")
        is_foreign = origin.partition("://")[2] != host and origin not in origins
    else:
        # A link or an image sends no Origin, yet could run a query or start an export.
        is_foreign = not is_public and headers.get(b"sec-fetch-site", b"").endswith(b"-site")
    if is_foreign:
        raise ForbiddenError(
            "Without a key, this server answers a page from another origin only if"
            " CONVOTREE_CORS_ORIGINS names it."
        )


@lru_cache(maxsize=16)
def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
