"""Whatever is wrong with a file, reading it gives sessions or our own errors, and never a crash."""

import io
import json
import random
import zipfile
from contextlib import ExitStack, suppress
from itertools import product
from tempfile import TemporaryFile

import pytest

from convotree.errors import ConvotreeError
from convotree.formats.json_stream import JsonStream
from convotree.formats.reading import read_records
from convotree.formats.sources import Unpacker, readable
from convotree.settings import Settings
from convotree.store.rows import message_properties
from tests.support import histories

SETTINGS = Settings()
ODD_VALUES = [
    None,
    True,
    -1,
    1e300,
    10**30,
    "",
    "x",
    "\ud800",
    [],
    [None],
    [[]],
    ["x"],
    {},
    {"x": {}},
]
SAMPLES = {
    "chatgpt": [histories.tides(), histories.chatgpt_with_tools()],
    "claude": [histories.claude_chat()],
    "lists": [histories.openai_chat(), histories.sharegpt_chat()],
    "log": [histories.chat("Hi", response={"choices": [{"message": {"role": "ai", "text": "A"}}]})],
    "bare messages": histories.openai_chat()["messages"],
    "oasst": [histories.oasst_tree(), *histories.oasst_messages("flat")],
}


def read(data):
    with suppress(ConvotreeError), ExitStack() as resources, TemporaryFile() as saved:
        saved.write(data)
        for source in Unpacker(SETTINGS, resources).stream("file", saved):
            with readable(), source.open() as file:
                for reading in read_records(JsonStream(file, SETTINGS), SETTINGS, None, None):
                    yield reading.result


def slots(value):
    """Each container with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@pytest.mark.parametrize("name", SAMPLES)
def test_any_field_may_hold_any_value(name):
    records, chance, outcomes = json.loads(json.dumps(SAMPLES[name])), random.Random(1), set()
    for container, key in list(slots(records)):
        original = container[key]
        for container[key] in chance.sample(ODD_VALUES, 3):
            for result in read(json.dumps(records).encode()):
                outcomes.add(isinstance(result, ConvotreeError))
                if not isinstance(result, ConvotreeError):
                    nodes = [message_properties(item.message) for item in result.messages]
                    json.dumps([result.title, result.metadata, nodes], ensure_ascii=False).encode()
        container[key] = original
    assert outcomes == {True, False}


def test_a_record_that_is_too_deep_costs_no_other(api):
    """Python can parse some of these depths and not write them. Which, depends on its build."""
    starts = ['{"message_id": "a", "role": "prompter", "text": "Hi", "extra": ', '{"type": ']
    sound = json.dumps(histories.chat("Hi"))
    for start, depth in product(starts, [2000, *range(10_000, 100_001, 5000)]):
        deep = start + '{"a":' * depth + "0" + "}" * (depth + 1)
        outcome = api.http.post("/import", content=f"{sound}\n{deep}\n{sound}").json()
        assert outcome["messages"] + outcome["existing"] == 2, outcome
        assert [error["place"][-6:] for error in outcome["errors"]] == ["line 2"]


def test_any_byte_of_an_archive_may_be_wrong():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", json.dumps([histories.chat("Hi")]))
    whole = buffer.getvalue()
    loaded = [
        any(read(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]))
        for place in range(len(whole))
    ]
    assert set(loaded) == {True, False}
