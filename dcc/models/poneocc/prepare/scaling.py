"""Rows scaled to a range of 1, without the rows and columns that carry no pattern."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc._numba.jit import kernel
from dcc._utils.errors import InputError
from dcc.engine.sample import (
    COLUMNS_FOR_COCLUSTERS,
    ROWS_FOR_COCLUSTERS,
    Sample,
    is_sampled,
    is_wide,
    sampled_positions,
)
from dcc.engine.session import Engine
from dcc.engine.sums import add
from dcc.engine.tasks import Form, Outcome, Work
from dcc.matrix.blocks import Block, DenseBlock, SparseBlock, stacked, tiles
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import DenseSource, source_of
from dcc.models.poneocc.prepare.cleaning import NO_CLEANING, Cleaning
from dcc.models.poneocc.prepare.entries import ScaledEntries
from dcc.models.poneocc.prepare.sizes import CELLS_PER_ENTRY, FEWEST_ROWS
from dcc.models.poneocc.prepare.sketch import SKETCHED_CELLS, random_directions, sketch_of
from dcc.models.poneocc.prepare.statistics import SufficientStatistics

_TALL_ROWS, _TALL_CELLS = 512, 2**20
_ROWS_BY_ENTRIES = 4096


@dataclass(frozen=True)
class ValidMask:
    """The part of the matrix that takes part. Everywhere else, columns are numbered within `columns`.

    A tall matrix has a `sample` of its scaled rows, which spares a pass for each study, and a `sketch` of many more.
    A wide one has a `column_sample` instead: all rows of the columns at its positions.
    """

    usable_rows: np.ndarray
    columns: np.ndarray
    residue: float
    observed_share: float
    sample: Sample | None = None
    column_sample: Sample | None = None
    sketch: np.ndarray | None = None
    is_scaled: bool = False
    cleaning: Cleaning = NO_CLEANING

    @property
    def ranks(self) -> np.ndarray:
        """Each row's number among the usable ones, or -1."""
        return np.where(self.usable_rows, np.cumsum(self.usable_rows, dtype=np.int32) - 1, -1)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.usable_rows.sum()), len(self.columns)

    def of_scaled_rows(self, n_rows: int) -> "ValidMask":
        """For a matrix of some usable rows that have been scaled, such as the sample."""
        rows, columns = np.ones(n_rows, bool), np.arange(len(self.columns))
        return replace(self, usable_rows=rows, columns=columns, sample=None, is_scaled=True)

    @property
    def form(self) -> Form:
        if self.is_scaled:
            return Form(None, _as_scaled, self.columns)
        # With a sample, only two passes take this form, which does not pay for room in the cache.
        return Form(None if self.sample else "scaled", _prepare, (self.columns, self.cleaning))


