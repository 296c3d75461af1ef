import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from convotree.errors import ConvotreeError, LimitExceededError
from convotree.formats import json_stream
from convotree.settings import Settings

SETTINGS = Settings()
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.lists(st.dictionaries(st.text(), VALUES, max_size=3), max_size=5)
LAYOUTS = {
    "lines": lambda records: "\n".join(json.dumps(record) for record in records),
    "spaced lines": lambda records: "\r\n \r\n".join(
        json.dumps(r, ensure_ascii=False) for r in records
    ),
    "list": lambda records: json.dumps(records, ensure_ascii=False),
    "indented list": lambda records: json.dumps(records, indent=2),
    "indented objects": lambda records: "\n".join(json.dumps(r, indent="\t") for r in records),
}


def read(data, chunk=256, limits=SETTINGS):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK_BYTES", chunk)
        return list(json_stream.JsonStream(io.BytesIO(data), limits))


def faults(records):
    return {r.place: str(r.value) for r in records if isinstance(r.value, ConvotreeError)}


def values(records):
    return [record.value for record in records if not isinstance(record.value, ConvotreeError)]


@settings(max_examples=80)
@given(
    OBJECTS,
    st.sampled_from(sorted(LAYOUTS)),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(1, 40),
)
def test_records_are_the_same_wherever_the_chunks_end(records, layout, encoding, chunk):
    data = LAYOUTS[layout](records).encode(encoding)
    assert [record.value for record in read(data, chunk)] == records


@pytest.mark.parametrize("chunk", [1, 7, 4096])
def test_each_damaged_line_is_named_and_the_others_are_read(chunk):
    data = b'oops\n{"a": 1}\n{"cut": [\n{"a": 2}\n{"cut": "sho\n\n{"a": "caf\xe9"}\n{"a": 3}\n{"a"'
    records = read(data, chunk)
    assert values(records) == [{"a": 1}, {"a": 2}, {"a": 3}]
    assert list(faults(records)) == ["line 1", "line 3", "line 5", "line 7", "line 9"]
    assert "UTF-8" in faults(records)["line 7"]


@pytest.mark.parametrize("chunk", [1, 7, 4096])
def test_an_indented_list_goes_on_after_a_damaged_record(chunk):
    text = json.dumps([{"a": [1]}, {"b": {"c": 2}}, {"a": [3]}], indent=2).replace('"c":', '"c"')
    records = read(text.encode(), chunk)
    assert values(records) == [{"a": [1]}, {"a": [3]}]
    assert faults(records) == {
        "record 2 (line 7)": "Not valid JSON: Expecting ':' delimiter on line 9."
    }


@pytest.mark.parametrize(
    "data", [b'[{"a": 1}, {"a": 2', b'[{"a": 1},', b'[{"a": 1}, {"a" 2}, {"a": 3}, {"a": 4}]']
)
def test_a_list_that_cannot_be_read_to_its_end_says_so_once(data):
    records = read(data)
    assert values(records) == [{"a": 1}]
    assert len(records) == 2


def test_a_fault_at_the_very_end_is_not_taken_for_a_cut():
    [fault] = faults(read(b'{"a": 1}\n{"a": 1,}\n')).values()
    assert fault.startswith("Not valid JSON")
    assert fault.endswith("on line 2.")


def test_long_integers_stay_exact_and_nan_is_null():
    assert values(read(b'{"id": 123456789012345678901234567890, "rank": NaN}')) == [
        {"id": 123456789012345678901234567890, "rank": None}
    ]


def test_a_record_that_is_too_large_or_too_deep_is_skipped():
    lists = "[" * 10**6 + "]" * 10**6
    lines = [json.dumps({"a": "x" * 5 * 10**6}), f'{{"a": {lists}}}', '{"a": 1}']
    large, deep, small = read(
        "\n".join(lines).encode(), limits=Settings(max_import_record_bytes=3 * 10**6)
    )
    assert isinstance(large.value, LimitExceededError)
    assert "nested too deeply" in str(deep.value)
    assert small.value == {"a": 1}
