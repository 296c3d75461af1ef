"""Background work."""

from pydantic import PositiveFloat, PositiveInt

from convotree.settings.source import EnvironmentSettings


class BackgroundSettings(EnvironmentSettings):
    background: bool = True
    """False leaves indexing, extraction and jobs to other server processes."""
    poll_seconds: PositiveFloat = 1
    retry_seconds: PositiveFloat = 1
    """The first delay after a failure. It doubles, up to 32 times this."""
    max_attempts: PositiveInt = 4
