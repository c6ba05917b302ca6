"""The likelihood of a Mondrian consensus, from the votes in each bin of both axes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dcc.models.bayes.ensemble.votes import Votes
from dcc.models.bayes.likelihoods.dirichlet import dirichlet_draw, dirichlet_log_marginal
from dcc.models.bayes.trees.tree import painted
from dcc.models.labels import sum_by_groups

BLOCK_PRIOR = 0.1


@dataclass(frozen=True)
class BinVotes:
    """For fits that are grids. Their blocks are pairs of labels, so each axis's labels say all that there is."""

    votes: tuple[Votes, ...]
    sums: tuple[np.ndarray, ...]

    def by_cluster(self, boxes: np.ndarray, axis: int) -> np.ndarray:
        return np.add.reduceat(self.sums[axis], np.unique(boxes[:, 2 * axis]))

    def log_likelihood(self, boxes: np.ndarray) -> float:
        return sum(
            votes.evidence.log_marginal(self.by_cluster(boxes, axis)).sum() for axis, votes in enumerate(self.votes)
        )

    def draw_weights(self, boxes: np.ndarray, axis: int, rng: np.random.Generator) -> np.ndarray:
        """For each cluster of `axis`, what turns an item's votes into its log likelihood."""
        return self.votes[axis].evidence.weights(self.by_cluster(boxes, axis), rng)

    def reordered(self, axis: int, order: np.ndarray) -> Self:
        return self.with_sums(axis, self.sums[axis][order])

    def with_sums(self, axis: int, sums: np.ndarray) -> Self:
        return replace(self, sums=(sums, self.sums[1]) if axis == 0 else (self.sums[0], sums))


@dataclass(frozen=True)
class BlockVotes(BinVotes):
    """Every cell votes for its block in each fit, and a consensus block has a distribution over each fit's blocks.

    `regions` has, per fit, the block of each pair of its labels. No cell is visited: counts are products of the axes'.
    """

    regions: tuple[np.ndarray, ...]

    def counts(self, boxes: np.ndarray) -> list[np.ndarray]:
        """For each fit, (boxes, its blocks) numbers of cells."""
        spans = []
        for axis, sums in enumerate(self.sums):
            running = np.vstack([np.zeros(sums.shape[1]), sums.cumsum(axis=0)])
            spans.append(self._per_fit(axis, running[boxes[:, 2 * axis + 1]] - running[boxes[:, 2 * axis]]))
        return [_block_counts(*each) for each in zip(*spans, self.regions, strict=True)]

    def log_likelihood(self, boxes: np.ndarray) -> float:
        priors = (np.full(regions.max() + 1, BLOCK_PRIOR) for regions in self.regions)
        return sum(fit.sum() for fit in map(dirichlet_log_marginal, self.counts(boxes), priors))

    def draw_weights(self, boxes: np.ndarray, axis: int, rng: np.random.Generator) -> np.ndarray:
        across, weights = self._per_fit(1 - axis, self.by_cluster(boxes, 1 - axis)), []
        box_at = np.moveaxis(painted(boxes), axis, 0)
        for counts, regions, votes_across in zip(self.counts(boxes), self.regions, across, strict=True):
            logs = np.log(dirichlet_draw(counts + BLOCK_PRIOR, rng))[:, np.moveaxis(regions, axis, 0)]
            weights.append([np.einsum("ckl,cl->k", logs[strip], votes_across) for strip in box_at])
        return np.hstack(weights)

    def _per_fit(self, axis: int, sums: np.ndarray) -> list[np.ndarray]:
        return [part[..., 0, :] for _, part in self.votes[axis].evidence.split(sums)]


def _block_counts(rows: np.ndarray, columns: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The cells in each of a fit's blocks, for rectangles with these counts of its row and column labels."""
    cells = (rows[:, :, None] * columns[:, None, :]).reshape(len(rows), -1)
    return sum_by_groups(cells, regions.ravel(), axis=1)
