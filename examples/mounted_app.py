"""Mounts convotree in an app of one's own, with a summarizer of one's own.

uvicorn examples.mounted_app:app

Then ask http://127.0.0.1:8000/memory/graphql for
`{ conversationSummary(sessionId: "...", summarizer: "questions") { summary } }`.
"""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route

import convotree


async def questions(transcript: str) -> str:
    """Any function from text to text will do, async or not. A real one would ask a model."""
    sentences = re.split(r"(?<=[.:?!])\s+|\n", transcript)
    return " ".join(sentence for sentence in sentences if sentence.endswith("?")) or "None."


memory = convotree.create_app(summarizers={"questions": questions})


@asynccontextmanager
async def lifespan(_: Starlette) -> AsyncIterator[None]:
    # Starlette and FastAPI do not start the apps that they mount.
    async with memory.router.lifespan_context(memory):
        yield


app = Starlette(
    routes=[Route("/", PlainTextResponse("The host app")), Mount("/memory", memory)],
    lifespan=lifespan,
)
