"""`convotree import`, `export` and `migrate`."""

import gzip
import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, aclosing, contextmanager
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Annotated

import typer

from convotree.cli.running import load_plain_driver, with_runtime
from convotree.cli.terminal import printable, progress_of, warn
from convotree.errors import ConvotreeError, SetupError
from convotree.formats.names import ExportFormat, ImportFormat

if TYPE_CHECKING:
    from convotree.formats.importing import Import
    from convotree.operations.runtime import Caller, Runtime


Tenant = Annotated[str | None, typer.Option(help="Another tenant than the default one.")]


def import_(
    paths: Annotated[
        list[Path],
        typer.Argument(help="Files, folders, or zip or gzip archives. - is standard input."),
    ],
    only: Annotated[
        ImportFormat | None,
        typer.Option("--format", case_sensitive=False, help="Accept this format alone."),
    ] = None,
    user: Annotated[str | None, typer.Option(help="The owner of the sessions.")] = None,
    tenant: Tenant = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """Load conversations from files. What is stored already is not added again."""
    load_plain_driver()
    from convotree.formats.importing import Import, Rejection
    from convotree.formats.sources import Unpacker

    async def load(runtime: Runtime) -> Import:
        run = Import(_caller(runtime, tenant), user, only)
        for path in paths:
            with ExitStack() as resources, progress_of(printable(path.name)) as show:
                unpacker = Unpacker(runtime.settings, resources)
                try:
                    is_piped = str(path) == "-"
                    sources = (
                        unpacker.stream("-", sys.stdin.buffer) if is_piped else unpacker.path(path)
                    )
                except ConvotreeError as error:
                    warn(run.reject(Rejection(str(path), None, error)))
                    continue
                async with aclosing(run.run(sources)) as batches:
                    async for refused in batches:
                        for rejection in refused:
                            warn(rejection)
                        show(run.progress, f"{run.messages + run.existing:,} messages")
        return run

    run = with_runtime(load)
    if as_json:
        typer.echo(json.dumps(run.counts()))
    elif run.sessions or run.messages or run.existing or not run.rejected:
        typer.echo(
            f"Stored {run.messages:,} new message(s) and {run.sessions:,} new session(s)."
            f" Already stored: {run.existing:,} message(s). Rejected: {run.rejected:,} record(s)."
        )
    if run.messages:
        warn("The server indexes new messages for search, in the background, when it runs.")
    if run.rejected:
        raise typer.Exit(1)


def export(
    kind: Annotated[
        ExportFormat,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="convotree has everything. The others have the active branches.",
        ),
    ] = ExportFormat.CONVOTREE,
    session: Annotated[
        list[str] | None, typer.Option(help="Only this session. May be repeated.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="Only this owner's sessions.")] = None,
    tenant: Tenant = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A file to write, gzipped if it ends in .gz."),
    ] = None,
) -> None:
    """Write conversations to standard output or a file."""
    load_plain_driver()
    from convotree.formats import exporting

    async def write(runtime: Runtime) -> None:
        with _opened(output) as file:
            async for chunk in exporting.export(
                _caller(runtime, tenant), kind, session or (), user
            ):
                file.write(chunk)

    with_runtime(write)


def migrate(
    tenant: Tenant = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what would change, and change nothing.")
    ] = False,
) -> None:
    """Adopt the conversations that neo4j-agent-memory wrote to this database."""
    from convotree.operations.adoption import adopt_all

    async def adopt(runtime: Runtime) -> None:
        caller = _caller(runtime, tenant)
        sessions = messages = 0
        async for plan in adopt_all(caller, dry_run=dry_run):
            sessions, messages = sessions + 1, messages + len(plan.messages)
            typer.echo(printable(str(plan)))
        typer.echo(
            f"{'Would adopt' if dry_run else 'Adopted'} {messages:,} message(s)"
            f" in {sessions:,} session(s), for the tenant {caller.store.tenant!r}."
        )

    with_runtime(adopt)


def _caller(runtime: Runtime, tenant: str | None) -> Caller:
    from convotree.inputs import checked_id

    name = runtime.settings.default_tenant if tenant is None else tenant
    return runtime.caller(checked_id(runtime.settings, name, "--tenant"))


@contextmanager
def _opened(path: Path | None) -> Iterator[IO[bytes] | BufferedIOBase]:
    """A file appears whole or not at all, so a failed export never replaces a good one."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        return
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as pipe:
                yield pipe
            return
        target = path.resolve()
        with TemporaryDirectory(prefix=".convotree-", dir=target.parent) as folder:
            draft = Path(folder) / target.name
            draft.touch(0o600)
            with gzip.open(draft, "wb", 6) if path.suffix == ".gz" else draft.open("wb") as file:
                yield file
            draft.replace(target)
    except OSError as error:
        raise SetupError(f"Cannot write {printable(str(path))}: {error.strerror}.") from None
