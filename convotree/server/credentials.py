"""What a key or a token allows."""

import math
from dataclasses import dataclass

from convotree.operations.runtime import Access


@dataclass(frozen=True, slots=True)
class Credential:
    id: str
    """What the rate limit counts by and the log names. It is no secret, and names no user."""
    tenant: str
    user: str | None = None
    access: Access = Access.ADMIN
    expires_at: float = math.inf
