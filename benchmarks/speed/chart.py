"""Draws each row's ratio as a bar, with a mark at its goal."""

from collections.abc import Sequence
from html import escape
from math import log2

from benchmarks.speed.results import Result

WIDTH, LEFT, TOP, LINE, PER_DOUBLING = 760, 250, 52, 26, 90
TICKS = (0.5, 1, 2, 4, 8, 16)


def _x(ratio: float) -> int:
    return round(LEFT + PER_DOUBLING * log2(max(ratio, TICKS[0]) / TICKS[0]))


def svg(results: Sequence[Result]) -> str:
    bottom = TOP + LINE * len(results)
    shapes = [
        f'<rect width="{WIDTH}" height="{bottom + 28}" fill="#fff"/>',
        '<text x="12" y="22" font-weight="bold">Times as fast as the faster peer</text>',
        '<text x="12" y="40" fill="#555">A black mark is the goal. Orange falls short.</text>',
    ]
    for tick in TICKS:
        shapes += [
            f'<path d="M{_x(tick)} {TOP}V{bottom}" stroke="#{"555" if tick == 1 else "ddd"}"/>',
            f'<text x="{_x(tick)}" y="{bottom + 18}" text-anchor="middle">{tick}</text>',
        ]
    for line, result in enumerate(results):
        y, end, goal = TOP + LINE * line, _x(result.ratio), _x(result.row.target)
        colour = "#2b7bba" if result.ratio >= result.row.target else "#e08a3c"
        shapes += [
            f'<text x="12" y="{y + 18}">{escape(result.row.title)}</text>',
            f'<path d="M{_x(1)} {y + 13}H{end}" stroke="{colour}" stroke-width="16"/>',
            f'<path d="M{goal} {y + 2}v22" stroke="#000" stroke-width="2"/>',
            f'<text x="{max(end, goal) + 8}" y="{y + 18}">{result.ratio:.2f}</text>',
        ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 28}"'
            f' width="{WIDTH}" font-family="sans-serif" font-size="13">',
            *shapes,
            "</svg>\n",
        ]
    )
