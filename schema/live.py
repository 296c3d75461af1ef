"""Live updates."""

import strawberry


@strawberry.type
class SessionLiveFields:
    pass


SUBSCRIPTION: type | None = None
