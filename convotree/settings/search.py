"""The models, and searching with them."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr

from convotree.settings.source import EnvironmentSettings


class SearchSettings(EnvironmentSettings):
    cohere_api_key: SecretStr | None = Field(None, validation_alias="CO_API_KEY")
    cohere_api_url: str | None = Field(None, validation_alias="CO_API_URL")
    cohere_timeout_seconds: PositiveFloat = 20
    chat_timeout_seconds: PositiveFloat = 120
    chat_model: str = "command-a-03-2025"
    rerank_model: str = "rerank-v4.0-fast"

    embedding_model: str | None = None
    """`cohere:NAME`, or a Hugging Face repository or folder. The database's own record wins."""
    embedding_dimensions: PositiveInt = 1024
    """Asked of Cohere. A local model has one width of its own."""
    embedding_threads: PositiveInt = 1

    max_search_query_bytes: PositiveInt = 256 * 1024
    index_wait_seconds: NonNegativeFloat = 2
    """How long a search, or `Message.embedding`, waits for messages that are being indexed."""
