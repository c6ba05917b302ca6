"""Step 2: batches of row and column moves that never lower the objective."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dcc.engine.session import Engine
from dcc.models.poneocc.grid.move_kernels import within_floors
from dcc.models.poneocc.grid.scoring import Grid, GridLabels, best_row_moves, score_grid, score_grid_and_columns
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.results.partition import cluster_sizes

# The size floors fall from an even share to half of it over this many iterations.
SHRINKING_ITERATIONS = 8
_ROUNDING = 1e-14
_SMALLEST_CLUSTER = 3


def improve(
    engine: Engine, valid: ValidMask, partition: GridLabels, grid: Grid, iteration: int
) -> tuple[GridLabels, Grid]:
    partition, grid, column_gains = _move_rows(engine, valid, partition, grid, iteration)
    return _move_columns(engine, valid, partition, grid, column_gains, iteration)


def size_floor(n_items: int, n_clusters: int, iteration: int = SHRINKING_ITERATIONS) -> int:
    """Without a floor, dropping any worse-than-average row raises F, and blocks shrink to 2 x 2."""
    share = 0.5 ** min(iteration / SHRINKING_ITERATIONS, 1)
    return max(int(n_items / n_clusters * share), _SMALLEST_CLUSTER)


def _move_rows(
    engine: Engine, valid: ValidMask, partition: GridLabels, grid: Grid, iteration: int
) -> tuple[GridLabels, Grid, np.ndarray]:
    best, sizes = best_row_moves(engine, valid.form, partition, grid), grid.outline.row_sizes
    gains = np.where(valid.usable_rows, best["gains"], 0)
    floor = size_floor(valid.shape[0], len(sizes), iteration)
    for batch in _batches(gains, partition.row_labels, best["labels"], sizes, floor):
        labels, signs = partition.row_labels.copy(), partition.signs.copy()
        labels[batch], signs[batch] = best["labels"][batch], best["signs"][batch]
        moved = replace(partition, row_labels=labels, signs=signs)
        outline = replace(grid.outline, row_sizes=cluster_sizes(labels))
        scored, column_gains = score_grid_and_columns(engine, valid.form, moved, outline)
        if scored.objective >= grid.objective:
            return moved, scored, column_gains
    return partition, *score_grid_and_columns(engine, valid.form, partition, grid.outline)


def _move_columns(
    engine: Engine, valid: ValidMask, partition: GridLabels, grid: Grid, gains: np.ndarray, iteration: int
) -> tuple[GridLabels, Grid]:
    sizes, best = grid.outline.column_sizes, gains.argmax(axis=1).astype(np.int32)
    best[best == len(sizes)] = -1
    floor = size_floor(valid.shape[1], len(sizes), iteration)
    for batch in _batches(gains.max(axis=1), partition.column_labels, best, sizes, floor):
        labels = partition.column_labels.copy()
        labels[batch] = best[batch]
        moved = replace(partition, column_labels=labels)
        scored = score_grid(engine, valid.form, moved, replace(grid.outline, column_labels=labels))
        if scored.objective >= grid.objective:
            return moved, scored
    return partition, grid


def _batches(
    gains: np.ndarray, homes: np.ndarray, targets: np.ndarray, sizes: np.ndarray, floor: int
) -> Iterator[np.ndarray]:
    """All allowed moves, then ever fewer of the best: each was scored as if it were the only one."""
    wanted = np.flatnonzero(gains > _ROUNDING)
    batch = within_floors(wanted[np.argsort(-gains[wanted], kind="stable")], homes, targets, sizes, floor)
    for _ in range(4):
        if len(batch):
            yield batch
        batch = batch[: len(batch) // 3]
