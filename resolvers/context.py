"""What one GraphQL operation carries: its caller, its dataloaders and its clock."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, Concatenate

from strawberry.dataloader import DataLoader

from convotree.inputs import checked_page_size
from convotree.operations.runtime import Caller
from convotree.resolvers.needs import Needs
from convotree.store.scope import Reading, Store


class Context:
    def __init__(self, caller: Caller, needs: Needs) -> None:
        self.caller = caller
        self.settings = caller.settings
        self.needs = needs
        self.summaries_made = 0
        self.timeout: asyncio.Timeout | None = None
        self.reading = Reading(
            self.settings,
            needs.text,
            needs.details,
            needs.payloads,
            needs.links,
            needs.session_columns,
        )
        self.store = replace(caller.store, reading=self.reading)
        """For messages that go straight into the response: it loads only what is selected."""
        self._loaders: dict[Hashable, DataLoader[Any, Any]] = {}
        self._primed: dict[Hashable, Any] = {}

    def load[Key: Hashable, **Arguments, Value](
        self,
        batch: Callable[Concatenate[Store, list[Key], Arguments], Awaitable[Sequence[Value]]],
        key: Key,
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Awaitable[Value]:
        """Load one key with a store function. Keys that share its arguments go in one batch."""
        name = (batch, *arguments, *named.items())
        if name not in self._loaders:
            # Holding `self` would make a cycle, which keeps all rows until the collector runs.
            store = self.store
            self._loaders[name] = DataLoader(lambda keys: batch(store, keys, *arguments, **named))
        return self._loaders[name].load(key)

    def prime(self, key: Hashable, value: object) -> None:
        """Keep what was read ahead for a field further down."""
        self._primed[key] = value

    def primed(self, key: Hashable) -> Any:
        return self._primed.get(key)

    def forget(self) -> None:
        """Drop all that was loaded, which a write may have outdated."""
        self._loaders.clear()
        self._primed.clear()

    def page_size(self, size: int, argument: str = "first") -> int:
        return checked_page_size(self.settings, size, argument)

    def allow_seconds(self, seconds: float) -> None:
        """Put the request's time limit off, for work that is known to wait."""
        if self.timeout and (deadline := self.timeout.when()) and not self.timeout.expired():
            self.timeout.reschedule(deadline + seconds)
