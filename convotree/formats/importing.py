"""An import from start to end: files are parsed in a thread while earlier batches are stored."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from convotree.errors import ConvotreeError
from convotree.formats.json_stream import JsonStream
from convotree.formats.names import ImportFormat
from convotree.formats.reading import Reading, read_records
from convotree.formats.sources import Source, readable
from convotree.operations.imported import ImportedSession
from convotree.operations.imports import Stored, store_sessions
from convotree.operations.runtime import Access, Caller
from convotree.settings.limits import MIB

_BATCH_MESSAGES = 2000
_BATCH_RECORDS = 500
_BATCH_BYTES = 4 * MIB
_BATCHES_IN_FLIGHT = 2
_LISTED = 100


@dataclass(frozen=True, slots=True)
class Rejection:
    file: str
    place: str | None
    """None when the whole file is refused."""
    error: ConvotreeError

    def __str__(self) -> str:
        return f"{self.file}{f', {self.place}' if self.place else ''}: {self.error}"


@dataclass(slots=True)
class _Batch:
    file: str
    readings: list[Reading] = field(default_factory=list)
    bytes_read: int = 0
    """Of all the files so far."""


class Import:
    """Its counts are up to date each time that `run` yields."""

    def __init__(self, caller: Caller, owner: str | None, only: ImportFormat | None) -> None:
        caller.require(Access.WRITE)
        self._caller = caller
        self._settings = caller.settings
        self._owner = caller.owner(owner)
        self._only = only
        self.sessions = self.messages = self.existing = self.rejected = 0
        self.session_ids: list[str] = []
        self.rejections: list[Rejection] = []
        self.progress = 0.0

    def counts(self) -> dict[str, int]:
        names = ("sessions", "messages", "existing", "rejected")
        return {name: getattr(self, name) for name in names}

    def reject(self, rejection: Rejection) -> Rejection:
        self.rejected += 1
        if len(self.rejections) < _LISTED:
            self.rejections.append(rejection)
        return rejection

    async def run(self, sources: Sequence[Source]) -> AsyncGenerator[list[Rejection]]:
        """Yields after each batch, with what that batch refused."""
        total = sum(source.size for source in sources) or 1
        batches = self._batches(sources)
        in_flight: deque[tuple[_Batch, asyncio.Task[list[Stored | ConvotreeError]]]] = deque()
        # Always the same thread: the allocator keeps freed memory for each one that has parsed.
        parser, loop = ThreadPoolExecutor(1), asyncio.get_running_loop()
        try:
            while (batch := await loop.run_in_executor(parser, next, batches, None)) or in_flight:
                while in_flight and (
                    not batch
                    or len(in_flight) == _BATCHES_IN_FLIGHT
                    or _overlap(batch, in_flight[0][0])
                ):
                    done, storing = in_flight[0]
                    refused = self._count(done, await storing)
                    in_flight.popleft()
                    self.progress = done.bytes_read / total
                    yield refused
                if batch:
                    work = store_sessions(self._caller.store, _sessions(batch))
                    in_flight.append((batch, asyncio.create_task(work)))
        finally:
            parser.shutdown(wait=False)
            for _, storing in in_flight:
                storing.cancel()
            await asyncio.gather(*(storing for _, storing in in_flight), return_exceptions=True)
        self.progress = 1

    def _count(self, batch: _Batch, outcomes: Sequence[Stored | ConvotreeError]) -> list[Rejection]:
        refused, stored = [], iter(outcomes)
        for reading in batch.readings:
            outcome = reading.result if isinstance(reading.result, ConvotreeError) else next(stored)
            if isinstance(outcome, ConvotreeError):
                refused.append(self.reject(Rejection(batch.file, reading.place, outcome)))
                continue
            if outcome.is_new or outcome.added:
                self._caller.announce(outcome.session_id)
            self.sessions += outcome.is_new
            self.messages += outcome.added
            self.existing += outcome.existing
            if len(self.session_ids) < _LISTED:
                self.session_ids.append(outcome.session_id)
        return refused

    def _batches(self, sources: Sequence[Source]) -> Iterator[_Batch]:
        before = 0
        for source in sources:
            batch, messages, size = _Batch(source.name), 0, 0
            try:
                with readable(), source.open() as file:
                    stream = JsonStream(file, self._settings)
                    for reading in read_records(stream, self._settings, self._owner, self._only):
                        batch.readings.append(reading)
                        size += reading.size
                        if isinstance(reading.result, ImportedSession):
                            messages += len(reading.result.messages)
                        if (
                            messages >= _BATCH_MESSAGES
                            or size >= _BATCH_BYTES
                            or len(batch.readings) >= _BATCH_RECORDS
                        ):
                            batch.bytes_read = before + stream.bytes_read
                            yield batch
                            batch, messages, size = _Batch(source.name), 0, 0
            except ConvotreeError as error:
                batch.readings.append(Reading(None, 0, error))
            batch.bytes_read = before = before + source.size
            yield batch


def _sessions(batch: _Batch) -> list[ImportedSession]:
    results = (reading.result for reading in batch.readings)
    return [result for result in results if isinstance(result, ImportedSession)]


def _overlap(batch: _Batch, earlier: _Batch) -> bool:
    """Two versions of one conversation must be stored in the order given."""
    return not {s.id for s in _sessions(batch)}.isdisjoint(s.id for s in _sessions(earlier))
