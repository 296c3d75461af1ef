"""What the rest of the program may ask of a model."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from convotree.errors import UnavailableError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

type Vectors = NDArray[np.float32]
"""A row of unit length for each text."""

type Vector = NDArray[np.float32]


class ModelError(UnavailableError):
    """The model cannot be used just now, whatever the input."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ModelInputError(ModelError):
    """The model refused this input or failed to answer it. Other input may still work."""


class Embedder(Protocol):
    name: str
    is_local: bool

    async def dimensions(self) -> int:
        """The width of the vectors. Loads the model if need be."""

    async def embed_documents(self, texts: Sequence[str]) -> Vectors:
        """Any number of texts, none of them blank."""

    async def embed_query(self, text: str) -> Vector: ...


class Reranker(Protocol):
    async def rerank(self, query: str, documents: Sequence[str]) -> list[float]:
        """A relevance from 0 to 1 for each document, in the order given. No blank documents."""


class Chat(Protocol):
    name: str

    async def reply(
        self,
        instructions: str,
        text: str,
        *,
        max_tokens: int,
        schema: Mapping[str, object] | None = None,
    ) -> str:
        """The whole answer: one that was cut off is a ModelInputError.

        With a JSON `schema` the model is held to it, and the caller still validates the answer.
        """
