"""The built-in summarizer."""

import json
import re
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from statistics import mean
from time import perf_counter

from benchmarks.histories import locomo
from benchmarks.serving import add, until_indexed
from benchmarks.speed.graphql_side import GraphQLSide

ROUGE_TARGET = 0.29
SECONDS_TARGET = 2
SUMMARY = """query($id: ID!, $tokens: Int!) {
  conversationSummary(sessionId: $id, maxTokens: $tokens) { summary messageCount }
}"""


def rouge_1(text: str, reference: str) -> float:
    """F1 over lower-cased words, without stemming."""
    ours, theirs = (Counter(re.findall("[a-z0-9]+", each.lower())) for each in (text, reference))
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total())


async def rouge(server: GraphQLSide, data: Path, size: int | None) -> bool:
    """ROUGE-1 of summaries of 60 tokens."""
    scores: dict[str, list[float]] = {"built-in": [], "without names": [], "first two turns": []}
    for row in map(json.loads, data.read_text().splitlines()[:size]):  # noqa: ASYNC240
        lines = row["dialogue"].split("\n")
        turns = [line.split(":", 1) for line in lines]
        scores["first two turns"].append(rouge_1(" ".join(lines[:2]), row["summary"]))
        for label in ("built-in", "without names"):
            messages = [
                {
                    "role": "USER" if speaker == turns[0][0] else "ASSISTANT",
                    "name": speaker if label == "built-in" else None,
                    "content": text.strip(),
                }
                for speaker, text in turns
            ]
            await add(server, session_id := f"{label} {row['fname']}", messages)
            made = (await server.ask(SUMMARY, id=session_id, tokens=60))["conversationSummary"]
            scores[label].append(rouge_1(made["summary"], row["summary"]))
    print(f"{'ROUGE-1':16} {'all':>6} {'even':>6} {'odd':>6}  (weights were chosen on the even)")
    for label, each in scores.items():
        print(f"{label:16} {mean(each):6.3f} {mean(each[::2]):6.3f} {mean(each[1::2]):6.3f}")
    return mean(scores["built-in"]) >= ROUGE_TARGET


async def long_session(server: GraphQLSide, data: Path, size: int | None) -> bool:
    """Seconds to summarize 10,000 embedded messages."""
    turns = [turn for chat in locomo(data) for part in chat.sessions.values() for turn in part]
    # Numbered, because a repeated sentence would be less work than a new one.
    messages = [
        turn | {"content": f"{number} {turn['content']}", "externalId": None}
        for number, turn in enumerate(islice(cycle(turns), size or 10_000))
    ]
    await add(server, "warm-up", messages[:50])
    await server.ask(SUMMARY, id="warm-up", tokens=500)
    await add(server, "long", messages, embed=True)
    await until_indexed(server)

    async def seconds(label: str, document: str, **variables: object) -> float:
        start = perf_counter()
        await server.ask(document, **variables)
        took = perf_counter() - start
        print(f"{label:32} {took:6.3f} s")
        return took

    first = await seconds(f"{len(messages):,} messages", SUMMARY, id="long", tokens=500)
    await seconds("the same again", SUMMARY, id="long", tokens=500)
    await add(server, "long", messages[:10])
    await seconds("after 10 more", SUMMARY, id="long", tokens=500)
    for label in ("first", "second"):
        await seconds(f"context, {label}", '{ session(id: "long") { context { prompt } } }')
    return first < SECONDS_TARGET
