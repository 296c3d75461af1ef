"""File locks that can be shared and handed to a child, which filelock's cannot.

The system drops a lock when its holder dies, so none is ever stale.
"""

import fcntl
from pathlib import Path
from typing import BinaryIO


def try_lock(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """An open file that holds the lock until it is closed, or None if the lock is taken."""
    file = path.open("ab")
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_free(path: Path, *, shared: bool = False) -> bool:
    lock = try_lock(path, shared=shared)
    if lock:
        lock.close()
    return lock is not None
