"""The docs' examples run, their links lead somewhere, and they name every setting."""

import json
import re
from pathlib import Path

import pytest
from graphql import parse, validate

from convotree import Settings
from convotree.schema.root import executable

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Each GraphQL block, with the variables and the answer that follow it."""
    found = []
    for kind, text in re.findall(r"^```(.*)\n((?:.*\n)*?)```", page.read_text(), re.MULTILINE):
        if kind == "graphql":
            found.append({"document": text, "json variables": "{}"})
        elif found and kind.startswith("json"):
            found[-1][kind] = text
    return found


@pytest.mark.parametrize("name", ["README.md", "docs/api.md"])
def test_examples_give_the_answers_shown(api, name):
    compared = 0
    for example in examples(ROOT / name):
        response = api.send(example["document"], **json.loads(example["json variables"]))
        shown = json.loads(example.get("json", "{}"))
        codes = [[e["extensions"]["code"] for e in r.get("errors", [])] for r in (response, shown)]
        assert codes[0] == codes[1], response
        if shown:
            assert response["data"] == shown["data"]
            compared += 1
    assert compared


def test_every_example_is_valid():
    documents = [example["document"] for page in PAGES for example in examples(page)]
    assert documents
    assert [
        error.message for text in documents for error in validate(executable, parse(text))
    ] == []


def test_links_lead_to_files():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert links
    assert [str(link) for link in links if not link.exists()] == []


def test_every_setting_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    variables = [
        field.validation_alias or f"CONVOTREE_{name.upper()}"
        for name, field in Settings.model_fields.items()
    ]
    assert [variable for variable in variables if f"`{variable}`" not in text] == []