@dataclass(frozen=True)
class ScaledBlock:
    """Dense rows are scaled once. Sparse ones stay sparse, and are expanded a tile at a time."""

    start: int
    rows: np.ndarray | SparseBlock
    columns: np.ndarray
    cleaning: Cleaning = NO_CLEANING

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape[0], len(self.columns)

    @property
    def is_sparse(self) -> bool:
        """Whether it has so few entries that sums by those are the quicker."""
        return isinstance(self.rows, SparseBlock) and CELLS_PER_ENTRY * len(self.rows.values) < math.prod(self.shape)

    def entries(self) -> Iterator[ScaledEntries]:
        """Of a sparse block, in runs of rows."""
        assert isinstance(self.rows, SparseBlock)
        for rows in np.array_split(np.arange(self.shape[0]), -(-self.shape[0] // _ROWS_BY_ENTRIES)):
            yield ScaledEntries.of(self.rows.take(rows, "rows"), self.columns, self.cleaning)

    def fullest_rows(self) -> np.ndarray:
        """Of a sparse block, as many as may be expanded."""
        assert isinstance(self.rows, SparseBlock)
        n_rows = CELLS_PER_ENTRY * len(self.rows.values) // self.shape[1]
        return np.sort(np.argsort(-np.diff(self.rows.indptr), kind="stable")[:n_rows])

    def tiles(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Float32 tiles. A row that is left out is all NaN."""
        return ((span, self.take(span)) for span in tiles(*self.shape))

    def tall_tiles(self, rows: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For work that pays, at each tile, for every column of hundreds of candidates. Each comes with its rows."""
        positions = np.arange(self.shape[0]) if rows is None else rows
        for span in _tall_spans((len(positions), self.shape[1])):
            yield positions[span], self.take(span if rows is None else rows[span])

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        return (
            _scale_rows(self.rows.dense_rows(rows), self.columns, self.cleaning)
            if isinstance(self.rows, SparseBlock)
            else self.rows[rows]
        )


@dataclass(frozen=True)
class _Range:
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, block: Block) -> "_Range":
        """Of each column."""
        if isinstance(block, DenseBlock):
            return cls(np.fmin.reduce(block.values), np.fmax.reduce(block.values))
        has_absent = np.bincount(block.indices, minlength=block.shape[1]) < block.shape[0]
        low = np.where(has_absent, block.fill, np.nan).astype(block.values.dtype)
        high = low.copy()
        np.fmin.at(low, block.indices, block.values)
        np.fmax.at(high, block.indices, block.values)
        return cls(low, high)

    def __add__(self, other: "_Range") -> "_Range":
        return _Range(np.fmin(self.low, other.low), np.fmax(self.high, other.high))


@dataclass(frozen=True)
class _Survey:
    """The shares are those of the rows to keep and to sketch. With none kept, none are sketched."""

    columns: np.ndarray
    cleaning: Cleaning
    sampled_positions: np.ndarray
    kept_share: float
    sketched_share: float
    directions: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, cleaning: Cleaning, matrix: Matrix, shares: tuple[float, float]) -> "_Survey":
        directions = random_directions(len(columns)) if shares[0] and len(columns) else np.empty((0, 0), np.float32)
        positions = sampled_positions(len(columns), shares[1])
        n_sketched = min(SKETCHED_CELLS, CELLS_PER_ENTRY * matrix.source.n_stored)
        sketched_share = n_sketched / max(matrix.shape[0] * len(columns), 1)
        return cls(columns, cleaning.at(columns), positions, shares[0], sketched_share, directions)


def _tall_spans(shape: tuple[int, int]) -> Iterator[slice]:
    return tiles(*shape, int(np.clip(_TALL_CELLS // shape[1], 16, _TALL_ROWS)))


def sample_shares(shape: tuple[int, int], may_sample_columns: bool = True) -> tuple[float, float]:
    """Of the rows and of the columns. At most one is not 0."""
    of_columns = COLUMNS_FOR_COCLUSTERS.share(shape[::-1]) if is_wide(shape) and may_sample_columns else 0.0
    return 0.0 if of_columns else ROWS_FOR_COCLUSTERS.share(shape), of_columns


def find_valid(engine: Engine, shares: tuple[float, float] = (0, 0), cleaning: Cleaning = NO_CLEANING) -> ValidMask:
    """It takes one pass, or two if a column is left out. `shares` are as from `sample_shares`."""
    n_rows, n_columns = engine.matrix.shape
    swept = engine.sweep(_survey, survey := _Survey.of(np.arange(n_columns), cleaning, engine.matrix, shares))
    ranges = swept.statistics[0]
    columns = np.flatnonzero(ranges.high > ranges.low)
    if (batches := cleaning.batches) is not None:
        columns = columns[np.bincount(batches[columns])[batches[columns]] > 1]
    if len(columns) < n_columns:
        swept = engine.sweep(_survey, survey := _Survey.of(columns, cleaning, engine.matrix, shares))
    usable, (_, statistics, sampled, sketch) = swept.rows["usable"], swept.statistics
    if usable.sum() < 2 or len(columns) < 2:
        raise InputError(
            "PONEOCC needs at least 2 rows and 2 columns that are neither constant nor all missing. "
            f"This matrix has {usable.sum()} and {len(columns)}, in {len(usable)} sample(s) of "
            f"{engine.matrix.shape[1]} feature(s)."
            + " Rows with few counts are left out too; for sparse counts, use NBCC."
            * (cleaning.floor is not None)
        )
    observed = statistics.counts.sum()
    valid = ValidMask(
        usable,
        columns,
        statistics.deviations().sum() / observed,
        observed / usable.sum() / len(columns),
        cleaning=survey.cleaning,
    )
    if len(survey.sampled_positions):
        sample = Sample(survey.sampled_positions, Matrix.unnamed(source_of(stacked(0, sampled))))
        return replace(valid, column_sample=sample)
    positions = np.flatnonzero(usable & is_sampled(np.arange(n_rows), shares[0]))
    if len(positions) < FEWEST_ROWS:
        return valid
    return replace(valid, sample=Sample(positions, Matrix.unnamed(DenseSource(np.concatenate(sampled)))), sketch=sketch)


def _survey(work: Work) -> Outcome:
    survey, columns = work.shared, work.shared.columns
    block = _prepare(work.block, (columns, survey.cleaning))
    sketch, sampled = np.zeros_like(survey.directions), list[Any]()
    usable, statistics = _summed(block)
    if sketch.size:
        positions = work.start + np.arange(len(usable))
        sampled = [block.take(np.flatnonzero(usable & is_sampled(positions, survey.kept_share)))]
        for _, tile in block.tall_tiles(np.flatnonzero(is_sampled(positions, survey.sketched_share))):
            sketch += sketch_of(tile, survey.directions)
    if len(survey.sampled_positions):
        sampled = [work.block.take(columns[survey.sampled_positions], "columns")]
    return Outcome((_Range.of(work.block), statistics, sampled, sketch), {"usable": usable})


def _summed(block: ScaledBlock) -> tuple[np.ndarray, SufficientStatistics]:
    """Which rows are usable, and their statistics."""
    statistics, usable = SufficientStatistics.zeros(block.shape[1]), []
    if block.is_sparse:
        for entries in block.entries():
            statistics = add(statistics, entries.statistics())
            usable.append(entries.n_observed() > 0)
    else:
        for _, tile in block.tiles():
            statistics.add(tile, np.ones(len(tile), np.int8))
            usable.append(~np.isnan(tile).all(axis=1))
    return np.concatenate(usable), statistics


def _prepare(block: Block, layout: tuple[np.ndarray, Cleaning]) -> ScaledBlock:
    rows = _scale_rows(block.values, *layout) if isinstance(block, DenseBlock) else block
    return ScaledBlock(block.start, rows, *layout)


def _as_scaled(block: Block, columns: np.ndarray) -> ScaledBlock:
    return ScaledBlock(block.start, block.values, columns)


def _scale_rows(values: np.ndarray, columns: np.ndarray, cleaning: Cleaning = NO_CLEANING) -> np.ndarray:
    """No score depends on a row's level, so rows are also centred: mirroring is then negation."""
    scaled = np.empty((len(values), len(columns)), np.float32)
    for span in tiles(*values.shape):
        tile = values[span] if len(columns) == values.shape[1] else values[span].take(columns, axis=1)
        tile = cleaning.applied_to(tile)
        # NumPy's minimum and maximum are vectorised, and numba's are not.
        _centre_and_divide(
            tile, *(each.reduce(tile, axis=1, initial=np.nan) for each in (np.fmin, np.fmax)), scaled[span]
        )
    return scaled


@kernel
def _centre_and_divide(values: np.ndarray, lows: np.ndarray, highs: np.ndarray, scaled: np.ndarray) -> None:
    for i in range(len(values)):
        row, out, total, count = values[i], scaled[i], 0.0, 0.0
        for j in range(len(row)):
            total += row[j] if row[j] == row[j] else 0.0
            count += 1.0 if row[j] == row[j] else 0.0
        mean, factor = total / count, 1 / (np.float64(highs[i]) - lows[i]) if highs[i] > lows[i] else np.nan
        for j in range(len(row)):
            out[j] = (row[j] - mean) * factor


@kernel
def standardised(rows: np.ndarray) -> np.ndarray:
    """Float32 rows of mean 0 and variance 1. One that is constant, up to rounding, becomes all NaN."""
    scaled = np.empty(rows.shape, np.float32)
    for i in range(len(rows)):
        row, out, count, total, squares = rows[i], scaled[i], 0.0, 0.0, 0.0
        for j in range(len(row)):
            value = np.float64(row[j]) if row[j] == row[j] else 0.0
            count += 1.0 if row[j] == row[j] else 0.0
            total += value
            squares += value * value
        mean = total / count
        variance = squares / count - mean * mean
        factor = 1 / np.sqrt(variance) if variance > 1e-10 else np.nan
        for j in range(len(row)):
            out[j] = (row[j] - mean) * factor
    return scaled
