"""Summaries, entities and context."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from convotree.settings.source import EnvironmentSettings


class MemorySettings(EnvironmentSettings):
    summary_window_tokens: int = Field(32_000, ge=200)
    """The most that one call gives a summarizer to read."""
    summarizer_timeout_seconds: PositiveFloat = 120
    """For one call of a named summarizer."""

    background_extractor: Literal["spacy", "cohere", "none"] = "spacy"
    spacy_model: str | None = None
    """An installed pipeline's name, or a folder. By default `en_core_web_sm` is fetched."""
    extraction_characters: PositiveInt = 100_000
    """How far into a message entities are looked for."""
