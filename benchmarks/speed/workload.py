"""The rows of the table, and the data and calls that every side is given."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from benchmarks.speed.timing import Call

SESSION_SIZE = 50
LONG_SESSION = "long"


@dataclass(frozen=True)
class Row:
    name: str
    group: str
    title: str
    operation: str
    target: float
    clients: int = 1
    messages_per_call: int = 1

    @property
    def is_rate(self) -> bool:
        return self.clients > 1 or self.messages_per_call > 1


# In the order of running: writes come last, so that reads meet the same data on every side.
ROWS = [
    Row("session", "read", "Read a session of 50", "read", 2),
    Row("session16", "read", "Read a session, 16 clients", "read", 2, clients=16),
    Row("list", "read", "List 50 sessions with previews", "list", 8),
    Row("tail", "read", "Last 50 of the long session", "tail", 10),
    Row("dashboard", "read", "Dashboard: 50 sessions, last 20", "dashboard", 3),
    Row("dashboard16", "read", "Dashboard, 16 clients", "dashboard", 3, clients=16),
    Row("semantic", "search", "Semantic search, model aside", "semantic", 1.5),
    Row("hybrid", "search", "Hybrid search, model aside", "hybrid", 1),
    Row("append1", "append", "Append, one client", "append", 1.3),
    Row("append16", "append", "Append, 16 clients", "append", 3, clients=16),
    Row("batch", "append", "Batches of 50", "batch", 2, messages_per_call=SESSION_SIZE),
    Row("file", "import", "Import a file", "import", 3, messages_per_call=SESSION_SIZE),
]


def read_turns(path: Path) -> list[str]:
    """Every `text` and `content` string in a JSON or JSON Lines file."""
    turns = []

    def collect(node: dict[str, object]) -> None:
        values = (node.get("text"), node.get("content"))
        turns.extend(value for value in values if isinstance(value, str) and value.strip())

    with path.open("rb") as file:
        for document in file if path.suffix == ".jsonl" else [file.read()]:
            if document.strip():
                json.loads(document, object_hook=collect)
    return turns


class Workload:
    def __init__(self, turns: list[str], sessions: int, long_session: int) -> None:
        self._random = random.Random(0)
        self._turns = [turn.split() for turn in turns]
        self._new_sessions = count()
        self._long_session = long_session
        self.sessions = [f"session-{number}" for number in range(sessions)]

    def contents(self) -> Iterator[Call]:
        """What every database holds before the timing starts."""
        for start in range(0, self._long_session, 1000):
            yield self._batch(LONG_SESSION, min(1000, self._long_session - start))
        for session in self.sessions:
            yield self._batch(session, SESSION_SIZE)

    def call(self, operation: str) -> Call:
        match operation:
            case "read":
                return {"session": self._random.choice(self.sessions)}
            case "tail":
                return {"session": LONG_SESSION}
            case "append":
                return {"session": self._random.choice(self.sessions), "content": self._text()}
            case "batch" | "import":
                return self._batch(f"new-{next(self._new_sessions)}", SESSION_SIZE)
            case "semantic" | "hybrid":
                words = self._text().split()
                return {"text": " ".join(words[:6] + words[6:][-6:])}
        return {}

    def _batch(self, session: str, size: int) -> Call:
        roles = ("user", "assistant")
        messages = [{"role": roles[n % 2], "content": self._text()} for n in range(size)]
        return {"session": session, "messages": messages}

    def _text(self) -> str:
        # Halves of two real turns: a small file would repeat, and equal vectors flatter an index.
        first, second = self._random.choices(self._turns, k=2)
        return " ".join(first[: len(first) // 2 + 1] + second[len(second) // 2 :])
