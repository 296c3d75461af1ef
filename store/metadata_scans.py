"""Goes through nodes whose metadata Python must match, in portions of bounded size.

Metadata is JSON text, which Cypher can only narrow down. The filter has the last word.
"""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from convotree.records import JsonText
from convotree.store.portions import portion_length
from convotree.store.scope import Store
from convotree.store.vanishing import VanishedError, again_if_vanished

_MOST_ROWS = 5000
_CHARACTERS = 4_000_000

type Place = Sequence[Any]


@dataclass(frozen=True, slots=True)
class Scan:
    store: Store
    node: str
    """The variable that the Cypher below and a `row` use."""
    place: str
    """Cypher for a list that says where the node stands in the order."""
    ordered: Callable[[Place | None], tuple[str, Mapping[str, object]]]
    """Cypher and parameters that yield the next `$size` nodes after a place, in order."""
    characters: str = "size(m.metadata)"
    """Cypher for how much text a node `m` may send."""

    async def rows(self, row: str, after: Place | None, size: int) -> AsyncGenerator[Any]:
        """`row` for each node. `size` is how many to read at first."""
        answer, size = f"[{self.node} IN portion | {row}]", min(size, _MOST_ROWS)
        while size:
            rows, after, size = await self._portion(answer, after, size)
            for each in rows:
                yield each

    async def count(self, passes: Callable[[JsonText | None], bool]) -> int:
        """Nodes often share their metadata, so a portion sends each text once."""
        answer = """COLLECT {
            UNWIND portion AS n WITH n.metadata AS text, count(*) AS nodes RETURN [text, nodes]
        }"""
        total, after, size = 0, None, _MOST_ROWS
        while size:
            groups, after, size = await self._portion(answer, after, size)
            total += sum(nodes for text, nodes in groups if passes(text))
        return total

    @again_if_vanished
    async def _portion(
        self, answer: str, after: Place | None, size: int
    ) -> tuple[list[Any], Place | None, int]:
        """The answer, the place where it ends, and how many nodes to read next, if any."""
        ordered, parameters = self.ordered(after)
        # A node that changes meanwhile can be met twice.
        [(rows, taken, is_last, end)] = await self.store.read(
            f"""{ordered} WITH collect(DISTINCT {self.node}) AS found, count(*) AS seen
            WITH *, {portion_length("found", self.characters, _CHARACTERS)} AS taken
            WITH found[..taken] AS portion, taken = size(found) AND seen < $size AS is_last
            RETURN {answer}, size(portion), is_last,
                [{self.node} IN portion[-1..] | {self.place}][0]""",
            **parameters,
            size=size,
        )
        if is_last:
            return rows, None, 0
        if None in end:
            raise VanishedError
        # What lies past a cut was read in vain, so large metadata is asked for in small portions.
        return rows, end, min(taken * (8 if taken == size else 2), _MOST_ROWS)
