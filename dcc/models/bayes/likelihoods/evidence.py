"""The likelihood of an item, which is a vector of statistics.

It has a part for each matrix that the item is in, with a block for each of that one's clusters across. A feature is
a matrix of one column, and so a part with one block.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dcc.models.bayes.likelihoods.family import Family


class Part(NamedTuple):
    family: Family
    n_blocks: int


@dataclass(frozen=True)
class Evidence:
    parts: tuple[Part, ...]

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(self.parts + other.parts)

    @cached_property
    def edges(self) -> list[int]:
        """Where each part begins in a vector, and where the last ends."""
        return np.cumsum([0, *(part.n_blocks * part.family.width for part in self.parts)]).tolist()

    def split(self, sums: np.ndarray) -> list[tuple[Family, np.ndarray]]:
        """Each part's family, and its share of the last axis as (blocks, statistics)."""
        return [
            (family, sums[..., start:stop].reshape(*sums.shape[:-1], n_blocks, family.width))
            for (family, n_blocks), start, stop in zip(self.parts, self.edges, self.edges[1:], strict=False)
        ]

    def log_marginal(self, sums: np.ndarray) -> Any:
        return sum(family.log_marginal(blocks).sum(-1) for family, blocks in self.split(sums))

    def rough_log_marginal(self, sums: np.ndarray) -> Any:
        return sum(family.rough_log_marginal(blocks).sum(-1) for family, blocks in self.split(sums))

    def weights(self, sums: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """Per cluster, what turns an item into its log likelihood: drawn with `rng`, else the posterior mean."""
        weights = [family.draw(blocks, rng) if rng else family.expected(blocks) for family, blocks in self.split(sums)]
        return np.hstack([part.reshape(len(sums), part.shape[1] * part.shape[2]) for part in weights])
