"""An export as a stream of bytes, for the command and for HTTP."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from itertools import starmap

from convotree.formats.markdown import MarkdownWriter
from convotree.formats.names import ExportFormat
from convotree.formats.native import NativeWriter
from convotree.formats.openai_chat import OpenAIWriter
from convotree.operations import exports
from convotree.operations.runtime import Caller
from convotree.records import Branches

WRITERS: dict[ExportFormat, type[NativeWriter | OpenAIWriter | MarkdownWriter]] = {
    ExportFormat.CONVOTREE: NativeWriter,
    ExportFormat.OPENAI: OpenAIWriter,
    ExportFormat.MARKDOWN: MarkdownWriter,
}


async def export(
    caller: Caller, kind: ExportFormat, session_ids: Sequence[str], owner: str | None
) -> AsyncGenerator[bytes]:
    size = 0
    async for chunk in _chunks(caller, kind, session_ids, owner):
        size += len(chunk)
        caller.settings.check("max_transfer_bytes", size, "The export's size in bytes")
        yield chunk


async def _chunks(
    caller: Caller, kind: ExportFormat, session_ids: Sequence[str], owner: str | None
) -> AsyncIterator[bytes]:
    branches = Branches.ALL if WRITERS[kind].all_branches else Branches.ACTIVE
    async for page in exports.session_pages(caller.store, session_ids, owner):
        async for session, pages in exports.with_messages(caller.store, page, branches):
            writer = WRITERS[kind](session)
            yield writer.start()
            async for messages in pages:
                yield b"".join(starmap(writer.message, messages))
            yield writer.end()
