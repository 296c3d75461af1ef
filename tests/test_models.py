"""The model adapters: Cohere's SDK against the double, and the real local model."""

import asyncio
import json
import time

import numpy as np
import pytest

from convotree.models.catalog import DEFAULT_COHERE_MODEL, DEFAULT_LOCAL_MODEL, Models
from convotree.models.protocols import ModelError, ModelInputError
from convotree.settings import Settings
from tests.support.cohere_double import HANG, vector_of


def use(action, **settings):
    async def run():
        models = Models(Settings(**settings))
        try:
            return await action(models)
        finally:
            await models.close()

    return asyncio.run(run())


def embed(texts, model=DEFAULT_COHERE_MODEL, **settings):
    return use(lambda models: models.embedder(model).embed_documents(texts), **settings)


def test_cohere_gets_at_most_96_texts_a_call_and_their_order_is_kept(cohere):
    texts = [f"text {number}" for number in range(200)]
    vectors = embed(texts, **cohere.settings)
    assert [len(body["texts"]) for body in cohere.requests["embed"]] == [96, 96, 8]
    assert {body["input_type"] for body in cohere.requests["embed"]} == {"search_document"}
    assert np.allclose(vectors, [vector_of(text, 1024) for text in texts])


def test_a_rate_limit_is_waited_out(cohere):
    cohere.fail("embed", 429, retry_after=1)
    started = time.monotonic()
    assert embed(["hello"], **cohere.settings).shape == (1, 1024)
    assert time.monotonic() - started >= 1


def test_a_bad_key_is_named(cohere):
    with pytest.raises(ModelError, match="401: check CO_API_KEY"):
        embed(["hello"], **{**cohere.settings, "cohere_api_key": "wrong"})


def test_a_hang_ends_at_the_timeout(cohere):
    cohere.fail("embed", HANG)
    with pytest.raises(ModelError, match="did not answer"):
        embed(["hello"], cohere_timeout_seconds=0.2, **cohere.settings)


def test_a_refusal_does_not_quote_the_text(cohere):
    cohere.refused_text = "secret"
    with pytest.raises(ModelInputError) as refusal:
        embed(["my secret"], **cohere.settings)
    assert "secret" not in str(refusal.value)


def test_reranking_scores_documents_in_the_order_given(cohere):
    scores = use(lambda m: m.reranker.rerank("red", ["blue", "red", "red car"]), **cohere.settings)
    assert scores == [0, 1, 0.5]


def test_chat_is_held_to_a_schema(cohere):
    schema = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
    cohere.reply({"a": "b"})
    answer = use(
        lambda m: m.chat.reply("Answer in JSON.", "Hi", max_tokens=9, schema=schema),
        **cohere.settings,
    )
    assert json.loads(answer) == {"a": "b"}
    assert cohere.requests["chat"][0]["response_format"] == {
        "type": "json_object",
        "json_schema": schema,
    }


@pytest.mark.parametrize("finish_reason", ["MAX_TOKENS", "ERROR", "TIMEOUT"])
def test_an_unfinished_reply_is_an_error(cohere, finish_reason):
    cohere.reply("Half of", finish_reason)
    with pytest.raises(ModelInputError, match=finish_reason):
        use(lambda m: m.chat.reply("Summarize.", "Hi", max_tokens=9), **cohere.settings)


def test_the_local_model_puts_like_with_like():
    dog, puppy, tax = embed(["My dog barks", "A noisy puppy", "File taxes"], DEFAULT_LOCAL_MODEL)
    assert dog @ dog == pytest.approx(1, abs=1e-5)
    assert dog @ puppy > dog @ tax + 0.3


def test_a_missing_local_model_says_what_is_missing(tmp_path):
    with pytest.raises(ModelError, match=r"has no tokenizer\.json"):
        embed(["hello"], str(tmp_path))
