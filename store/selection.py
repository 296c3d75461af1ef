"""The filters of a search or a list, as Cypher and as a query for the keyword index."""

from collections.abc import Sequence
from dataclasses import dataclass

from convotree.filters import MetadataFilter
from convotree.records import JsonText, Role, Timestamp
from convotree.store.scope import VISIBLE
from convotree.store.tags import required_tags, tag

SESSION_FILTERS = f"""{VISIBLE} AND ($owner IS NULL OR c.user_identifier = $owner)
    AND ($session_id IS NULL OR c.session_id = $session_id)"""
MESSAGE_FILTERS = """($roles IS NULL OR m.role IN $roles)
    AND ($earliest IS NULL OR m.timestamp > datetime($earliest))
    AND ($latest IS NULL OR m.timestamp < datetime($latest))
    AND (NOT $active_only OR m.active_in IS NOT NULL)
    AND all(fragment IN $fragments WHERE m.metadata CONTAINS fragment)"""
"""What Cypher can check of a Selection, given its `parameters()`. Python matches the metadata."""
MAY_MATCH = """(m.short_metadata = ''
    OR all(fragment IN $fragments WHERE m.short_metadata CONTAINS fragment))"""
"""What an index of `short_metadata` can check, without a read of the node."""


@dataclass(frozen=True, slots=True)
class Selection:
    """Which messages are searched or listed. Times are exclusive."""

    user_id: str | None = None
    session_id: str | None = None
    roles: Sequence[Role] | None = None
    earliest: Timestamp | None = None
    latest: Timestamp | None = None
    active_only: bool = False
    metadata: MetadataFilter | None = None

    def parameters(self) -> dict[str, object]:
        return {
            "owner": self.user_id,
            "session_id": self.session_id,
            "roles": None if self.roles is None else [role.value for role in self.roles],
            "earliest": self.earliest,
            "latest": self.latest,
            "active_only": self.active_only,
            "with_metadata": self.metadata is not None,
            "fragments": self.metadata.fragments()[:8] if self.metadata else [],
        }

    def lucene(self, tenant: str, among_tenants: bool = True) -> str:
        """Clauses that narrow the keyword index to these messages, and add nothing to a score."""
        narrowing = {"session": self.session_id, "user": self.user_id}
        required = [[tag(kind, tenant, key)] for kind, key in narrowing.items() if key]
        required += [[tag("tenant", tenant)]] if among_tenants and not required else []
        required += [list({role.value for role in self.roles})] if self.roles else []
        required += required_tags(self.metadata) if self.metadata else []
        return " ".join(f"+tags:({' '.join(tags)})^0" for tags in required)

    def passes(self, metadata: JsonText | None) -> bool:
        return not self.metadata or self.metadata.matches(metadata)

    @property
    def is_empty(self) -> bool:
        return "" in (self.user_id, self.session_id) or not (self.roles is None or self.roles)

    def sessions(self) -> str:
        """Matches the selected Conversations `c`, by the narrowest index."""
        if self.session_id is not None:
            key, seek = "session_id", "c.session_id = $session_id"
        elif self.user_id is not None:
            key = "user_identifier, created_at, session_id"
            seek = """c.user_identifier = $owner
                AND c.created_at IS NOT NULL AND c.session_id IS NOT NULL"""
        else:
            key, seek = "session_id", "c.session_id IS NOT NULL"
        return f"""MATCH (c:Conversation) USING INDEX SEEK c:Conversation(tenant, {key})
            WHERE {seek} AND {SESSION_FILTERS}"""
