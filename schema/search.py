"""Search and background work."""

import strawberry


@strawberry.type
class MessageSearchFields:
    pass


@strawberry.type
class SearchQuery:
    pass


@strawberry.type
class SearchMutation:
    pass
