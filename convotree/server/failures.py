"""Turns the failures in a finished result into errors and nulls, by GraphQL's rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from graphql import GraphQLError, located_error

from convotree.server.selections import Field, Selection

type Row = dict[str, Any]
type _Path = tuple[str | int, ...]


@dataclass(slots=True)
class Failure:
    """Stands in a result where a value could not be had."""

    error: Exception


class _MissingError(Exception):
    """A required value is null, and so its parent must be."""


def resolve_failures(
    root: Row, filled: Iterable[tuple[Selection, list[Row]]]
) -> tuple[Row | None, list[GraphQLError]]:
    """`filled` gives the fields of every row under `root`, and of `root` itself."""
    fields_of = {id(row): fields for fields, rows in filled for row in rows}
    errors: list[GraphQLError] = []

    def of_row(row: Row, path: _Path) -> Row:
        for field in fields_of[id(row)]:
            key = field.key
            row[key] = of_value(row[key], field, (*path, key), field.is_required)
        return row

    def of_value(value: Any, field: Field, path: _Path, is_required: bool) -> Any:
        if value is None and is_required:
            value = Failure(TypeError(f"The required field {field.name} is null."))
        try:
            if isinstance(value, Failure):
                errors.append(located_error(value.error, field.nodes, path))
                raise _MissingError
            if field.is_list and isinstance(value, list):
                return [
                    of_value(item, field, (*path, index), field.are_items_required)
                    for index, item in enumerate(value)
                ]
            return of_row(value, path) if field.is_object and value is not None else value
        except _MissingError:
            if is_required:
                raise
            return None

    try:
        return of_row(root, ()), errors
    except _MissingError:
        return None, errors
