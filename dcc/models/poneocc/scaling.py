"""Rows scaled to a range of 1, without the rows and columns that carry no pattern."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dcc._numba.jit import kernel
from dcc._utils.errors import InputError
from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, View, Work
from dcc.matrix.blocks import Block, DenseBlock, SparseBlock, tiles
from dcc.models.poneocc.sketch import SKETCHED_CELLS, random_directions, sketch_of
from dcc.models.poneocc.statistics import SufficientStatistics
from dcc.models.start.row_sample import LARGEST_SHARE, is_sampled
from dcc.storage.records import record, transient

SAMPLE_CELLS = 2**24
_FEWEST_SAMPLED = 512
_TALL_ROWS, _TALL_CELLS = 512, 2**20


@dataclass(frozen=True)
class KeptSample:
    """Scaled, usable rows of a tall matrix. They spare a pass for each step that needs only a sample.

    The `sketch` is of many more rows.
    """

    positions: np.ndarray
    rows: np.ndarray
    sketch: np.ndarray


@record("Scope")
class ValidMask:
    """The part of the matrix that takes part. Everywhere else, columns are numbered within `columns`."""

    usable_rows: np.ndarray
    columns: np.ndarray
    residue: float
    observed_share: float
    sample: KeptSample | None = transient(default=None)
    is_scaled: bool = transient(default=False)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.usable_rows.sum()), len(self.columns)

    def of_sample(self, n_rows: int) -> "ValidMask":
        """For a matrix of scaled, usable rows."""
        rows, columns = np.ones(n_rows, bool), np.arange(len(self.columns))
        return replace(self, usable_rows=rows, columns=columns, sample=None, is_scaled=True)

    @property
    def view(self) -> View:
        return View(None, _as_scaled, self.columns) if self.is_scaled else View("scaled", _prepare, self.columns)


@dataclass(frozen=True)
class ScaledBlock:
    """Dense rows are scaled once. Sparse ones stay sparse, and are expanded a tile at a time."""

    start: int
    rows: np.ndarray | SparseBlock
    columns: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape[0], len(self.columns)

    def tiles(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Float32 tiles. A row that is left out is all NaN."""
        return ((span, self.take(span)) for span in tiles(*self.shape))

    def tall_tiles(self) -> Iterator[tuple[slice, np.ndarray]]:
        """For work that pays, at each tile, for every column of hundreds of candidates."""
        return ((span, self.take(span)) for span in _tall_spans(self.shape))

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        return (
            _scale_rows(self.rows.dense_rows(rows), self.columns)
            if isinstance(self.rows, SparseBlock)
            else self.rows[rows]
        )


@dataclass(frozen=True)
class _Range:
    low: np.ndarray
    high: np.ndarray

    def __add__(self, other: "_Range") -> "_Range":
        return _Range(np.fmin(self.low, other.low), np.fmax(self.high, other.high))


@dataclass(frozen=True)
class _Survey:
    """The shares are those of the rows to keep and to sketch. With none kept, none are sketched."""

    columns: np.ndarray
    kept_share: float
    sketched_share: float
    directions: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, n_rows: int, kept_share: float) -> "_Survey":
        directions = random_directions(len(columns)) if kept_share and len(columns) else np.empty((0, 0), np.float32)
        return cls(columns, kept_share, SKETCHED_CELLS / max(n_rows * len(columns), 1), directions)


def _tall_spans(shape: tuple[int, int]) -> Iterator[slice]:
    return tiles(*shape, int(np.clip(_TALL_CELLS // shape[1], 16, _TALL_ROWS)))


def kept_share(shape: tuple[int, int]) -> float:
    """The share of the rows in a `KeptSample`, or 0 if the matrix is not tall enough for one."""
    n_sampled = SAMPLE_CELLS // shape[1]
    return n_sampled / shape[0] if _FEWEST_SAMPLED <= n_sampled <= LARGEST_SHARE * shape[0] else 0.0


def find_valid(engine: Engine, keeps_sample: bool = False) -> ValidMask:
    """It takes one pass, or two if a column is left out."""
    n_rows, n_columns = engine.matrix.shape
    share = kept_share(engine.matrix.shape) if keeps_sample else 0.0
    swept = engine.sweep(_survey, _Survey.of(np.arange(n_columns), n_rows, share))
    ranges = swept.statistics[0]
    columns = np.flatnonzero(ranges.high > ranges.low)
    if len(columns) < n_columns:
        swept = engine.sweep(_survey, _Survey.of(columns, n_rows, share))
    usable, (_, statistics, sampled, sketch) = swept.rows["usable"], swept.statistics
    if usable.sum() < 2 or len(columns) < 2:
        raise InputError(
            "PONEOCC needs at least 2 rows and 2 columns that are neither constant nor all missing. "
            f"This matrix has {usable.sum()} and {len(columns)}, in {len(usable)} sample(s) of "
            f"{engine.matrix.shape[1]} feature(s)."
        )
    observed, positions = statistics.counts.sum(), np.flatnonzero(usable & is_sampled(np.arange(n_rows), share))
    return ValidMask(
        usable,
        columns,
        statistics.deviations().sum() / observed,
        observed / usable.sum() / len(columns),
        KeptSample(positions, np.concatenate(sampled), sketch) if len(positions) >= _FEWEST_SAMPLED else None,
    )


def _survey(work: Work) -> Outcome:
    survey, columns = work.shared, work.shared.columns
    sketch = np.zeros_like(survey.directions)
    low, high = np.full((2, work.block.shape[1]), np.nan)
    usable, statistics, sampled = np.empty(work.block.shape[0], bool), SufficientStatistics.zeros(len(columns)), []
    for span in _tall_spans(work.block.shape) if sketch.size else tiles(*work.block.shape):
        raw = work.block.dense_rows(span)
        low, high = np.fmin(low, np.fmin.reduce(raw)), np.fmax(high, np.fmax.reduce(raw))
        tile = _scale_rows(raw, columns)
        usable[span] = ~np.isnan(tile).all(axis=1)
        statistics.add(tile, np.ones(len(tile), np.int8))
        if sketch.size:
            positions = work.start + np.arange(span.start, span.stop)
            sampled.append(tile[usable[span] & is_sampled(positions, survey.kept_share)])
            sketch += sketch_of(tile[is_sampled(positions, survey.sketched_share)], survey.directions)
    return Outcome((_Range(low, high), statistics, sampled, sketch), {"usable": usable})


def _prepare(block: Block, columns: np.ndarray) -> ScaledBlock:
    rows = _scale_rows(block.values, columns) if isinstance(block, DenseBlock) else block
    return ScaledBlock(block.start, rows, columns)


def _as_scaled(block: Block, columns: np.ndarray) -> ScaledBlock:
    return ScaledBlock(block.start, block.values, columns)


def _scale_rows(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """No score depends on a row's level, so rows are also centred: mirroring is then negation."""
    scaled = np.empty((len(values), len(columns)), np.float32)
    for span in tiles(*values.shape):
        tile = values[span] if len(columns) == values.shape[1] else values[span].take(columns, axis=1)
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
