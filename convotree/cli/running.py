"""What commands share: settings, a runtime, and failing in one line."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

import typer

from convotree.errors import ConvotreeError, SetupError

if TYPE_CHECKING:
    from convotree.operations.runtime import Runtime
    from convotree.settings import Settings


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except ConvotreeError as error:
        typer.echo(f"convotree: {error}", err=True)
        raise typer.Exit(1) from None


def load_settings() -> Settings:
    from pydantic import ValidationError

    from convotree.settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0]) if problem["loc"] else "settings"
        variable = name if name.isupper() else f"CONVOTREE_{name.upper()}"
        raise SetupError(f"{variable}: {problem['msg']}.") from None


def load_plain_driver() -> None:
    """For a command that sends no vectors. Neo4j's driver would import each of these that is
    installed, so as to accept its arrays, and numpy alone takes a sixth of a start."""
    hidden = [name for name in ("numpy", "pandas", "pyarrow") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("convotree.store.database")
    finally:
        for name in hidden:
            del sys.modules[name]


def with_runtime[T](work: Callable[[Runtime], Awaitable[T]]) -> T:
    """Run a command's work with the database open."""
    from convotree.operations.runtime import open_runtime
    from convotree.server.garbage import collect_by_size

    async def run() -> T:
        async with open_runtime(load_settings()) as runtime:
            runtime.spawn(collect_by_size())
            return await work(runtime)

    with one_line_errors():
        return asyncio.run(run())
