import pytest

from convotree import create_app
from tests.support.api import hosted

# A search's wait is generous here, so that a loaded machine fails no test.
WORKING = {
    "background_extractor": "none",
    "background": True,
    "poll_seconds": 0.1,
    "retry_seconds": 0.05,
    "index_wait_seconds": 25,
}


@pytest.fixture
def start(wiped, make_settings):
    """Makes a server with background work, to be entered with `with`."""
    return lambda **settings: hosted(create_app(make_settings(**WORKING | settings)))


@pytest.fixture
def api(start):
    with start() as server:
        yield server


@pytest.fixture
def remote(cohere, start):
    """A server that embeds with the double of Cohere."""
    with start(**cohere.settings, embedding_dimensions=256) as server:
        yield server
