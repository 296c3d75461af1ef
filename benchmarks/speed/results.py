"""One measured row, and its line in the printed table."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks.speed.workload import Row

OURS, LIBRARY, NODE, FLOOR = SIDES = ("convotree", "library", "@neo4j/graphql", "floor")
HEADER = f"{'':32}{''.join(f'{side:>16}' for side in SIDES)}{'ratio':>8}{'target':>8}"


@dataclass(frozen=True)
class Result:
    row: Row
    costs: Mapping[str, float]
    """Each side's seconds for one call, or for one message in a batch."""
    remarks: list[str]

    @property
    def ratio(self) -> float:
        return self.ratio_of(OURS)

    def ratio_of(self, side: str) -> float:
        return (
            min(self.costs[peer] for peer in self.costs.keys() - {OURS, FLOOR}) / self.costs[side]
        )

    def __str__(self) -> str:
        row = self.row
        cells = {
            side: f"{1 / cost:,.0f}/s" if row.is_rate else f"{cost * 1000:,.2f} ms"
            for side, cost in self.costs.items()
        }
        line = f"{row.title:32}" + "".join(f"{cells.get(side, '-'):>16}" for side in SIDES)
        if len(cells) > 1:
            verdict = "met" if self.ratio >= row.target else "MISSED"
            line += f"{self.ratio:8.2f}{row.target:8}  {verdict:6}"
        if FLOOR in cells:
            line += f"  (the floor's ratio {self.ratio_of(FLOOR):.2f})"
        return line + "".join(f"  ({remark})" for remark in self.remarks)
