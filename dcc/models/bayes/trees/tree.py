"""The Mondrian process on a square of bins: cuts fall on bin edges, each edge at rate 1 / bins."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dcc.storage.records import record

# First row, end row, first column, end column.
Box = tuple[int, int, int, int]


@record("Cut")
class Cut:
    """A cut of `axis` before bin `position`, made at `time`. A side that is None is a block."""

    axis: int
    position: int
    time: float
    low: "Cut | None" = None
    high: "Cut | None" = None


Tree = Cut | None


class Node(NamedTuple):
    """A subtree, the way to it from the root, its box, and the time at which that box was made."""

    cut: Tree
    path: tuple[str, ...]
    box: Box
    born: float


def halves(box: Box, axis: int, position: int) -> tuple[Box, Box]:
    top, bottom, left, right = box
    if axis == 0:
        return (top, position, left, right), (position, bottom, left, right)
    return (top, bottom, left, position), (top, bottom, position, right)


def n_edges(box: Box) -> int:
    return box[1] - box[0] + box[3] - box[2] - 2


def random_edge(box: Box, rng: np.random.Generator) -> tuple[int, int]:
    edge, n_across = int(rng.integers(n_edges(box))), box[1] - box[0] - 1
    return (0, box[0] + 1 + edge) if edge < n_across else (1, box[2] + 1 + edge - n_across)


def nodes(tree: Tree, n_bins: int) -> list[Node]:
    """Parents come before their children."""
    found = [Node(tree, (), (0, n_bins, 0, n_bins), 0.0)]
    for cut, path, box, _ in found:
        if cut is not None:
            low, high = halves(box, cut.axis, cut.position)
            found += (Node(cut.low, (*path, "low"), low, cut.time), Node(cut.high, (*path, "high"), high, cut.time))
    return found


def grafted(tree: Tree, path: tuple[str, ...], subtree: Tree) -> Tree:
    if tree is None or not path:
        return subtree
    return replace(tree, **{path[0]: grafted(getattr(tree, path[0]), path[1:], subtree)})  # type: ignore[arg-type]


def leaf_boxes(all_nodes: list[Node]) -> np.ndarray:
    return np.array([node.box for node in all_nodes if node.cut is None])


def intervals(boxes: np.ndarray, axis: int) -> np.ndarray:
    """For each bin, its cluster in the coarsest grid that contains the partition."""
    starts = np.zeros(boxes[:, 2 * axis + 1].max(), np.int32)
    starts[boxes[:, 2 * axis]] = 1
    return starts.cumsum(dtype=np.int32) - 1


def painted(boxes: np.ndarray) -> np.ndarray:
    """For each cell of that grid, the number of its box."""
    rows, columns = intervals(boxes, 0), intervals(boxes, 1)
    regions = np.empty((rows[-1] + 1, columns[-1] + 1), np.int64)
    for number, (top, bottom, left, right) in enumerate(boxes):
        regions[rows[top] : rows[bottom - 1] + 1, columns[left] : columns[right - 1] + 1] = number
    return regions


@record("Process")
class Process:
    n_bins: int
    budget: float

    def log_density(self, all_nodes: list[Node]) -> float:
        total = 0.0
        for cut, _, box, born in all_nodes:
            total -= n_edges(box) / self.n_bins * ((self.budget if cut is None else cut.time) - born)
            if cut is not None and not (box[2 * cut.axis] < cut.position < box[2 * cut.axis + 1] and born < cut.time):
                return -np.inf
        return total - len(all_nodes) // 2 * np.log(self.n_bins)

    def draw(self, box: Box, born: float, rng: np.random.Generator) -> Tree:
        time = born + rng.exponential(self.n_bins / n_edges(box)) if n_edges(box) else np.inf
        if time >= self.budget:
            return None
        axis, position = random_edge(box, rng)
        return Cut(axis, position, time, *(self.draw(half, time, rng) for half in halves(box, axis, position)))
