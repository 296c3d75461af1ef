"""What stages and jobs make of a failure: whose fault it is, when to try again, what to say."""

import logging
import traceback

from convotree.errors import ConvotreeError, UnavailableError
from convotree.models.protocols import ModelError, ModelInputError
from convotree.store.database import StatementError

_LONGEST_DELAY_FACTOR = 32
_log = logging.getLogger("convotree.background")


def is_outage(error: Exception) -> bool:
    """Whether any other input would have failed too."""
    return isinstance(error, UnavailableError) and not isinstance(error, ModelInputError)


def asked_delay(error: Exception) -> float | None:
    """The seconds that a model's service asked us to wait, if it did."""
    return error.retry_after if isinstance(error, ModelError) else None


def retry_delay(first_seconds: float, failures: int) -> float:
    return first_seconds * min(1 << min(failures - 1, 16), _LONGEST_DELAY_FACTOR)


def report(subject: str, error: Exception) -> str:
    """Log a failure, and describe it without the message text that an exception can quote."""
    if isinstance(error, ConvotreeError):
        _log.warning("%s: %s", subject, error)
        return str(error)
    kind = error.code if isinstance(error, StatementError) else type(error).__name__
    _log.error("%s: %s\n%s", subject, kind, "".join(traceback.format_tb(error.__traceback__)))
    return f"Internal error ({kind})."
