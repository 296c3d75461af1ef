"""Any number of different texts with plausible vectors, from a few thousand real embeddings."""

from dataclasses import dataclass

import numpy as np

from convotree.models.protocols import Embedder, Vectors

# The length of what a model sees in a whole text and not in its halves, beside a unit vector.
NOISE = 0.5


@dataclass(frozen=True)
class Mixtures:
    """A text is the start of one real turn and the end of another, like the workload's queries.

    Its vector is the sum of those halves' real embeddings, with noise. So vectors cluster by topic,
    and the real embedding of a query lies near the texts that share its words.
    """

    halves: list[str]
    """Every start, then every end."""
    vectors: Vectors

    @classmethod
    async def of(cls, turns: list[str], embedder: Embedder) -> Mixtures:
        split = [turn.split() for turn in turns]
        halves = [" ".join(words[: len(words) // 2 + 1]) for words in split]
        halves += [" ".join(words[len(words) // 2 :]) for words in split]
        # A longer half has more say in the whole.
        lengths = np.array([[len(half)] for half in halves], np.float32)
        return cls(halves, await embedder.embed_documents(halves) * np.sqrt(lengths))

    def draw(self, count: int, seed: int) -> tuple[list[str], Vectors]:
        random, turns = np.random.default_rng(seed), len(self.halves) // 2
        starts, ends = (
            random.integers(turns, size=count),
            turns + random.integers(turns, size=count),
        )
        mixed = _unit(self.vectors[starts] + self.vectors[ends])
        noise = _unit(random.standard_normal(mixed.shape, np.float32))
        pairs = zip(starts, ends, strict=True)
        texts = [f"{self.halves[start]} {self.halves[end]}" for start, end in pairs]
        return texts, _unit(mixed + NOISE * noise)


def _unit(vectors: Vectors) -> Vectors:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
