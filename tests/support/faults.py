"""Sixteen writers retry by `externalId` while two servers and their Neo4j are killed in turn."""

import random
import signal
import threading
from collections import Counter, defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from convotree.localdb.home import Home
from tests.support.api import ADD, eventually
from tests.support.servers import Server, run_command

WRITERS = 16
SESSIONS = 4
_PATIENCE_SECONDS = 600
_PAGE = """query($id: ID!, $after: String) {
  session(id: $id) {
    messages(first: 1000, after: $after, branches: ALL) {
      nodes { id externalId content isActive }
      pageInfo { hasNextPage endCursor }
    }
  }
}"""


@dataclass
class Outcome:
    acknowledged: int = 0
    retries: Counter = field(default_factory=Counter)
    problems: list = field(default_factory=list)


class _Writer:
    def __init__(self, number, seed, servers, is_over):
        self.number = number
        self.acknowledged = []
        """The session, id and external id of each message, in the order written."""
        self.retries = Counter()
        self._random = random.Random(f"{seed}-{number}")
        self._servers = servers
        self._is_over = is_over

    def write(self, is_abandoned):
        with httpx.Client(timeout=_PATIENCE_SECONDS, trust_env=False) as http:
            while not self._is_over.is_set():
                session = f"session-{self._random.randrange(SESSIONS)}"
                start, size = len(self.acknowledged), self._random.choice([1, 1, 1, 5])
                names = [f"{self.number}-{start + offset}" for offset in range(size)]
                while not (added := self._try(http, session, names)):
                    if is_abandoned.wait(self._random.uniform(0, 0.5)):
                        return
                self.acknowledged += [
                    (session, message["id"], name)
                    for message, name in zip(added, names, strict=True)
                ]

    def _try(self, http, session, names):
        messages = [{"role": "USER", "content": name, "externalId": name} for name in names]
        body = {"query": ADD, "variables": {"sessionId": session, "messages": messages}}
        try:
            answer = http.post(
                f"{self._random.choice(self._servers).url}/graphql", json=body
            ).json()
        except httpx.TransportError:
            self.retries["no answer"] += 1
            return None
        if "errors" in answer:
            assert answer["errors"][0]["extensions"]["code"] == "UNAVAILABLE", answer
            self.retries["UNAVAILABLE"] += 1
            return None
        return answer["data"]["addMessages"]


def run(folder, seed, server_kills, neo4j_kills, background=False):
    """`folder` is for a local database of the run's own."""
    chance = random.Random(seed)
    victims = ["server"] * server_kills + ["neo4j"] * neo4j_kills
    chance.shuffle(victims)
    variables = {"CONVOTREE_DATA_DIR": str(folder), "CONVOTREE_BACKGROUND": str(background)}
    # On a busy machine, a Neo4j that has just started can take longer than the default limit.
    variables["CONVOTREE_MAX_REQUEST_SECONDS"] = str(_PATIENCE_SECONDS)
    is_over, is_abandoned = threading.Event(), threading.Event()
    with (
        Server(variables) as first,
        Server(variables) as second,
        ThreadPoolExecutor(WRITERS) as pool,
    ):
        servers = [first.wait_until_ready(), second.wait_until_ready()]
        writers = [_Writer(number, seed, servers, is_over) for number in range(WRITERS)]
        writing = [pool.submit(writer.write, is_abandoned) for writer in writers]

        def let_them_write():
            def written():
                for ended in filter(Future.done, writing):
                    ended.result()
                return sum(len(writer.acknowledged) for writer in writers)

            enough = written() + chance.randrange(100, 400)
            eventually(lambda: written() >= enough, _PATIENCE_SECONDS)

        try:
            for victim in victims:
                let_them_write()
                if victim == "neo4j":
                    Home(Path(folder, "neo4j")).process().kill()
                else:
                    server = chance.choice(servers)
                    server.stop(signal.SIGKILL)
                    server.start().wait_until_ready()
            let_them_write()
            is_over.set()
            for each in writing:
                each.result(_PATIENCE_SECONDS)
        finally:
            is_over.set()
            is_abandoned.set()
        return Outcome(
            sum(len(writer.acknowledged) for writer in writers),
            sum((writer.retries for writer in writers), Counter()),
            [*_differences(first, writers), *_damage(variables)],
        )


def _differences(server, writers):
    """Each writer's messages must be stored once, in its order, and all on one branch."""
    api = server.client()
    stored = defaultdict(list)
    with api.http:
        for session in (f"session-{number}" for number in range(SESSIONS)):
            for message in _messages(api, session):
                name = message["externalId"]
                if not message["isActive"] or message["content"] != name:
                    yield f"{name} is off the active branch, or has changed"
                stored[int(name.partition("-")[0])].append((session, message["id"], name))
    for writer in writers:
        if stored[writer.number] != sorted(writer.acknowledged, key=lambda entry: entry[0]):
            yield f"What writer {writer.number} was told differs from what is stored"


def _messages(api, session):
    page = {"hasNextPage": True, "endCursor": None}
    while page["hasNextPage"]:
        messages = api.run(_PAGE, id=session, after=page["endCursor"])["messages"]
        yield from messages["nodes"]
        page = messages["pageInfo"]


def _damage(variables):
    check = run_command(variables, "check")
    return [check.stdout + check.stderr] if check.returncode else []
