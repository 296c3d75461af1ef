"""Embedding, reranking and background work."""

from convotree.settings.source import EnvironmentSettings


class SearchSettings(EnvironmentSettings):
    background: bool = True
