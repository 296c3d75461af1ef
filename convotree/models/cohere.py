"""Cohere's embedding, reranking and chat models, through its SDK."""

import asyncio
import base64
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from convotree import telemetry
from convotree.models.protocols import ModelError, ModelInputError, Vector, Vectors

if TYPE_CHECKING:
    from cohere import AsyncClientV2
    from cohere.core import ApiError

PREFIX = "cohere:"
_MAX_TEXTS_PER_CALL = 96
_INPUT_STATUSES = (400, 413, 422)
_STATUS_HINTS = {
    401: "check CO_API_KEY",
    402: "check the account's billing",
    403: "check CO_API_KEY",
    404: "check the model's name",
    429: "its rate limit was reached",
    498: "check CO_API_KEY",
}


class CohereConnection:
    """One SDK client for all three models. It is made on first use: the import takes a second."""

    def __init__(self, api_key: str, url: str | None) -> None:
        self._api_key = api_key
        self._url = url
        self._client: AsyncClientV2 | None = None
        self._opening = asyncio.Lock()

    async def open(self) -> AsyncClientV2:
        async with self._opening:
            self._client = self._client or await asyncio.to_thread(self._new_client)
        return self._client

    @asynccontextmanager
    async def call(self, task: str, seconds: float) -> AsyncIterator[AsyncClientV2]:
        """Failures become ModelErrors. `seconds` covers the SDK's own retries too."""
        client = await self.open()
        import httpx
        from cohere.core import ApiError, ParsingError

        # `from None` throughout: Cohere's replies can quote the text that was sent.
        try:
            with telemetry.MODEL_CALLS("cohere", task):
                async with asyncio.timeout(seconds):
                    yield client
        except ApiError as error:
            raise _refusal(error) from None
        except TimeoutError, httpx.TimeoutException:
            raise ModelError(f"Cohere did not answer within {seconds:g} seconds.") from None
        except httpx.HTTPError as error:
            raise ModelError(f"Cohere could not be reached ({type(error).__name__}).") from None
        except ParsingError, AttributeError, LookupError, TypeError, ValueError:
            raise ModelError("Cohere's reply was not in the expected form.") from None

    async def close(self) -> None:
        if self._client:
            await self._client.__aexit__(None, None, None)  # type: ignore[no-untyped-call]

    def _new_client(self) -> AsyncClientV2:
        from cohere import AsyncClientV2

        return AsyncClientV2(
            self._api_key, base_url=self._url, log_warning_experimental_features=False
        )


def _refusal(error: ApiError) -> ModelError:
    status = error.status_code or 0
    if status in _INPUT_STATUSES:
        return ModelInputError(f"Cohere refused the input (HTTP {status}).")
    hint = f": {_STATUS_HINTS[status]}" if status in _STATUS_HINTS else ""
    wait = (error.headers or {}).get("retry-after", "")
    return ModelError(
        f"Cohere answered HTTP {status}{hint}.", int(wait) if wait.isdigit() else None
    )


class CohereEmbedder:
    is_local = False

    def __init__(self, connection: CohereConnection, name: str, width: int, seconds: float) -> None:
        self.name = name
        self._connection = connection
        self._width = width
        self._seconds = seconds

    async def dimensions(self) -> int:
        await self._connection.open()
        return self._width

    async def embed_query(self, text: str) -> Vector:
        vector: Vector = (await self._embed([text], "search_query"))[0]
        return vector

    async def embed_documents(self, texts: Sequence[str]) -> Vectors:
        vectors = np.empty((len(texts), self._width), np.float32)
        for start in range(0, len(texts), _MAX_TEXTS_PER_CALL):
            call = slice(start, start + _MAX_TEXTS_PER_CALL)
            vectors[call] = await self._embed(texts[call], "search_document")
        return vectors

    async def _embed(self, texts: Sequence[str], input_type: str) -> Vectors:
        async with self._connection.call("embed", self._seconds) as client:
            # Floats would cost the event loop 0.4 s a call in the SDK's parser.
            response = await client.embed(
                model=self.name.removeprefix(PREFIX),
                texts=list(texts),
                input_type=input_type,
                output_dimension=self._width,
                embedding_types=["base64"],
                truncate="END",
            )
            packed = b"".join(map(base64.b64decode, response.embeddings.base64 or ()))
            vectors = np.frombuffer(packed, "<f4").reshape(len(texts), self._width)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths).all() and lengths.all()):
            raise ModelInputError("Cohere returned a vector that cannot be compared.")
        return (vectors / lengths).astype(np.float32)  # type: ignore[no-any-return]


@dataclass(frozen=True, slots=True)
class CohereReranker:
    connection: CohereConnection
    name: str
    seconds: float

    async def rerank(self, query: str, documents: Sequence[str]) -> list[float]:
        async with self.connection.call("rerank", self.seconds) as client:
            response = await client.rerank(model=self.name, query=query, documents=list(documents))
            scores = {result.index: result.relevance_score for result in response.results}
            return [float(scores[index]) for index in range(len(documents))]


@dataclass(slots=True)
class CohereChat:
    connection: CohereConnection
    name: str
    seconds: float

    async def reply(
        self,
        instructions: str,
        text: str,
        *,
        max_tokens: int,
        schema: Mapping[str, object] | None = None,
    ) -> str:
        async with self.connection.call("chat", self.seconds) as client:
            import cohere

            response = await client.chat(
                model=self.name,
                messages=[
                    cohere.SystemChatMessageV2(content=instructions),
                    cohere.UserChatMessageV2(content=text),
                ],
                max_tokens=max_tokens,
                temperature=0,
                response_format=cohere.JsonObjectResponseFormatV2(json_schema=dict(schema))
                if schema
                else cohere.TextResponseFormatV2(),
            )
            if response.finish_reason != "COMPLETE":
                raise ModelInputError(f"Cohere's reply was cut short ({response.finish_reason}).")
            parts = response.message.content or ()
            return "".join(part.text for part in parts if part.type == "text")
