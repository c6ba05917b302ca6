"""From a grid to a tree. Random cuts are never accepted on large data, so the chain must start near a good one.

For given orders of the grid's clusters, dynamic programming finds the best tree. A local search finds the orders.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from dcc._numba.jit import kernel
from dcc.models.bayes.trees.moves import BinTable, BlockScore
from dcc.models.bayes.trees.tree import Box, Cut, Tree, halves

# The programme's cost grows with the fifth power of this.
MOST_CLUSTERS = 24
# Roughly what the prior charges for a cut, in nats.
_CUT_COST = 4.0
_SEARCH_BOXES = 4 * 10**6
_RESTARTS = 4


@dataclass(frozen=True)
class Arrangement:
    """A tree whose positions count the grid's clusters, taken in `orders`. Its times are not set."""

    orders: list[np.ndarray]
    tree: Tree


def arrange(family: BlockScore, blocks: np.ndarray, rng: np.random.Generator) -> Arrangement:
    spans = [np.transpose(np.triu_indices(size + 1, 1)) for size in blocks.shape[:2]]
    boxes = np.hstack([np.repeat(spans[0], len(spans[1]), axis=0), np.tile(spans[1], (len(spans[0]), 1))])
    whole: Box = (0, blocks.shape[0], 0, blocks.shape[1])
    n_numbers = len(boxes) * blocks.shape[2]

    def solve(orders: list[np.ndarray]) -> tuple[float, np.ndarray]:
        scores = np.zeros(np.repeat(blocks.shape[:2], 2) + 1)
        table = BinTable(family, blocks[np.ix_(*orders)])
        for some in np.array_split(boxes, n_numbers // _SEARCH_BOXES + 1):
            scores[tuple(some.T)] = family.log_marginal(table.box_sums(some))
        cuts = _best_cuts(scores, _CUT_COST)
        return scores[whole], cuts

    n_tries = int(np.clip(_SEARCH_BOXES // n_numbers, 8, 4 * len(boxes)))
    found = []
    for restart in range(_RESTARTS if n_tries > 400 else 1):
        orders = [
            rng.permutation(size) if restart else _by_similarity(family, blocks, axis)
            for axis, size in enumerate(blocks.shape[:2])
        ]
        score = solve(orders)[0]
        for axis in rng.integers(2, size=min(n_tries, 500)):
            tried = [_perturbed(order, rng) if which == axis else order for which, order in enumerate(orders)]
            if (new_score := solve(tried)[0]) >= score - 1e-6:
                orders, score = tried, new_score
        found.append((score, orders))
    orders = max(found, key=lambda pair: pair[0])[1]
    return Arrangement(orders, _tree(solve(orders)[1], whole))


def coarsened(family: BlockScore, blocks: np.ndarray, axis: int, most: int = MOST_CLUSTERS) -> np.ndarray:
    """For each cluster of `axis`, one of at most `most` groups of similar ones."""
    if blocks.shape[axis] <= most:
        return np.arange(blocks.shape[axis], dtype=np.int32)
    groups = hierarchy.cut_tree(_linkage(family, blocks, axis), most)
    return groups.ravel().astype(np.int32)


def bin_edges(sizes: np.ndarray, n_bins: int) -> np.ndarray:
    """Each cluster gets at least one bin, and otherwise a share in proportion to its size."""
    widths = np.ones(len(sizes), int)
    for _ in range(n_bins - len(sizes)):
        widths[np.argmax(sizes / (widths + 0.5))] += 1
    return np.append(0, widths.cumsum())


def spread_over_bins(labels: np.ndarray, order: np.ndarray, edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    places = np.argsort(order)[labels]
    return rng.integers(edges[places], edges[places + 1]).astype(np.int32)


def on_bins(tree: Tree, edges: list[np.ndarray], born: float, budget: float) -> Tree:
    """The tree with its cuts on bin edges, and times that leave room for those below."""
    if tree is None:
        return None
    time = born + (budget - born) / (1 + _height(tree))
    sides = (on_bins(side, edges, time, budget) for side in (tree.low, tree.high))
    return Cut(tree.axis, int(edges[tree.axis][tree.position]), time, *sides)


def _height(tree: Tree) -> int:
    return 0 if tree is None else 1 + max(_height(tree.low), _height(tree.high))


def _linkage(family: BlockScore, blocks: np.ndarray, axis: int) -> np.ndarray:
    profiles = np.moveaxis(family.mean(blocks), axis, 0).reshape(blocks.shape[axis], -1)
    return hierarchy.linkage(pdist(profiles), "ward", optimal_ordering=True)


def _by_similarity(family: BlockScore, blocks: np.ndarray, axis: int) -> np.ndarray:
    return (
        hierarchy.leaves_list(_linkage(family, blocks, axis))
        if blocks.shape[axis] > 2
        else np.arange(blocks.shape[axis])
    )


def _perturbed(order: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A stretch reversed, or rotated."""
    start, last = np.sort(rng.integers(len(order), size=2))
    changed, stretch = order.copy(), order[start : last + 1]
    changed[start : last + 1] = stretch[::-1] if rng.random() < 0.5 else np.roll(stretch, rng.integers(len(stretch)))
    return changed


def _tree(cuts: np.ndarray, box: Box) -> Tree:
    if cuts[box] == 0:
        return None
    axis, position = int(cuts[box] < 0), abs(int(cuts[box]))
    return Cut(axis, position, 0.0, *(_tree(cuts, half) for half in halves(box, axis, position)))


@kernel
def _best_cuts(scores: np.ndarray, cost: float) -> np.ndarray:
    """Raise each box's score to that of its best tree. Returns its first cut: + a row, - a column, or 0."""
    cuts = np.zeros(scores.shape, np.int16)
    for top in range(scores.shape[0] - 2, -1, -1):
        for bottom in range(top + 1, scores.shape[0]):
            for left in range(scores.shape[2] - 2, -1, -1):
                for right in range(left + 1, scores.shape[2]):
                    best, cut = scores[top, bottom, left, right], 0
                    for row in range(top + 1, bottom):
                        score = scores[top, row, left, right] + scores[row, bottom, left, right] - cost
                        if score > best:
                            best, cut = score, row
                    for column in range(left + 1, right):
                        score = scores[top, bottom, left, column] + scores[top, bottom, column, right] - cost
                        if score > best:
                            best, cut = score, -column
                    scores[top, bottom, left, right], cuts[top, bottom, left, right] = best, cut
    return cuts
