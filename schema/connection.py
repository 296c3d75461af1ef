"""What all paged lists share."""

import strawberry

from convotree.resolvers import connections
from convotree.schema.fields import computed, field


@strawberry.type(description="Where a page lies in its list.")
class PageInfo:
    has_next_page = field(connections.has_next_page, bool, "More items come after this page.")
    has_previous_page = field(
        connections.has_previous_page, bool, "More items come before this page."
    )
    start_cursor = computed(connections.start_cursor, str | None, "The first item's cursor.")
    end_cursor = computed(connections.end_cursor, str | None, "The last item's cursor.")


@strawberry.type
class ConnectionFields:
    page_info = field(connections.page_info, PageInfo, "Where this page lies in the list.")
    total_count = field(
        connections.total_count, int, "How many items pass the filters, on all pages together."
    )
