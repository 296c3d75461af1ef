"""Finds the JSON files in what was given: a file, a folder, a zip archive or a gzip of any."""

import gzip
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, NoReturn

from convotree.errors import BadInputError
from convotree.settings import Settings
from convotree.settings.limits import MIB

_JSON_FILE = re.compile(r".*\.(json|jsonl|ndjson|traj)(\.gz)?|conversations.*\.zip", re.IGNORECASE)
_CONVERSATIONS_FILE = re.compile(r"conversations\b.*|conversations_.*", re.IGNORECASE)
_EXPORT_SIDE_FILE = re.compile(
    r"(chat|report)\.html|(export_manifest|manifest-.+|memories|message_feedback|model_comparisons"
    r"|projects|shared_conversations|users?)\.json"
)
# OpenAI's privacy portal sends a zip within a zip.
_MAX_ARCHIVE_DEPTH = 3
_ENCRYPTED_FLAG = 0x1
_CANNOT_UNPACK = "The archive is encrypted or packed in an unusual way."

type Opener = Callable[[], AbstractContextManager[IO[bytes] | BufferedIOBase]]


@dataclass(frozen=True, slots=True)
class Source:
    """A file of JSON, unpacked as it is read."""

    name: str
    size: int
    open: Opener


class Unpacker:
    """Lists one input's files. It knows their whole unpacked size before any is imported."""

    def __init__(self, settings: Settings, resources: ExitStack) -> None:
        self._settings = settings
        self._resources = resources
        self._size = 0

    def path(self, path: Path) -> list[Source]:
        with readable():
            if path.is_dir():
                names = [p.relative_to(path).as_posix() for p in path.rglob("*") if p.is_file()]
                return [
                    source for name in _chosen(names) for source in self._in_folder(path / name)
                ]
            if path.is_file():
                return self._unpack(Source(str(path), path.stat().st_size, lambda: path.open("rb")))
            with path.open("rb") as pipe:
                return self.stream(str(path), pipe)

    def stream(self, name: str, stream: IO[bytes]) -> list[Source]:
        with readable():
            file = stream if stream.seekable() else self._copy(stream)
            return self._unpack(_rewinding(name, file))

    def _in_folder(self, path: Path) -> list[Source]:
        """A file that cannot be unpacked fails when its turn comes, and the others still load."""
        try:
            return self.path(path)
        except BadInputError as error:
            return [Source(str(path), 0, partial(_fail, error))]

    def _unpack(self, source: Source, depth: int = 0) -> list[Source]:
        self._check(source.size)
        with source.open() as stream:
            magic = stream.read(4)
        if not magic.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")):
            self._size += source.size
            return [source]
        if depth == _MAX_ARCHIVE_DEPTH:
            raise BadInputError(f"Archives are nested more than {_MAX_ARCHIVE_DEPTH} deep.")
        inner = self._members(source, depth) if magic.startswith(b"PK") else [self._gunzip(source)]
        return [found for member in inner for found in self._unpack(member, depth + 1)]

    def _members(self, source: Source, depth: int) -> list[Source]:
        file = self._resources.enter_context(source.open())
        if depth:
            # Reading a zip jumps about, and each jump back would unpack the outer archive again.
            file = self._copy(file)
            self._size += source.size
        archive = self._resources.enter_context(zipfile.ZipFile(file))
        members = [archive.getinfo(name) for name in _chosen(archive.namelist())]
        # The other methods unpack a whole block at once, however large it turns out.
        if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
            raise BadInputError("The archive is not packed with Deflate. Unpack it first.")
        if any(member.flag_bits & _ENCRYPTED_FLAG for member in members):
            raise BadInputError(_CANNOT_UNPACK)
        # zipfile stops at the size that a member declares, so that size can be trusted.
        self._check(sum(member.file_size for member in members))
        return [
            Source(f"{source.name}/{m.filename}", m.file_size, partial(archive.open, m))
            for m in members
        ]

    def _gunzip(self, source: Source) -> Source:
        @contextmanager
        def unpacked() -> Iterator[BufferedIOBase]:
            with source.open() as packed, gzip.GzipFile(fileobj=packed, mode="rb") as stream:
                yield stream

        size = 0
        with unpacked() as stream:
            while chunk := stream.read(MIB):
                size += len(chunk)
                self._check(size)
        return Source(source.name, size, unpacked)

    def _copy(self, stream: IO[bytes] | BufferedIOBase) -> IO[bytes]:
        file = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        while chunk := stream.read(MIB):
            file.write(chunk)
            self._check(file.tell())
        return file

    def _check(self, size: int) -> None:
        self._settings.check("max_transfer_bytes", self._size + size, "The unpacked size in bytes")


@contextmanager
def readable() -> Iterator[None]:
    """Turns the many ways in which a file fails to open or unpack into one error."""
    try:
        yield
    except zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError:
        raise BadInputError("The archive is damaged or was not fully downloaded.") from None
    except NotImplementedError:
        raise BadInputError(_CANNOT_UNPACK) from None
    except UnicodeError:
        raise BadInputError("The file is not text in UTF-8.") from None
    except OSError as error:
        raise BadInputError(f"{error.strerror or 'The file cannot be read'}.") from None


def _fail(error: Exception) -> NoReturn:
    raise error


def _rewinding(name: str, file: IO[bytes]) -> Source:
    def rewound() -> AbstractContextManager[IO[bytes]]:
        file.seek(0)
        return nullcontext(file)

    return Source(name, file.seek(0, 2), rewound)


def _chosen(names: Iterable[str]) -> list[str]:
    """Every JSON file, but of an account's export only the conversations: not its uploads."""
    paths = {name: PurePosixPath(name) for name in sorted(names)}
    marked = {path.parent for path in paths.values() if _EXPORT_SIDE_FILE.fullmatch(path.name)}
    visible = {
        name: path
        for name, path in paths.items()
        if _JSON_FILE.fullmatch(path.name) and not any(part[0] == "." for part in path.parts)
    }
    main = {name for name, path in visible.items() if _CONVERSATIONS_FILE.fullmatch(path.name)}
    exports = marked & {folder for name in main for folder in paths[name].parents}
    chosen = [name for name in visible if name in main or exports.isdisjoint(paths[name].parents)]
    if not chosen:
        raise BadInputError("It holds no .json or .jsonl file.")
    return chosen
