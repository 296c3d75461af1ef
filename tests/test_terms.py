"""A query finds a text when they share terms."""

import pytest

from convotree.memory.terms import terms


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("running", "She runs."),
        ("cafe", "Meet at the CAFÉ"),
        ("Ada", "Ada\u2019s laptop"),
        ("loader", "see src/app/loader.py:12"),
        ("ERR_CONN_RESET", "got err_conn_reset again"),
        ("user name", "call getUserName()"),
        ("getusername", "call getUserName()"),
        ("C++", "I write C++, mostly"),
        ("田中", "昨日田中さんに会いました"),
        ("김민수", "김민수는 학생이다"),
        ("猫", "我的猫很好"),
        ("किताब", "यह किताब अच्छी है।"),
        ("to be or not", "To be, or not to be"),
        ("🎉", "shipped🎉🎉"),
    ],
)
def test_the_text_has_every_term_of_the_query(query, text):
    assert terms(query)
    assert set(terms(query)) <= set(terms(text))


def test_compounds_are_kept_whole_as_well():
    assert terms("C++ C# v1.2") == ["c++", "c", "c#", "c", "v1.2", "v1", "2"]


def test_a_very_long_word_gives_one_short_term():
    assert terms("x" * 100_000) == ["x" * 100]
