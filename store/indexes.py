"""Declares indexes, each as its name and the statement that creates it."""

LONGEST_NEEDLE = 100
"""For a text index: Lucene makes a clause of every three letters, and limits their number."""


def index(name: str, label: str, *properties: str) -> dict[str, str]:
    return {name: f"CREATE INDEX {name} IF NOT EXISTS FOR (n:{label}) ON {_key(properties)}"}


def link_index(name: str, kind: str, *properties: str) -> dict[str, str]:
    return {name: f"CREATE INDEX {name} IF NOT EXISTS FOR ()-[n:{kind}]-() ON {_key(properties)}"}


def text_index(name: str, label: str, text: str) -> dict[str, str]:
    return {name: f"CREATE TEXT INDEX {name} IF NOT EXISTS FOR (n:{label}) ON (n.{text})"}


def unique(name: str, label: str, *properties: str) -> dict[str, str]:
    rule = f"FOR (n:{label}) REQUIRE {_key(properties)} IS UNIQUE"
    return {name: f"CREATE CONSTRAINT {name} IF NOT EXISTS {rule}"}


def _key(properties: tuple[str, ...]) -> str:
    return f"({', '.join(f'n.{name}' for name in properties)})"
