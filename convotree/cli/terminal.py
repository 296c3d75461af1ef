"""Messages and progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LOG_SECONDS = 5


def printable(text: str) -> str:
    """Names from a file or a database must not act on the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def warn(message: object) -> None:
    print(printable(str(message)), file=sys.stderr)


@contextmanager
def progress_of(subject: str) -> Iterator[Callable[[float, str], None]]:
    """Gives a function that takes the share done and a note. A log gets lines, not a bar."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def log(share: float, note: str) -> None:
            nonlocal last
            if time.monotonic() - last >= _LOG_SECONDS:
                last = time.monotonic()
                warn(f"{subject}: {share:.0%}, {note}")

        yield log
        return

    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[note]}"),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False),
        transient=True,
    ) as bar:
        task = bar.add_task(subject, total=1, note="")
        yield lambda share, note: bar.update(task, completed=share, note=note)
