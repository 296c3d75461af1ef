"""What a failed call raises."""


class ConvotreeError(Exception):
    """`code` is the API's: BAD_INPUT, FORBIDDEN, LIMIT_EXCEEDED and so on."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class NotFoundError(ConvotreeError):
    """What was to be changed does not exist."""


class ConflictError(ConvotreeError):
    """The head has moved, or an id is taken."""


class UnavailableError(ConvotreeError):
    """No answer came, after any retries that were safe. A write may have happened."""


_BY_CODE = {"NOT_FOUND": NotFoundError, "CONFLICT": ConflictError, "UNAVAILABLE": UnavailableError}


def error_for(code: str, message: str) -> ConvotreeError:
    return _BY_CODE.get(code, ConvotreeError)(code, message)
