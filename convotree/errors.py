"""The errors that callers see. Their messages never hold conversation text, Cypher or secrets."""

import traceback
from typing import ClassVar


class ConvotreeError(Exception):
    """An expected failure, with a message that is safe to show and to log."""

    code: ClassVar[str] = "INTERNAL"

    @property
    def extensions(self) -> dict[str, object]:
        """What graphql-core copies into the error that it reports."""
        return {"code": self.code}


class BadInputError(ConvotreeError):
    code = "BAD_INPUT"


class NotFoundError(ConvotreeError):
    code = "NOT_FOUND"


class ConflictError(ConvotreeError):
    code = "CONFLICT"


class UnauthenticatedError(ConvotreeError):
    code = "UNAUTHENTICATED"


class ForbiddenError(ConvotreeError):
    code = "FORBIDDEN"


class LimitExceededError(ConvotreeError):
    code = "LIMIT_EXCEEDED"


class UnavailableError(ConvotreeError):
    """Try again. A write may have happened."""

    code = "UNAVAILABLE"


class SetupError(ConvotreeError):
    """A command cannot start. The message is one line that names the cause."""


def places_of(error: BaseException) -> str:
    """An error's traceback, without the source lines."""
    frames = traceback.extract_tb(error.__traceback__)
    return "".join(f"\n  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames)
