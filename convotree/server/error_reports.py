"""Errors as clients get them: each has a code, and none repeats a value or shows an internal."""

import re
from typing import Any

from graphql import GraphQLError

from convotree.errors import BadInputError, ConvotreeError
from convotree.operations.runtime import log_failure

_LONGEST_MESSAGE = 400

# graphql-core quotes the value that it refuses, which may be a message's text.
_QUOTED_VALUES = [
    (re.compile(pattern, re.DOTALL), replacement)
    for pattern, replacement in (
        (r"(, found| Found): .*", "."),
        (r"(cannot represent [^:]*): .*", r"\1."),
        (r"Value '.*' (does not exist in '\w+' enum\.).*", r"The value \1"),
        (r"^(Syntax Error: .*?(?:String|BlockString|Name|Int|Float)) '.*", r"\1."),
        (r"\.\.$", "."),
    )
]


def report(error: GraphQLError | ConvotreeError) -> dict[str, Any]:
    if isinstance(error, ConvotreeError):
        return {"message": str(error), "extensions": error.extensions}
    cause: BaseException | None = error
    while isinstance(cause, GraphQLError):
        cause = cause.original_error
    if isinstance(cause, ConvotreeError):
        message, code = error.message if error.path is None else str(cause), cause.code
    elif cause is None or error.path is None:
        message, code = error.message, BadInputError.code
    else:
        log_failure("A request", cause)
        message, code = "Something went wrong in the server. Its log says where.", "INTERNAL"
    if cause is None or error.path is None:
        message = _without_values(message)
    return {**error.formatted, "message": message, "extensions": {"code": code}}


def _without_values(message: str) -> str:
    message = message[:_LONGEST_MESSAGE].encode(errors="replace").decode()
    for pattern, replacement in _QUOTED_VALUES:
        message = pattern.sub(replacement, message)
    return message
