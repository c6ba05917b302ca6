"""Reversible-jump Metropolis-Hastings on the tree. It needs only a small table of statistics per bin."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from dcc.models.bayes.trees.tree import Cut, Node, Process, Tree, grafted, leaf_boxes, n_edges, nodes, random_edge

_MOVES_PER_SWEEP = 12
_SWAPS_PER_SWEEP = 2


class BlockScore(Protocol):
    """What a tree needs of a likelihood. A `Family` is one."""

    def log_marginal(self, sums: np.ndarray) -> np.ndarray: ...

    def mean(self, sums: np.ndarray) -> np.ndarray: ...


class BinEvidence(Protocol):
    def log_likelihood(self, boxes: np.ndarray) -> float: ...

    def reordered(self, axis: int, order: np.ndarray) -> Self: ...


@dataclass(frozen=True)
class BinTable:
    """`sums` is (row bins, column bins, statistics)."""

    family: BlockScore
    sums: np.ndarray

    @cached_property
    def _running(self) -> np.ndarray:
        running = np.zeros((self.sums.shape[0] + 1, self.sums.shape[1] + 1, self.sums.shape[2]))
        running[1:, 1:] = self.sums.cumsum(axis=0).cumsum(axis=1)
        return running

    def box_sums(self, boxes: np.ndarray) -> np.ndarray:
        (top, bottom, left, right), running = boxes.T, self._running
        return running[bottom, right] - running[top, right] - running[bottom, left] + running[top, left]

    def log_likelihood(self, boxes: np.ndarray) -> float:
        return float(self.family.log_marginal(self.box_sums(boxes)).sum())

    def reordered(self, axis: int, order: np.ndarray) -> "BinTable":
        return BinTable(self.family, self.sums.take(order, axis))


def update_tree(
    tree: Tree, process: Process, evidence: BinEvidence, rng: np.random.Generator
) -> tuple[Tree, list[np.ndarray]]:
    """The tree after a round of moves, and for each axis the old bin that now stands in each place."""
    current = nodes(tree, process.n_bins)
    prior, fit = process.log_density(current), evidence.log_likelihood(leaf_boxes(current))
    for move in rng.integers(len(_MOVES), size=_MOVES_PER_SWEEP):
        node = current[rng.integers(len(current))]
        if (proposal := _MOVES[move](node, process, rng)) is None:
            continue
        subtree, log_back_over_forth = proposal
        new_tree = grafted(tree, node.path, subtree)
        proposed = nodes(new_tree, process.n_bins)
        if (new_prior := process.log_density(proposed)) == -np.inf:
            continue
        new_fit = evidence.log_likelihood(leaf_boxes(proposed))
        # A draw from the prior cancels the prior's ratio.
        correction = 0 if log_back_over_forth is None else new_prior - prior + log_back_over_forth
        if -rng.exponential() < new_fit - fit + correction + np.log(len(current) / len(proposed)):
            tree, current, prior, fit = new_tree, proposed, new_prior, new_fit
    orders, boxes = [np.arange(process.n_bins), np.arange(process.n_bins)], leaf_boxes(current)
    for axis in rng.integers(2, size=_SWAPS_PER_SWEEP):
        swap, pair = np.arange(process.n_bins), rng.integers(process.n_bins, size=2)
        swap[pair] = pair[::-1]
        swapped = evidence.reordered(axis, swap)
        if -rng.exponential() < (new_fit := swapped.log_likelihood(boxes)) - fit:
            evidence, fit, orders[axis] = swapped, new_fit, orders[axis][swap]
    return tree, orders


# A new subtree, with the log ratio of the reverse proposal's density to its own.
Proposal = tuple[Tree, float | None] | None


def _grow_or_prune(node: Node, process: Process, rng: np.random.Generator) -> Proposal:
    cut, choices = node.cut, n_edges(node.box) * (process.budget - node.born)
    if cut is None and choices:
        return Cut(*random_edge(node.box, rng), rng.uniform(node.born, process.budget)), np.log(choices)
    return (None, -np.log(choices)) if cut and cut.low is None and cut.high is None else None


def _shift(node: Node, process: Process, rng: np.random.Generator) -> Proposal:
    step = 2 * int(rng.integers(2)) - 1 if node.cut else 0
    return (replace(node.cut, position=node.cut.position + step), 0.0) if node.cut else None


def _retime(node: Node, process: Process, rng: np.random.Generator) -> Proposal:
    return (replace(node.cut, time=rng.uniform(node.born, process.budget)), 0.0) if node.cut else None


def _redraw(node: Node, process: Process, rng: np.random.Generator) -> Proposal:
    return process.draw(node.box, node.born, rng), None


_MOVES: list[Callable[..., Proposal]] = [_grow_or_prune, _grow_or_prune, _shift, _retime, _redraw]
