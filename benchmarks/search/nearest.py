"""Among many real embeddings: how much of the exact top 10 a SEMANTIC search returns, and whether
a filter that only three messages pass returns those three."""

import argparse
import random
import re
from pathlib import Path
from statistics import mean, median
from time import perf_counter

import numpy as np
import uvloop

from benchmarks.search.hits import MODES, top_ten
from benchmarks.serving import add, serving, until_indexed
from benchmarks.speed.graphql_side import GraphQLSide
from benchmarks.speed.workload import read_turns
from convotree import Settings
from convotree.models.catalog import DEFAULT_LOCAL_MODEL
from convotree.operations.runtime import Runtime, open_runtime
from convotree.store import message_lists, passages
from convotree.store.selection import Selection

SESSION_SIZE = 500


def distinct_texts(files: list[Path], count: int) -> list[str]:
    """Real sentences, and past those, the start of one joined to the end of another."""
    sentences = [
        words
        for file in files
        for turn in read_turns(file)
        for sentence in re.split(r"(?<=[.!?])\s", turn)
        if 6 <= len(words := sentence.split()) <= 20
    ]
    chosen, texts = random.Random(0), dict.fromkeys(map(" ".join, sentences))
    while len(texts) < count:
        first, second = chosen.choices(sentences, k=2)
        texts[" ".join(first[: len(first) // 2] + second[len(second) // 2 :])] = None
    return chosen.sample(list(texts), count)


async def stored_vectors(runtime: Runtime, count: int) -> tuple[np.ndarray, np.ndarray]:
    store = runtime.caller(runtime.settings.default_tenant).store
    ids, pages, after = [], [], None
    while page := await message_lists.page(store, Selection(), 2000, after):
        vectors, _ = await passages.first_vectors(store, list(page))
        ids += vectors
        pages.append(np.array(list(vectors.values()), np.float32))
        *_, after = page.values()
    if len(ids) != count:
        raise RuntimeError(f"The folder holds {len(ids)} embedded messages, not {count}.")
    return np.array(ids), np.concatenate(pages)


async def find_three(server: GraphQLSide, contents: list[str]) -> None:
    """The query is a word that thousands hold, and the three are the longest that do."""
    holders = [n for n, text in enumerate(contents) if "the" in text.split()]
    longest = sorted(holders, key=lambda n: len(contents[n].split()))[-3:]
    filters = {
        "$in": ({"$in": longest}, longest, MODES),
        "a range": ({"$gte": 7, "$lt": 10}, [7, 8, 9], ("HYBRID", "SEMANTIC")),
    }
    for name, (condition, expected, modes) in filters.items():
        for mode in modes:
            started = perf_counter()
            hits = await top_ten(server, "the", mode, metadata={"n": condition})
            if sorted(int(hit["externalId"]) for hit in hits) != sorted(expected):
                raise RuntimeError(f"{mode} with {name} did not return the three that pass.")
            print(f"{mode} with {name}: all three, in {perf_counter() - started:.2f} s")


async def main(options: argparse.Namespace) -> None:
    texts = distinct_texts(options.data, options.messages + options.queries)
    queries, contents = texts[: options.queries], texts[options.queries :]
    settings = Settings(data_dir=options.folder, neo4j_uri=None)
    async with open_runtime(settings) as runtime, serving(options.folder) as server:
        if not (stored := options.folder / "stored").exists():
            for start in range(0, len(contents), SESSION_SIZE):
                messages = [
                    {"role": "USER", "content": text, "externalId": str(n), "metadata": {"n": n}}
                    for n, text in enumerate(contents[start : start + SESSION_SIZE], start)
                ]
                await add(server, f"session-{start}", messages, embed=True)
            stored.touch()
        await until_indexed(server)
        ids, vectors = await stored_vectors(runtime, options.messages)
        shares, seconds = [], []
        for query in queries:
            cosines = vectors @ await runtime.models.embedder(DEFAULT_LOCAL_MODEL).embed_query(
                query
            )
            exact = set(ids[np.argpartition(-cosines, 10)[:10]])
            started = perf_counter()
            hits = await top_ten(server, query, "SEMANTIC")
            seconds.append(perf_counter() - started)
            shares.append(len(exact & {hit["id"] for hit in hits}) / 10)
        print(
            f"{len(ids):,} messages, {len(queries)} queries: {mean(shares):.3f} of the exact top "
            f"10, in a median of {1000 * median(seconds):.1f} ms with the model's time."
        )
        await find_three(server, contents)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="+", help="JSON with turns under `text` or `content`"
    )
    parser.add_argument(
        "--folder", type=Path, default=Path("build/nearest"), help="keeps the database"
    )
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=300)
    uvloop.run(main(parser.parse_args()))
