"""Downloads into the user's cache folder, which all data folders and processes share.

Most starts find everything there, so the libraries that fetch are imported only when one does not.
"""

import asyncio
import hashlib
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from convotree.errors import SetupError

if TYPE_CHECKING:
    import httpx

PARALLEL_DOWNLOADS = 8
ATTEMPTS = 3
CHANNELS = ["conda-forge"]


@dataclass(frozen=True, slots=True)
class PinnedFile:
    name: str
    url: str
    sha256: str


async def fetch_files(title: str, files: Sequence[PinnedFile], folder: Path) -> None:
    """Fetch those of `files` that `folder` lacks. A file gets its name once its hash is right."""
    import httpx
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    async with _alone_in(folder):
        missing = [file for file in files if not (folder / file.name).exists()]
        if not missing:
            return
        _announce(title, folder)
        waiting = iter(missing)
        with Progress(
            *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)
        ) as progress:
            bar = progress.add_task(title, total=len(files), completed=len(files) - len(missing))

            async def work(client: httpx.AsyncClient) -> None:
                for file in waiting:
                    await _fetch_file(client, file, folder)
                    progress.advance(bar)

            try:
                async with (
                    httpx.AsyncClient(follow_redirects=True, timeout=30) as client,
                    asyncio.TaskGroup() as workers,
                ):
                    for _ in range(PARALLEL_DOWNLOADS):
                        workers.create_task(work(client))
            except* (SetupError, OSError, httpx.InvalidURL) as failures:
                raise SetupError(f"Could not fetch {title}: {failures.exceptions[0]}") from None


async def fetch_conda_package(spec: str, folder: Path) -> Path:
    """Unpack one platform-independent conda-forge package, without its dependencies."""

    async def unpack() -> None:
        import rattler
        from rattler.package_streaming import download_and_extract

        [records] = await rattler.Gateway().query(CHANNELS, ["noarch"], [spec], recursive=False)
        if not records:
            raise LookupError("conda-forge has no such package")
        newest = max(records, key=lambda record: (record.version, record.build_number))
        await download_and_extract(rattler.Client(), newest.url, folder, newest.sha256)

    return await _fill_once(spec, folder, unpack)


async def install_conda_program(spec: str, folder: Path) -> Path:
    """Install a conda-forge package with its dependencies. Its commands are in `folder/bin`."""

    async def install() -> None:
        import rattler

        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(CHANNELS, [spec], virtual_packages=machine)
        await rattler.install(records, folder, show_progress=sys.stderr.isatty())

    return await _fill_once(spec, folder, install)


async def _fill_once(title: str, folder: Path, fill: Callable[[], Awaitable[None]]) -> Path:
    # A marker, not a rename at the end: installed programs hold their own path.
    complete = folder / ".complete"
    if complete.exists():
        return folder
    async with _alone_in(folder):
        if not complete.exists():
            _announce(title, folder)
            await asyncio.to_thread(shutil.rmtree, folder)
            try:
                await fill()
            except Exception as error:  # rattler's errors share no narrower class
                cause = " ".join(str(error).split())
                raise SetupError(f"Could not fetch {title}: {cause}") from error
            complete.touch()
    return folder


def _announce(title: str, folder: Path) -> None:
    print(f"Fetching {title} into {folder}", file=sys.stderr)


@asynccontextmanager
async def _alone_in(folder: Path) -> AsyncIterator[None]:
    from filelock import AsyncFileLock

    async with AsyncFileLock(f"{folder}.lock", run_in_executor=False):
        await asyncio.to_thread(folder.mkdir, exist_ok=True)
        yield


async def _fetch_file(client: httpx.AsyncClient, file: PinnedFile, folder: Path) -> None:
    import httpx

    partial = folder / f"{file.name}.part"
    for attempt in range(ATTEMPTS):
        await asyncio.sleep(attempt / 2)
        try:
            if await _download(client, file.url, partial) == file.sha256:
                partial.replace(folder / file.name)
                return
            cause = "it does not have its pinned SHA-256"
        except httpx.HTTPStatusError as error:
            cause = f"{error.request.url.host} answered HTTP {error.response.status_code}"
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
        finally:
            partial.unlink(missing_ok=True)
    raise SetupError(f"{file.name}: {cause}")


async def _download(client: httpx.AsyncClient, url: str, target: Path) -> str:
    digest = hashlib.sha256()
    async with client.stream("GET", url) as response:
        response.raise_for_status()
        with target.open("wb") as output:
            async for chunk in response.aiter_bytes():
                digest.update(chunk)
                output.write(chunk)
    return digest.hexdigest()
