"""How to run a fetched Neo4j, and its administration tool, on a home folder."""

import os
import secrets
import subprocess
from pathlib import Path

from pydantic import BaseModel

from convotree.errors import SetupError
from convotree.localdb.home import Home
from convotree.localdb.releases import RELEASES, fetch_jars, find_java
from convotree.settings.database import DatabaseSettings

JAVA_OPTIONS = (
    # Under heavy writes, G1's own threads take a fifth of the processor.
    "-XX:+UseParallelGC",
    # Better restarted by the supervisor than left half alive.
    "-XX:+ExitOnOutOfMemoryError",
    "--add-modules=jdk.incubator.vector",
    "--enable-native-access=ALL-UNNAMED",
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "--add-opens=java.base/java.io=ALL-UNNAMED",
    "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
    "--add-opens=java.base/java.util.concurrent=ALL-UNNAMED",
    "-Dio.netty.tryReflectionSetAccessible=true",
    "-Dlog4j2.disable.jmx=true",
)

# Left to its defaults, Neo4j would open HTTP, report usage and broadcast on the local network.
CONFIGURATION = (
    "server.bolt.enabled=true",
    # On loopback a dead peer shows at once, and the timeout costs the driver a task for each read.
    "server.bolt.connection_keep_alive_for_requests=OFF",
    "server.bolt.telemetry.enabled=false",
    "server.http.enabled=false",
    "server.https.enabled=false",
    "dbms.security.auth_enabled=true",
    "dbms.usage_report.enabled=false",
    "db.tx_log.preallocate=false",
    # Sampling reads a whole index, by default each time that a twentieth of it has changed.
    "db.index_sampling.update_percentage=50",
    # Otherwise a statement is planned again, in up to half a second, for each size of parameter.
    "internal.cypher.use_parameter_size=false",
)

# How the lines begin that Java and the administration tool print when nothing is wrong.
CHATTER = ("WARNING:", "Picked up", "Files:", "Done:")


class Installation(BaseModel, frozen=True):
    home: Home
    version: str
    java: Path
    jars: Path
    heap: str
    page_cache: str
    replan_seconds: int

    @classmethod
    async def fetch(cls, home: Home, settings: DatabaseSettings) -> Installation:
        # Neo4j would convert an older series' store with no way back, and cannot read a newer one.
        last = home.recall("version") or settings.neo4j_version
        if last.startswith("5.") != settings.neo4j_version.startswith("5."):
            raise SetupError(
                f"{settings.data_dir} holds a database of Neo4j {last}, not "
                f"{settings.neo4j_version}: set CONVOTREE_NEO4J_VERSION, or use another folder."
            )
        return cls(
            home=home,
            version=settings.neo4j_version,
            jars=await fetch_jars(settings),
            java=await find_java(settings),
            heap=settings.neo4j_heap,
            page_cache=settings.neo4j_page_cache,
            replan_seconds=settings.neo4j_replan_seconds,
        )

    def configure(self, port: int) -> None:
        lines = (
            *CONFIGURATION,
            *RELEASES[self.version].configuration,
            f"server.bolt.listen_address=127.0.0.1:{port}",
            f"server.bolt.advertised_address=127.0.0.1:{port}",
            f"server.memory.pagecache.size={self.page_cache}",
            f"dbms.cypher.min_replan_interval={self.replan_seconds}s",
        )
        (self.home.path / "conf/neo4j.conf").write_text("\n".join(lines) + "\n")

    def set_password(self) -> None:
        """Neo4j takes up the initial password when it makes its system database."""
        if (self.home.data / "databases/system").exists():
            return
        password = self.home.recall("password") or secrets.token_hex(24)
        self.home.remember("password", password)
        # In a file, the password stays out of the process list.
        words = self.home.remember("arguments", f"dbms set-initial-password {password}")
        try:
            self.administer("set Neo4j's password", f"@{words}")
        finally:
            words.unlink()

    def start(self) -> subprocess.Popen[bytes]:
        command = [
            *self._java_command(RELEASES[self.version].main_class),
            self.home.process_argument,
            f"--config-dir={self.home.path / 'conf'}",
            "--console-mode",
        ]
        with self.home.console_log.open("wb") as log:
            process = subprocess.Popen(command, cwd=self.home.path, stdout=log, stderr=log)
        self.home.remember("pid", process.pid)
        self.home.remember("version", self.version)
        return process

    def administer(self, purpose: str, *arguments: str) -> None:
        (self.home.path / "conf/neo4j.conf").touch()
        folders = {"NEO4J_HOME": str(self.home.path), "NEO4J_CONF": str(self.home.path / "conf")}
        result = subprocess.run(
            [*self._java_command("org.neo4j.cli.AdminTool"), *arguments],
            cwd=self.home.path,
            env=os.environ | folders,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=False,
        )
        if result.returncode:
            reasons = (x for x in result.stdout.splitlines() if x and not x.startswith(CHATTER))
            raise SetupError(f"Could not {purpose}: {next(reasons, 'Java gave no reason')}")

    def _java_command(self, main_class: str) -> list[str]:
        class_path = str(self.jars / "*")
        return [str(self.java), f"-Xmx{self.heap}", *JAVA_OPTIONS, "-cp", class_path, main_class]
