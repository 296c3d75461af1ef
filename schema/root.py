"""The whole schema."""

import strawberry
from strawberry.schema.config import StrawberryConfig

from convotree.schema import live
from convotree.schema.basics import SCALARS
from convotree.schema.entity import EntityMutation, EntityQuery
from convotree.schema.erasure import ErasureMutation
from convotree.schema.fields import bind
from convotree.schema.jobs import JobMutation, JobQuery
from convotree.schema.migration import MigrationMutation
from convotree.schema.mutations import ConversationMutation
from convotree.schema.queries import ConversationQuery
from convotree.schema.search import SearchQuery
from convotree.schema.summary import SummaryMutation, SummaryQuery


@strawberry.type(description="Reads. What does not exist, or is another tenant's, is null.")
class Query(SummaryQuery, EntityQuery, JobQuery, SearchQuery, ConversationQuery):
    pass


@strawberry.type(
    description="Writes. Changing what does not exist is NOT_FOUND; deleting it is not."
)
class Mutation(
    ErasureMutation,
    MigrationMutation,
    SummaryMutation,
    EntityMutation,
    JobMutation,
    ConversationMutation,
):
    pass


schema = strawberry.Schema(
    Query, Mutation, live.Subscription, config=StrawberryConfig(scalar_map=SCALARS | live.SCALARS)
)
executable = schema._schema
bind(executable)
