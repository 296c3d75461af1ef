"""neo4j-agent-memory, called in process. Reads a round to run from each line, and answers it."""

import asyncio
import json
import os
import sys
from dataclasses import asdict
from functools import partial

from neo4j_agent_memory import MemoryClient, MemorySettings

from benchmarks.speed.timing import COMPARED_ANSWERS, time_calls


class GivenVectors:
    """Stands in for the model with the vectors that convotree's model made, at no cost."""

    model = "given"
    dimensions = 384

    def __init__(self):
        self.vectors = {}

    async def embed(self, texts):
        return [self.vectors[text] for text in texts]

    async def embed_one(self, text):
        return self.vectors[text]


async def perform(memory, operation, call):
    match operation:
        case "read":
            return (await memory.get_conversation(call["session"])).messages
        case "list":
            return await memory.list_sessions(limit=50)
        case "dashboard":
            ids = [session.session_id for session in await memory.list_sessions(limit=50)]
            return await asyncio.gather(*map(memory.get_conversation, ids))
        case "semantic" | "hybrid":
            return await memory.search_messages(call["text"], limit=10, threshold=0)
        case "append":
            return await memory.add_message(
                call["session"],
                "user",
                call["content"],
                extract_entities=False,
                generate_embedding=False,
            )
        case "batch" | "embedded batch" | "import":
            return await memory.add_messages_batch(
                call["session"], call["messages"], generate_embeddings=operation == "embedded batch"
            )


def rows(operation, answer):
    def turns(messages):
        return [[message.role.value, message.content] for message in messages]

    match operation:
        case "read" | "semantic" | "hybrid":
            return turns(answer)
        case "list":
            return [
                [s.session_id, s.message_count, s.first_message_preview, s.last_message_preview]
                for s in answer
            ]
        case "dashboard":
            return [[session.session_id, turns(session.messages[-20:])] for session in answer]
    return None


async def main():
    embedder = GivenVectors()
    settings = MemorySettings(
        backend="bolt",
        neo4j={"uri": os.environ["PEER_URI"], "password": os.environ["PEER_PASSWORD"]},
        embedding=embedder,
        llm=None,
        extraction={"extractor_type": "none"},
        resolution={"strategy": "none"},
    )
    async with MemoryClient(settings) as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            operation, calls, clients, seconds = json.loads(line)
            embedder.vectors = {k: v for call in calls for k, v in call.get("vectors", {}).items()}
            caller = partial(perform, client.short_term, operation)
            timed = await time_calls([caller] * clients, calls, seconds)
            timed.answers = [rows(operation, answer) for answer in timed.answers[:COMPARED_ANSWERS]]
            print(json.dumps(asdict(timed)), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
