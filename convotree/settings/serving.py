"""How a server process logs and stops."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from convotree.settings.source import EnvironmentSettings


class ServingSettings(EnvironmentSettings):
    log_format: Literal["text", "json"] | None = None
    """By default text on a terminal, and otherwise JSON."""
    log_requests: bool = False
    slow_request_seconds: PositiveFloat = 5
    lame_duck_seconds: NonNegativeInt = 0
    shutdown_seconds: PositiveInt = 30
