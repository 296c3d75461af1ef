"""Erasure."""

import strawberry


@strawberry.type
class ErasureMutation:
    pass
