import json
import re

import pytest


def answer_as_a_model(request):
    """A summary repeats its transcript. Names are in [brackets], and the first knows the last."""
    given = json.loads(request["messages"][1]["content"])
    if "transcript" in given:
        return given["transcript"]
    reply = {"entities": [], "relations": []}
    for item in given:
        where, names = {"message": item["message"]}, re.findall(r"\[(.*?)\]", item["text"])
        reply["entities"] += [where | {"name": name, "type": "PERSON"} for name in names]
        if len(names) > 1:
            reply["relations"].append(
                where | {"source": names[0], "target": names[-1], "type": "knows"}
            )
    return reply


@pytest.fixture
def cohere(cohere):
    cohere.chat_handler = answer_as_a_model
    return cohere


@pytest.fixture
def remembering(wiped, serve, cohere):
    """Starts a server that indexes and extracts in the background, with Cohere's double."""
    working = {
        "background": True,
        "background_extractor": "cohere",
        "embedding_dimensions": 256,
        "poll_seconds": 0.1,
        "retry_seconds": 0.05,
        "index_wait_seconds": 25,
    }
    return lambda **settings: serve(**working | cohere.settings | settings)
