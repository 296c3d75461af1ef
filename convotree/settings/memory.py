"""Summaries, entities and context."""

from convotree.settings.source import EnvironmentSettings


class MemorySettings(EnvironmentSettings):
    pass
