"""Passages, snippets and the dates that queries name."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convotree.memory.passages import passage_spans, snippet
from convotree.memory.periods import Period, split_period

RUNS = st.lists(
    st.tuples(st.sampled_from(["a", "ab ", " ", "\n", "語", "🎉", "x. "]), st.integers(1, 1500)),
    max_size=6,
)


@given(RUNS)
def test_passages_cover_all_text_and_are_short_and_never_blank(runs):
    content = "".join(piece * times for piece, times in runs)
    uncovered = list(content)
    for start, end in passage_spans(content):
        assert content[start:end].strip()
        assert len(content[start:end].encode()) <= 900
        uncovered[start:end] = " " * len(content[start:end])
    assert not "".join(uncovered).strip()


@pytest.mark.parametrize(
    ("filler", "needle", "term"),
    [("lorem ipsum ", "the walrus", "walrus"), ("あいう。", "田中", "田中")],
)
@pytest.mark.parametrize(("before", "after"), [(0, 70), (45, 45), (90, 0)])
def test_a_snippet_is_a_short_stretch_around_the_match(filler, needle, term, before, after):
    passage = f"{filler * before}{needle} {filler * after}{filler * 10 * (not before)}"
    shown = snippet(passage, {term: 1})
    assert needle in shown
    assert shown in passage
    assert len(shown) <= 330


@pytest.mark.parametrize(
    ("query", "period"),
    [
        ("what happened on 2023-05-08", Period(2023, 5, 8)),
        ("on the 8th of May, 2023", Period(2023, 5, 8)),
        ("October 13, 2023", Period(2023, 10, 13)),
        ("since March", Period(None, 3, None)),
        ("July 2023", Period(2023, 7, None)),
        ("in 2021", Period(2021, None, None)),
        ("may I march on", None),
        ("error 2021", None),
    ],
)
def test_a_query_can_name_a_period(query, period):
    assert split_period(query)[0] == period


def test_the_days_after_a_period_are_close_to_it():
    days = [date(2023, 11, 30), date(2023, 12, 31), date(2024, 1, 3), date(2024, 1, 20)]
    assert [Period(None, 12, None).closeness(day) for day in days] == [0, 1, 0.5, 0]
    assert Period(2023, 2, 31).tags() == []
