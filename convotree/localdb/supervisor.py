"""The process that keeps a local Neo4j running for as long as any command uses it.

It belongs to no command, so whichever leaves first, even by `kill -9`, the others keep their
database, and after the last one nothing stays behind. It inherits the supervisor's lock.
"""

import random
import socket
import sys
import time
from contextlib import suppress

import psutil

from convotree.errors import SetupError
from convotree.localdb.home import Home
from convotree.localdb.installation import Installation
from convotree.localdb.locks import is_free, try_lock

POLL_SECONDS = 0.2
STOP_SECONDS = 60
# Below the ports that the system hands to outgoing connections, so ours stays free in a restart.
PORTS = range(20_000, 32_000)
EXIT_CAUSES = {2: "its store is in use or damaged", 3: "there is too little memory"}


def supervise(installation: Installation) -> None:
    home = installation.home
    child, was_ready = None, False
    while not (no_users := try_lock(home.users_lock)):
        if child and child.poll() is None:
            was_ready = was_ready or home.listening_port() is not None
        elif child and not was_ready:
            cause = EXIT_CAUSES.get(child.returncode, f"exit status {child.returncode}")
            raise SetupError(f"Neo4j did not start ({cause}): see {home.console_log}")
        # A Neo4j that outlived an earlier supervisor is adopted as it runs.
        elif home.process() is None:
            installation.configure(_choose_port(home))
            installation.set_password()
            child, was_ready = installation.start(), False
        time.sleep(POLL_SECONDS)
    with no_users:
        _stop(home)


def _stop(home: Home) -> None:
    process = home.process()
    if process is None:
        return
    is_clean = home.listening_port() is not None
    deadline = time.monotonic() + STOP_SECONDS
    with suppress(psutil.NoSuchProcess):
        process.terminate()
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                process.kill()
                is_clean = False
            time.sleep(0.05)
    # An id that stays behind tells a backup that the store needs recovery first.
    if is_clean:
        home.forget("pid")


def _choose_port(home: Home) -> int:
    last = home.recall("port")
    if last and not is_free(home.address_lock):
        return int(last)
    for port in ([int(last)] if last else []) + random.sample(PORTS, 100):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            home.remember("port", port)
            return port
    raise SetupError("Found no free port on 127.0.0.1 for Neo4j.")


if __name__ == "__main__":
    given = Installation.model_validate_json(sys.argv[1])
    try:
        supervise(given)
    except (SetupError, OSError) as error:
        given.home.remember("failure", error)
        sys.exit(1)
