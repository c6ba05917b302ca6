"""Step 1: a deterministic grid, by splitting the worst cluster around its least similar pair.

The splits are learnt on one worker from a bounded sample of rows. Each row split is a hyperplane,
so a single further pass places every row of the matrix.
"""

from dataclasses import dataclass

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.models.poneocc.prepare.sampling import sampled_rows
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import SAMPLE_CELLS

_EXACT_PAIR_ITEMS = 512


@dataclass(frozen=True)
class _Split:
    """Items of `cluster` beyond the hyperplane leave it for the next new cluster."""

    cluster: int
    direction: np.ndarray
    threshold: float


def divisive_start(engine: Engine, valid: ValidMask, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Row labels (-1 where left out) and column labels of a grid of at most `shape` clusters."""
    n_cells = max(SAMPLE_CELLS // 2, 4 * shape[0] * valid.shape[1])
    splits, column_labels = _divide(sampled_rows(engine, valid, n_cells), shape)
    labels = engine.sweep(_place_rows, splits, form=valid.form).rows["labels"]
    labels[valid.usable_rows] = np.unique(labels[valid.usable_rows], return_inverse=True)[1]
    labels[~valid.usable_rows] = -1
    return labels, column_labels


def _divide(sample: np.ndarray, shape: tuple[int, int]) -> tuple[list[_Split], np.ndarray]:
    sample = np.nan_to_num(sample, copy=False)
    rows, columns = np.zeros(len(sample), np.int32), np.zeros(sample.shape[1], np.int32)
    splits = []
    for n_clusters in range(1, max(shape)):
        if n_clusters < shape[0] and (split := _split_worst(sample, rows, columns, shape[0])):
            splits.append(split)
        if n_clusters < shape[1]:
            _split_worst(sample.T, columns, rows, shape[1])
    return splits, columns


def _split_worst(items: np.ndarray, labels: np.ndarray, across: np.ndarray, n_clusters: int) -> _Split | None:
    """Split one cluster of `labels` in place. `across` labels the other axis."""
    if not len(items):
        return None
    groups = np.eye(across.max() + 1, dtype=np.float32)[across]
    sizes = groups.sum(axis=0)
    # With this weight, a squared distance is the sum of the paper's pair scores over `across` clusters.
    weights = sizes[across] ** -0.5
    centred = (items - (items @ groups / sizes)[:, across]) * weights
    smallest = max(len(items) // (2 * n_clusters), 1)
    clusters = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    spreads = [centred[members].var(axis=0).sum() * (len(members) >= 2 * smallest) for members in clusters]
    if max(spreads) <= 1e-12:
        return None
    worst = int(np.argmax(spreads))
    members = clusters[worst]
    first, second = centred[members[_least_similar_pair(centred[members])]]
    direction = (second - first) * weights
    positions = items[members] @ direction
    ordered = np.sort(positions)
    # Nearest seed, unless that would leave a cluster too small for its score to mean anything.
    nearer_first = np.searchsorted(ordered, (second @ second - first @ first) / 2)
    cut = np.clip(nearer_first, smallest, len(members) - smallest)
    threshold = min((ordered[cut - 1] + ordered[cut]) / 2, np.nextafter(ordered[-1], np.float32(-np.inf)))
    if threshold < ordered[0]:
        return None
    labels[members[positions > threshold]] = len(clusters)
    return _Split(worst, direction, float(threshold))


def _least_similar_pair(items: np.ndarray) -> list[int]:
    norms = np.einsum("ij,ij->i", items, items)
    if len(items) <= _EXACT_PAIR_ITEMS:
        distances = norms[:, None] + norms - 2 * items @ items.T
        return list(divmod(int(distances.argmax()), len(items)))
    pair = [0, int(np.argmax(norms - 2 * items @ items.mean(axis=0)))]
    for _ in range(3):
        pair = [pair[1], int(np.argmax(norms - 2 * items @ items[pair[1]]))]
    return pair


def _place_rows(work: Work) -> Outcome:
    labels = np.zeros(work.block.shape[0], np.int32)
    directions = np.array([split.direction for split in work.shared], np.float32).reshape(-1, work.block.shape[1])
    positions = np.concatenate([np.nan_to_num(tile) @ directions.T for _, tile in work.block.tiles()])
    for number, split in enumerate(work.shared):
        labels[(labels == split.cluster) & (positions[:, number] > split.threshold)] = number + 1
    return Outcome(rows={"labels": labels})
