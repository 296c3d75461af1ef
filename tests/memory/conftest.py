import pytest

from tests.support.cohere_double import CohereDouble


@pytest.fixture
def cohere():
    with CohereDouble() as double:
        yield double
