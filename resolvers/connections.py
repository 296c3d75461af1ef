"""Pages as GraphQL shows them. What costs a query is asked only when it is selected."""

import base64
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from convotree.errors import BadInputError
from convotree.resolvers.context import Context

type Later[Node] = Callable[[], Awaitable[Node]]


class Edge(NamedTuple):
    node: object
    cursor: str


@dataclass(slots=True)
class Connection[Node]:
    """Serves as its own `pageInfo`."""

    nodes: Sequence[Node]
    cursor_of: Callable[[Node], str]
    total: int | Later[int]
    has_next: bool | Later[bool]
    has_previous: bool | Later[bool]


def edges(page: Connection[Any], _: Context) -> list[Edge]:
    return [Edge(node, page.cursor_of(node)) for node in page.nodes]


def page_info[Node](page: Connection[Node], _: Context) -> Connection[Node]:
    return page


def total_count(page: Connection[Any], _: Context) -> int | Awaitable[int]:
    return page.total() if callable(page.total) else page.total


def has_next_page(page: Connection[Any], _: Context) -> bool | Awaitable[bool]:
    return page.has_next() if callable(page.has_next) else page.has_next


def has_previous_page(page: Connection[Any], _: Context) -> bool | Awaitable[bool]:
    return page.has_previous() if callable(page.has_previous) else page.has_previous


def start_cursor(page: Connection[Any]) -> str | None:
    return page.cursor_of(page.nodes[0]) if page.nodes else None


def end_cursor(page: Connection[Any]) -> str | None:
    return page.cursor_of(page.nodes[-1]) if page.nodes else None


def encode_cursor(listing: str, *position: object) -> str:
    """`listing` names the list and its order, so that another's cursor is refused."""
    text = json.dumps([listing, *position], separators=(",", ":"))
    return base64.urlsafe_b64encode(text.encode()).decode()


def decode_cursor[Node](
    cursor: str, argument: str, listing: str, parse: Callable[..., Node]
) -> Node:
    """`parse` takes the position's parts, and raises ValueError or TypeError on wrong ones."""
    try:
        found, *position = json.loads(base64.b64decode(cursor, b"-_", validate=True))
        if found == listing:
            return parse(*position)
    except ValueError, TypeError, OverflowError, RecursionError:
        pass
    raise BadInputError(f"{argument} is not a cursor of this list.")


def whole_number(value: object) -> int:
    if type(value) is not int or not 0 <= value < 2**62:
        raise ValueError
    return value
