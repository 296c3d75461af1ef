"""What stages and jobs make of a failure: whose fault it is, and when to try again."""

from convotree.errors import UnavailableError
from convotree.models.protocols import ModelError, ModelInputError

_LONGEST_DELAY_FACTOR = 32


def is_outage(error: Exception) -> bool:
    """Whether any other input would have failed too."""
    return isinstance(error, UnavailableError) and not isinstance(error, ModelInputError)


def asked_delay(error: Exception) -> float | None:
    """The seconds that a model's service asked us to wait, if it did."""
    return error.retry_after if isinstance(error, ModelError) else None


def retry_delay(first_seconds: float, failures: int) -> float:
    return first_seconds * min(1 << min(failures - 1, 16), _LONGEST_DELAY_FACTOR)
