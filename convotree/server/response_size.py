"""Counts a response as it grows. Page sizes multiplied beforehand would refuse ordinary queries."""

from convotree.settings.limits import MIB, Limits

BYTES_PER_VALUE = 16
_STEP_BYTES = 2 * MIB


class ResponseSize:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._objects = self.bytes = self._waits = self._noted_bytes = 0

    def add(self, objects: int = 0, size: int = 0, waits: int = 0) -> None:
        self._objects += objects
        self.bytes += size
        self._waits += waits
        self.expect(0)
        if self._waits > self._limits.max_response_objects:
            subject = "The response's number of fields that wait for the database"
            raise self._limits.exceeded("max_response_objects", subject)
        if self.bytes > self._limits.max_response_bytes:
            raise self._limits.exceeded("max_response_bytes", "The response's size")

    def expect(self, objects: int) -> None:
        if self._objects + objects > self._limits.max_response_objects:
            raise self._limits.exceeded("max_response_objects", "The response's number of objects")

    def has_grown_much(self) -> bool:
        """Since it last said so. Other requests are then due their turn."""
        if self.bytes < self._noted_bytes + _STEP_BYTES:
            return False
        self._noted_bytes = self.bytes
        return True
