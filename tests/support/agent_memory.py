"""The real neo4j-agent-memory, with plain stand-ins for its paid models."""

import asyncio
import re
import warnings
import zlib
from contextlib import contextmanager

# It declares its models in a way that pydantic has deprecated.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from neo4j_agent_memory import MemoryClient, MemorySettings
    from neo4j_agent_memory.extraction.base import (
        ExtractedEntity,
        ExtractedRelation,
        ExtractionResult,
    )


class WordVectors:
    model = "words"
    dimensions = 1536

    async def embed(self, texts):
        return [await self.embed_one(text) for text in texts]

    async def embed_one(self, text):
        vector = [0.001] * self.dimensions
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % self.dimensions] += 1
        return vector


class Employments:
    """Understands "PERSON works at ORGANIZATION" and nothing else."""

    async def extract(self, text, **_):
        if not (found := re.fullmatch(r"(\w+) works at (\w+)", text)):
            return ExtractionResult()
        person, employer = found.groups()
        return ExtractionResult(
            entities=[
                ExtractedEntity(name=person, type="PERSON"),
                ExtractedEntity(name=employer, type="ORGANIZATION"),
            ],
            relations=[
                ExtractedRelation(source=person, target=employer, relation_type="EMPLOYED_BY")
            ],
        )


class Library:
    def __init__(self, client, run):
        self.client = client
        self.memory = client.short_term
        self.run = run

    def add(self, session_id, *texts, **options):
        return [
            str(self.run(self.memory.add_message(session_id, "user", text, **options)).id)
            for text in texts
        ]

    def read(self, session_id):
        return self.run(self.memory.get_conversation(session_id)).messages

    def contents(self, session_id):
        return [message.content for message in self.read(session_id)]

    def trace(self, session_id, message_id=None):
        reasoning = self.client.reasoning
        trace = self.run(
            reasoning.start_trace(session_id, "A task", triggered_by_message_id=message_id)
        )
        step = self.run(reasoning.add_step(trace.id, thought="A thought"))
        self.run(reasoning.record_tool_call(step.id, "search", {}))


@contextmanager
def connected(address):
    settings = MemorySettings(
        backend="bolt",
        neo4j={"uri": address.uri, "username": address.username, "password": address.password},
        embedding=WordVectors(),
        llm=None,
        extraction={"extractor_type": "none"},
        resolution={"strategy": "none"},
    )
    with asyncio.Runner() as runner:
        client = MemoryClient(settings, extractor=Employments())
        runner.run(client.connect())
        try:
            yield Library(client, runner.run)
        finally:
            runner.run(client.close())
