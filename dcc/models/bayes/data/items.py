"""Rows or columns as items to cluster.

Given the other axis's labels, an item is a vector of statistics: see `Evidence`. The same functions visit items
that are on the coordinator, and rows that are on the workers.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from dcc._numba.jit import kernel
from dcc.engine.block_state import Arrays
from dcc.models.bayes.likelihoods.evidence import Evidence, Part
from dcc.models.bayes.likelihoods.family import Family
from dcc.models.bayes.likelihoods.features import Side
from dcc.models.labels import choose, sum_by_label

_TILE_ITEMS = 4096


@dataclass(frozen=True)
class Batch:
    """Items that are in one place, with their slice of the per-item state."""

    start: int
    size: int
    vectors: Callable[[np.ndarray | slice], np.ndarray]
    state: Arrays
    rng: np.random.Generator

    def local(self, positions: np.ndarray) -> np.ndarray:
        """Those of the axis's `positions` that are in this batch, counted from its start."""
        return positions[(positions >= self.start) & (positions < self.start + self.size)] - self.start

    def tiles(self) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, self.size, _TILE_ITEMS):
            span = slice(start, min(start + _TILE_ITEMS, self.size))
            yield span, self.vectors(span)


# Takes a batch and shared state; returns statistics to add up, and new per-item state.
Visitor = Callable[[Batch, Any], tuple[Any, Arrays]]


class Items(Protocol):
    @property
    def evidence(self) -> Evidence: ...

    @property
    def bounds(self) -> np.ndarray: ...

    @property
    def rng(self) -> np.random.Generator: ...

    def visit(self, visitor: Visitor, shared: Any, state: Arrays) -> tuple[Any, Arrays]: ...

    def summed(self, labels: np.ndarray, n_clusters: int) -> np.ndarray:
        """The sum of each cluster's vectors."""

    def remembered(self) -> AbstractContextManager["Items"]:
        """The same items, made ready for several visits."""


@dataclass(frozen=True)
class LocalItems:
    """Items on the coordinator. `vectors` is an array, or makes rows of one when indexed."""

    vectors: Any
    evidence: Evidence
    rng: np.random.Generator

    @property
    def bounds(self) -> np.ndarray:
        return np.array([0, len(self.vectors)])

    def visit(self, visitor: Visitor, shared: Any, state: Arrays) -> tuple[Any, Arrays]:
        return visitor(Batch(0, len(self.vectors), self.vectors.__getitem__, state, self.rng), shared)

    def summed(self, labels: np.ndarray, n_clusters: int) -> np.ndarray:
        return sum_by_label(self.vectors[:], labels, n_clusters)

    def remembered(self) -> AbstractContextManager["LocalItems"]:
        return nullcontext(self)


@kernel
def swapped_to_items(statistics: np.ndarray) -> np.ndarray:
    """With the first two axes swapped. NumPy copies slowly when the last is so short."""
    n_clusters, n_items, width = statistics.shape
    swapped = np.empty((n_items, n_clusters, width))
    for item in range(n_items):
        for cluster in range(n_clusters):
            for part in range(width):
                swapped[item, cluster, part] = statistics[cluster, item, part]
    return swapped


def local_items(family: Family, statistics: np.ndarray, side: Side, rng: np.random.Generator) -> LocalItems:
    """From `statistics` of shape (items, clusters across, statistics), and those items' features."""
    vectors = statistics.reshape(len(statistics), -1)
    if side.features.each:
        vectors = np.hstack([vectors, side.features.statistics(side.encoded)])
    return LocalItems(vectors, Evidence((Part(family, statistics.shape[1]),)) + side.features.evidence, rng)


def draw_clusters(batch: Batch, shared: tuple[np.ndarray, np.ndarray]) -> tuple[None, Arrays]:
    """Each item on its own, given each cluster's weights and prior share."""
    weights, log_prior = shared[0].reshape(len(shared[0]), -1), np.log(shared[1])
    return None, {
        "labels": np.concatenate([choose(vectors @ weights.T + log_prior, batch.rng) for _, vectors in batch.tiles()])
    }


def keep_labels(batch: Batch, shared: None) -> tuple[None, Arrays]:
    return None, {"labels": batch.state["labels"]}
