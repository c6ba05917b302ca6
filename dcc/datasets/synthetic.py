"""Matrices with known structure. Rows are generated when read, so they can be of any size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.validation import check_integer, check_number
from dcc.matrix.matrix import check_shape
from dcc.matrix.sources import DenseSource, SparseSource, default_block_rows
from dcc.prepare.matrix import Matrix
from dcc.storage.spill import Growing


@dataclass(frozen=True)
class PlantedCocluster:
    """A true co-cluster: row `rows[i]` is `profile + shifts[i]`, or one minus that if its sign is -1."""

    rows: np.ndarray
    columns: np.ndarray
    signs: np.ndarray
    profile: np.ndarray
    shifts: np.ndarray


@dataclass(frozen=True)
class Planted:
    """A lazy `matrix`, to fit or to pass to `dcc.convert`, and its true `coclusters`."""

    matrix: Matrix
    coclusters: list[PlantedCocluster]


def make_planted(
    shape: tuple[int, int] = (200, 150),
    *,
    n_coclusters: int = 2,
    cocluster_shape: tuple[int, int] | None = None,
    noise: float = 0.0,
    mirrored: float = 0.0,
    row_overlap: float = 0.0,
    missing: float = 0.0,
    random_state: int = 0,
) -> Planted:
    """Uniform noise on [0, 1] with co-clusters at random rows and columns. By default, the paper's case.

    Parameters
    ----------
    shape : (int, int)
    n_coclusters : int
        Each is a profile from U(0.1, 0.9) plus a shift per row from U(-0.1, 0.1).
    cocluster_shape : (int, int), optional
        By default a quarter of the rows and a third of the columns.
    noise : float
        The standard deviation of Gaussian noise on every cell.
    mirrored, missing : float
        The shares of member rows that are mirrored, and of cells that are NaN.
    row_overlap : float
        The share of its rows that a co-cluster has in common with the one before. Their columns then differ.
    random_state : int
    """
    check_shape(shape)
    height, width = cocluster_shape or (max(shape[0] // 4, 1), max(shape[1] // 3, 1))
    check_integer("n_coclusters", n_coclusters, 0, required=True)
    check_number("noise", noise, "[0, inf)")
    for name, share in {"mirrored": mirrored, "row_overlap": row_overlap, "missing": missing}.items():
        check_number(name, share, "[0, 1]")
    stride = height - round(row_overlap * height)
    columns_needed = width * (n_coclusters if row_overlap else 1)
    if (n_coclusters - 1) * stride + height > shape[0] or columns_needed > shape[1]:
        raise InputError(f"{n_coclusters} co-clusters of {height} x {width} do not fit in a matrix of {shape}.")
    rng = np.random.default_rng(random_state)
    row_order, column_order = rng.permutation(shape[0]), rng.permutation(shape[1])
    coclusters = [
        PlantedCocluster(
            np.sort(row_order[number * stride :][:height]),
            np.sort(column_order[number * width :][:width] if row_overlap else rng.permutation(shape[1])[:width]),
            np.where(rng.permutation(height) < round(mirrored * height), -1, 1),
            rng.uniform(0.1, 0.9, width),
            rng.uniform(-0.1, 0.1, height),
        )
        for number in range(n_coclusters)
    ]
    generated = _Generated(shape, partial(_planted_rows, coclusters), noise, missing, random_state)
    return Planted(Matrix.unnamed(DenseSource(generated)), coclusters)


@dataclass(frozen=True)
class Checkerboard:
    """A `matrix` whose cell (i, j) has the mean `means[row_labels[i], column_labels[j]]`."""

    matrix: Matrix
    row_labels: np.ndarray
    column_labels: np.ndarray
    means: np.ndarray


def make_checkerboard(
    shape: tuple[int, int] = (2000, 200),
    *,
    n_clusters: tuple[int, int] = (4, 3),
    means: np.ndarray | None = None,
    noise: float = 0.5,
    missing: float = 0.0,
    random_state: int = 0,
) -> Checkerboard:
    """A shuffled grid of blocks with Gaussian `noise`. Block `means` are from U(2, 10) unless given."""
    check_shape(shape)
    check_number("noise", noise, "[0, inf)")
    check_number("missing", missing, "[0, 1]")
    rng = np.random.default_rng(random_state)
    table = rng.uniform(2, 10, n_clusters) if means is None else np.asarray(means, float)
    rows, columns = (rng.permutation(size) % count for size, count in zip(shape, table.shape, strict=True))
    generated = _Generated(shape, partial(_board_rows, table[:, columns], rows), noise, missing, random_state)
    return Checkerboard(Matrix.unnamed(DenseSource(generated)), rows, columns, table)


def make_mondrian(
    shape: tuple[int, int] = (600, 400), *, n_blocks: int = 8, noise: float = 1.0, random_state: int = 0
) -> Checkerboard:
    """A shuffled partition by nested cuts, not a grid. Blocks have the means 0, 1, 2, ... in random order.

    The labels are those of the coarsest grid that contains it; cells of one block share a value in `means`.
    """
    check_shape(shape)
    check_integer("n_blocks", n_blocks, 1, min(shape) // 4, required=True)
    rng, boxes = np.random.default_rng(random_state), [np.array([[0, shape[0]], [0, shape[1]]])]
    while len(boxes) < n_blocks:
        boxes.sort(key=lambda box: np.diff(box).prod())
        low = boxes.pop()
        high, axis = low.copy(), int(np.argmax(np.diff(low).ravel() / shape))
        low[axis, 1] = high[axis, 0] = round(np.interp(rng.uniform(0.3, 0.7), [0, 1], low[axis]))
        boxes += [low, high]
    edges = [np.unique([box[axis] for box in boxes]) for axis in (0, 1)]
    means = np.empty((len(edges[0]) - 1, len(edges[1]) - 1))
    for box, mean in zip(boxes, rng.permutation(n_blocks), strict=True):
        means[tuple(slice(*np.searchsorted(axis_edges, span)) for axis_edges, span in zip(edges, box, strict=True))] = (
            mean
        )
    rows, columns = (
        np.searchsorted(axis_edges, rng.permutation(axis_edges[-1]), side="right") - 1 for axis_edges in edges
    )
    generated = _Generated(shape, partial(_board_rows, means[:, columns], rows), noise, 0.0, random_state)
    return Checkerboard(Matrix.unnamed(DenseSource(generated)), rows, columns, means)


def make_ratings(
    shape: tuple[int, int] = (1000, 300),
    *,
    n_clusters: tuple[int, int] = (4, 3),
    density: float = 0.1,
    random_state: int = 0,
) -> Checkerboard:
    """Sparse ratings from 1 to 5, binomial around block means. Each row rates a share `density` of the columns."""
    check_shape(shape)
    check_number("density", density, "(0, 1]", required=True)
    rng = np.random.default_rng(random_state)
    means, length = rng.uniform(1.2, 4.8, n_clusters), max(round(density * shape[1]), 1)
    rows, columns = (rng.permutation(size) % count for size, count in zip(shape, n_clusters, strict=True))
    indices, values, edges = Growing(np.int32), Growing(np.uint8), np.arange(length + 1) * shape[1] // length
    for labels in np.array_split(rows, max(shape[0] * length // 2**20, 1)):
        # One column from each stretch, so that none is drawn twice.
        rated = rng.integers(edges[:-1], edges[1:], (len(labels), length))
        indices.extend(rated)
        values.extend(1 + rng.binomial(4, (means[labels[:, None], columns[rated]] - 1) / 4))
    source = SparseSource(np.arange(shape[0] + 1) * length, indices.finish(), values.finish(), shape, np.nan)
    return Checkerboard(Matrix.unnamed(source), rows, columns, means)


def _board_rows(patterns: np.ndarray, labels: np.ndarray, start: int, values: np.ndarray) -> None:
    values[:] = patterns[labels[start : start + len(values)]]


def _planted_rows(coclusters: list[PlantedCocluster], start: int, values: np.ndarray) -> None:
    for cocluster in coclusters:
        inside = slice(*np.searchsorted(cocluster.rows, [start, start + len(values)]))
        pattern = cocluster.profile + cocluster.shifts[inside, None] - 0.5
        values[np.ix_(cocluster.rows[inside] - start, cocluster.columns)] = (
            0.5 + cocluster.signs[inside, None] * pattern
        )


@dataclass(frozen=True)
class _Generated:
    """An array made in fixed runs of rows, each with its own stream, so any slice always reads the same."""

    shape: tuple[int, int]
    plant: Callable[[int, np.ndarray], None]
    noise: float
    missing: float
    seed: int
    dtype = np.dtype(np.float32)

    def __getitem__(self, selection: slice | tuple[slice, slice]) -> np.ndarray:
        rows, columns = selection if isinstance(selection, tuple) else (selection, slice(None))
        start, stop, _ = rows.indices(self.shape[0])
        run = max(default_block_rows(self.shape[1]) // 16, 1)
        first = start - start % run
        values = np.concatenate([self._run(top, min(run, self.shape[0] - top)) for top in range(first, stop, run)])
        return values[start - first : stop - first, columns]

    def _run(self, start: int, n_rows: int) -> np.ndarray:
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(start,)))
        values = rng.random((n_rows, self.shape[1]), np.float32)
        self.plant(start, values)
        if self.noise:
            values += self.noise * rng.standard_normal(values.shape, np.float32)
        if self.missing:
            values[rng.random(values.shape, np.float32) < self.missing] = np.nan
        return values
