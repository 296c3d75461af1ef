"""The folder of a local Neo4j, and the little that we remember in it."""

from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True, slots=True)
class Home:
    path: Path

    @classmethod
    def create(cls, data_dir: Path) -> Home:
        home = cls(data_dir / "neo4j")
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in ("conf", "logs", "state"):
            (home.path / folder).mkdir(exist_ok=True)
        return home

    @property
    def users_lock(self) -> Path:
        """Shared by the commands that use Neo4j. The supervisor holds it alone to stop Neo4j."""
        return self.path / "state/users.lock"

    @property
    def address_lock(self) -> Path:
        """Shared by the commands that were given the port, which must then stay the same."""
        return self.path / "state/address.lock"

    @property
    def supervisor_lock(self) -> Path:
        """Held by the one process that may start Neo4j or touch its files."""
        return self.path / "state/supervisor.lock"

    @property
    def console_log(self) -> Path:
        return self.path / "logs/console.log"

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def process_argument(self) -> str:
        return f"--home-dir={self.path}"

    def recall(self, name: str) -> str | None:
        file = self.path / "state" / name
        return file.read_text().strip() if file.exists() else None

    def remember(self, name: str, value: object) -> Path:
        """Replace an owner-only file in one step, so that no reader sees half of it."""
        draft = self.path / "state" / f"{name}.new"
        draft.touch(mode=0o600)
        draft.write_text(f"{value}\n")
        return draft.replace(draft.with_name(name))

    def forget(self, name: str) -> None:
        (self.path / "state" / name).unlink(missing_ok=True)

    def process(self) -> psutil.Process | None:
        """This folder's running Neo4j. Its id alone proves nothing: ids are reused."""
        pid = self.recall("pid")
        try:
            process = psutil.Process(int(pid)) if pid else None
            return process if process and self.process_argument in process.cmdline() else None
        except psutil.Error:
            return None

    def listening_port(self) -> int | None:
        """Neo4j opens its port last, when it is ready for queries."""
        process = self.process()
        try:
            sockets = process.net_connections("tcp") if process else []
        except psutil.Error:
            return None
        port = int(self.recall("port") or 0)
        listening = (s.laddr.port for s in sockets if s.status == psutil.CONN_LISTEN)
        return port if port in listening else None
