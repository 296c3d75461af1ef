"""Import and export."""

from convotree.settings.source import EnvironmentSettings


class TransferSettings(EnvironmentSettings):
    pass
