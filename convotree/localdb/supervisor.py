"""The process that keeps a local Neo4j running for as long as any command uses it.

It belongs to no command, so whichever leaves first, even by `kill -9`, the others keep their
database, and after the last one nothing stays behind. It inherits the supervisor's lock.
"""

import socket
import sys
import time
from contextlib import suppress

import psutil

from convotree.errors import SetupError
from convotree.localdb.home import Home
from convotree.localdb.installation import Installation
from convotree.localdb.locks import try_lock

POLL_SECONDS = 0.2
STOP_SECONDS = 60
EXIT_CAUSES = {2: "its store is in use or damaged", 3: "there is too little memory"}


def supervise(installation: Installation) -> None:
    home = installation.home
    # A Neo4j that outlived its supervisor is adopted as it runs.
    if home.process() is None:
        installation.configure(_choose_port(home))
        installation.set_password()
    child, was_ready = None, False
    while not (no_users := try_lock(home.users_lock)):
        if child and child.poll() is None:
            was_ready = was_ready or home.listening_port() is not None
        elif child and not was_ready and child.returncode >= 0:
            cause = EXIT_CAUSES.get(child.returncode, f"exit status {child.returncode}")
            raise SetupError(f"Neo4j did not start ({cause}): see {home.console_log}")
        elif home.process() is None:
            child, was_ready = installation.start(), False
        time.sleep(POLL_SECONDS)
    with no_users:
        stop(home)


def stop(home: Home) -> None:
    if process := home.process():
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            deadline = time.monotonic() + STOP_SECONDS
            while process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    process.kill()
                time.sleep(0.05)


def _choose_port(home: Home) -> int:
    """The port of the last run if it is free, since commands may still hold that address."""
    try:
        probe = socket.create_server(("127.0.0.1", int(home.recall("port") or 0)))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        port: int = probe.getsockname()[1]
    home.remember("port", port)
    return port


if __name__ == "__main__":
    given = Installation.model_validate_json(sys.argv[1])
    try:
        supervise(given)
    except (SetupError, OSError) as error:
        given.home.remember("failure", error)
        sys.exit(1)
