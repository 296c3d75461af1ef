"""The models that the settings make available."""

from convotree.models.cohere import (
    PREFIX,
    CohereChat,
    CohereConnection,
    CohereEmbedder,
    CohereReranker,
)
from convotree.models.local import LocalEmbedder
from convotree.models.protocols import Chat, Embedder, ModelError, Reranker
from convotree.settings.search import SearchSettings

DEFAULT_LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_COHERE_MODEL = PREFIX + "embed-v4.0"
_NO_KEY = (
    "The embedding model is {}, but CO_API_KEY is not set. "
    "Set it, or switch to a local model with `convotree reembed`."
)


class Models:
    """Nothing is loaded or contacted until it is used. `chat` and `reranker` need a Cohere key."""

    def __init__(self, settings: SearchSettings) -> None:
        self._settings = settings
        self._local: dict[str, LocalEmbedder] = {}
        self._cohere: CohereConnection | None = None
        self.chat: Chat | None = None
        self.reranker: Reranker | None = None
        if key := settings.cohere_api_key:
            self._cohere = cohere = CohereConnection(
                key.get_secret_value(), settings.cohere_api_url
            )
            self.chat = CohereChat(cohere, settings.chat_model, settings.chat_timeout_seconds)
            self.reranker = CohereReranker(
                cohere, settings.rerank_model, settings.cohere_timeout_seconds
            )

    @property
    def preferred_embedding_model(self) -> str:
        """What a new database takes, and what `convotree reembed` switches to."""
        default = DEFAULT_COHERE_MODEL if self._cohere else DEFAULT_LOCAL_MODEL
        return self._settings.embedding_model or default

    @property
    def asked_dimensions(self) -> int | None:
        """None when the preferred model is local, and so has a width of its own."""
        is_cohere = self.preferred_embedding_model.startswith(PREFIX)
        return self._settings.embedding_dimensions if is_cohere else None

    def embedder(self, name: str, dimensions: int | None = None) -> Embedder:
        settings = self._settings
        if not name.startswith(PREFIX):
            if name not in self._local:
                self._local[name] = LocalEmbedder(name, settings.embedding_threads)
            return self._local[name]
        if not self._cohere:
            raise ModelError(_NO_KEY.format(name))
        width = dimensions or settings.embedding_dimensions
        return CohereEmbedder(self._cohere, name, width, settings.cohere_timeout_seconds)

    def problem_with(self, name: str) -> str | None:
        """Why an embedding model cannot be used at all, as far as is known without trying."""
        if name in self._local:
            return self._local[name].load_error
        return _NO_KEY.format(name) if name.startswith(PREFIX) and not self._cohere else None

    async def close(self) -> None:
        for embedder in self._local.values():
            embedder.close()
        if self._cohere:
            await self._cohere.close()
