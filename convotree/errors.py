"""The errors that callers see. Their messages never hold conversation text, Cypher or secrets."""

import logging
import traceback
from typing import ClassVar

logger = logging.getLogger("convotree")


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


class StatementError(Exception):
    """Neo4j refused a statement. Only its code is kept: its message quotes Cypher and values."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


def places_of(error: BaseException) -> str:
    """An error's traceback, without the source lines."""
    frames = traceback.extract_tb(error.__traceback__)
    return "".join(f"\n  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames)


def log_failure(subject: str, error: BaseException) -> str:
    """Logs an error and describes it. An unexpected one's own message may quote a conversation."""
    if isinstance(error, ConvotreeError):
        logger.warning("%s failed: %s", subject, error)
        return str(error)
    cause = error.code if isinstance(error, StatementError) else type(error).__name__
    logger.error("%s failed with %s%s", subject, cause, places_of(error))
    return f"Internal error ({cause})."
