"""Subscriptions."""

from pydantic import PositiveFloat, PositiveInt

from convotree.settings.source import EnvironmentSettings


class LiveSettings(EnvironmentSettings):
    live_poll_seconds: PositiveFloat = 0.2
    max_socket_operations: PositiveInt = 2000
    max_unread_updates: PositiveInt = 10_000
