"""Errors as clients get them: each has a code, and none repeats a value or shows an internal."""

import re
from typing import Any

from graphql import GraphQLError

from convotree import telemetry
from convotree.errors import BadInputError, ConvotreeError, log_failure
from convotree.schema.root import executable

_LONGEST_MESSAGE = 400


def unknown_field(input_type: str) -> str:
    """An unknown field's name may be text that went in the wrong place, so these stand for it."""
    fields = getattr(executable.get_type(input_type), "fields", ())
    return f"A field is unknown. {input_type} has {', '.join(fields)}."


# graphql-core quotes the value that it refuses, which may be a message's text.
_QUOTED_VALUES = [
    (re.compile(pattern, re.DOTALL), replacement)
    for pattern, replacement in (
        (
            r"Expected value of type '(\w+)' not to include unknown field .*",
            lambda found: unknown_field(found[1]),
        ),
        (r"(There can be only one input field) named .*", r"\1 of each name."),
        (r"([,;] found| Found): .*", "."),
        (r"(cannot represent [^:]*): .*", r"\1."),
        (r"Value '.*' (does not exist in '\w+' enum\.).*", r"The value \1"),
        # The same, where the cut to length has taken its ending.
        (r"Value '.*", "The value does not exist in its enum."),
        (r"^(Syntax Error: .*?(?:String|BlockString|Name|Int|Float)) '.*", r"\1."),
        (r"^(Syntax Error: Invalid (?:number|Unicode escape sequence)).*", r"\1."),
        (r"\.\.$", "."),
    )
]


class ReportedError(Exception):
    """Ends an operation before it starts, or in mid-stream, with what its client is to be told."""

    def __init__(self, reports: list[dict[str, Any]]) -> None:
        self.reports = reports

    @classmethod
    def of(cls, *errors: Exception) -> ReportedError:
        return cls([report(error) for error in errors])


class _MaskedError(ConvotreeError):
    """Stands in for an unexpected error. The request's id finds that one in the log."""

    @property
    def extensions(self) -> dict[str, object]:
        return {**super().extensions, "requestId": telemetry.request_id.get()}


def report(error: Exception) -> dict[str, Any]:
    """Any error as an entry of a response's `errors`."""
    shown = shown_for(error)
    place = error.formatted if isinstance(error, GraphQLError) else {}
    telemetry.ERRORS.labels(shown.code).inc()
    return {**place, "message": str(shown), "extensions": shown.extensions}


def shown_for(error: BaseException) -> ConvotreeError:
    """What a client may see of an error. An unexpected one is logged, and masked."""
    if isinstance(error, ConvotreeError):
        return error
    if not isinstance(error, GraphQLError):
        return _masked(error)
    cause: BaseException | None = error
    while isinstance(cause, GraphQLError):
        cause = cause.original_error
    if cause is not None and error.path is not None:
        return shown_for(cause)
    kind = type(cause) if isinstance(cause, ConvotreeError) else BadInputError
    return kind(_without_values(error.message))


def _masked(error: BaseException) -> _MaskedError:
    log_failure("A request", error)
    request_id = telemetry.request_id.get()
    return _MaskedError(f"Something went wrong in the server. Its log has request {request_id}.")


def _without_values(message: str) -> str:
    message = message[:_LONGEST_MESSAGE].encode(errors="replace").decode()
    for pattern, replacement in _QUOTED_VALUES:
        message = pattern.sub(replacement, message)
    return message
