import pytest

from tests.memory.entities.extracting import read_as_a_model


@pytest.fixture
def cohere(cohere):
    cohere.chat_handler = read_as_a_model
    return cohere


@pytest.fixture
def working(wiped, serve):
    return lambda **settings: serve(background=True, retry_seconds=0.05, **settings)


@pytest.fixture
def paid(working, cohere):
    """A server on which only jobs extract, with the double as their model."""
    return working(background_extractor="none", **cohere.settings)
