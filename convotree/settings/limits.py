"""How much one request may ask for."""

from pydantic import PositiveFloat, PositiveInt

from convotree.errors import LimitExceededError
from convotree.settings.source import EnvironmentSettings

KIB = 1024
MIB = 1024 * KIB


class Limits(EnvironmentSettings):
    max_request_bytes: PositiveInt = 32 * MIB
    max_message_bytes: PositiveInt = 8 * MIB
    max_metadata_bytes: PositiveInt = 256 * KIB
    max_json_depth: PositiveInt = 64
    max_json_containers: PositiveInt = 2_000_000
    max_input_items: PositiveInt = 50_000
    max_id_length: PositiveInt = 512
    max_batch_messages: PositiveInt = 1000
    max_page_size: PositiveInt = 1000
    max_search_limit: PositiveInt = 200
    max_query_depth: PositiveInt = 50
    max_query_tokens: PositiveInt = 10_000
    max_response_objects: PositiveInt = 100_000
    max_response_bytes: PositiveInt = 128 * MIB
    max_request_summaries: PositiveInt = 10
    max_request_seconds: PositiveFloat = 30
    max_stream_idle_seconds: PositiveFloat = 600
    max_replay_seconds: PositiveFloat = 7 * 24 * 3600

    def exceeded(self, limit: str, subject: str) -> LimitExceededError:
        """The error for going past the setting named `limit`."""
        return LimitExceededError(
            f"{subject} is past the limit of {getattr(self, limit):,} (CONVOTREE_{limit.upper()})."
        )

    def check(self, limit: str, amount: float, subject: str) -> None:
        if amount > getattr(self, limit):
            raise self.exceeded(limit, subject)
