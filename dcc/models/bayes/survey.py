"""The pass before a fit: it chooses the likelihood, checks its domain, and scales its prior to the data."""

import zlib
from dataclasses import dataclass

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, View, Work
from dcc.errors import InputError
from dcc.jit import kernel
from dcc.matrix.blocks import DenseBlock, SparseBlock
from dcc.models.bayes.entries import Encoding, prepare_entries
from dcc.models.bayes.likelihoods import Categorical, Family, Gaussian, Poisson
from dcc.storage.records import record

LIKELIHOODS = ("auto", "categorical", "bernoulli", "poisson", "gaussian")
MAX_CLASSES = 256
_AUTO_CLASSES = 12
# Large whole numbers, such as intensities or days, vary far more than counts, and would split into tiny blocks.
_AUTO_MEAN_COUNT = 50


@record
class Margin:
    """Per row, or per column: how many cells are observed, and the Poisson size factor (else 1)."""

    observed: np.ndarray
    factors: np.ndarray


@record
class Survey:
    family: Family
    rows: Margin
    columns: Margin
    n_stored: int
    # Tells fits of different matrices apart.
    fingerprint: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.observed), len(self.columns.observed)

    def view(self, lists_all: bool = False) -> View:
        """Blocks as entries. `lists_all` is as in `Encoding`."""
        has_gaps = bool(self.columns.observed.min() < self.shape[0])
        return View(
            f"entries-{lists_all}", prepare_entries, Encoding(self.family, self.columns.factors, has_gaps, lists_all)
        )


@dataclass(frozen=True)
class _Values:
    """Moments, the commonest kinds of value, and examples of any that is not a count or not 0 or 1."""

    count: float
    mean: float
    squares: float
    frequencies: dict[float, int]
    not_count: list[float]
    not_binary: list[float]

    @classmethod
    def of(cls, values: np.ndarray, n_zeros: int) -> "_Values":
        count = len(values) + n_zeros
        mean = values.sum(dtype=np.float64) / max(count, 1)
        squares = _squares_about(values, mean) + n_zeros * mean**2
        # A first look spares sorting a block of continuous values.
        distinct, counts = np.unique(values[: 16 * MAX_CLASSES], return_counts=True)
        if len(distinct) <= MAX_CLASSES:
            distinct, counts = np.unique(values, return_counts=True)
        frequencies = dict(zip(distinct[: MAX_CLASSES + 1].tolist(), counts.tolist(), strict=False))
        if n_zeros:
            frequencies[0.0] = frequencies.get(0.0, 0) + n_zeros
        not_count = _not_count(distinct) or (_not_count(values) if counts.sum() < len(values) else [])
        return cls(count, mean, squares, frequencies, not_count, distinct[~np.isin(distinct, (0, 1))][:1].tolist())

    def __add__(self, other: "_Values") -> "_Values":
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / max(count, 1)
        distinct = sorted({*self.frequencies, *other.frequencies})[: MAX_CLASSES + 1]
        return _Values(
            count,
            self.mean + gap * share,
            self.squares + other.squares + gap**2 * self.count * share,
            {value: self.frequencies.get(value, 0) + other.frequencies.get(value, 0) for value in distinct},
            self.not_count or other.not_count,
            self.not_binary or other.not_binary,
        )


def _not_count(values: np.ndarray) -> list[float]:
    return values[(values < 0) | (values > np.floor(values))][:1].tolist()


@kernel
def _squares_about(values: np.ndarray, mean: float) -> float:
    squares = 0.0
    for place in range(len(values)):
        squares += (values[place] - mean) * (values[place] - mean)
    return squares


@dataclass(frozen=True)
class _Statistics:
    values: _Values
    column_counts: np.ndarray
    column_totals: np.ndarray


def take_survey(engine: Engine, likelihood: str) -> Survey:
    swept = engine.sweep(_survey_block)
    found, matrix = swept.statistics, engine.matrix
    if found.values.count == 0:
        raise InputError("Every cell of the matrix is missing.")
    family = _family(found.values, likelihood)
    if family.name == "categorical" and matrix.absent == "zero" and not matrix.absent_stated:
        raise InputError(
            "In this sparse matrix, is an absent cell a zero or a missing value? Say so with "
            "dcc.open(X, absent='missing'), as for ratings, or absent='zero' (--absent)."
        )
    return Survey(
        family,
        Margin(swept.rows["counts"], size_factors(family, swept.rows["counts"], swept.rows["totals"])),
        Margin(found.column_counts, size_factors(family, found.column_counts, found.column_totals)),
        matrix.source.n_stored,
        _fingerprint(swept.rows["counts"], swept.rows["totals"], found.column_totals),
    )


def _fingerprint(counts: np.ndarray, *totals: np.ndarray) -> int:
    """Totals are rounded, so that the order in which they were added does not count."""
    fractions, exponents = np.frexp(np.concatenate(totals))
    return zlib.crc32(b"".join(own.tobytes() for own in (counts, fractions.astype(np.float16), exponents)))


def size_factors(family: Family, counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """A row's or column's mean over the matrix's, shrunk towards 1 so that none is zero."""
    if not isinstance(family, Poisson):
        return np.ones(len(counts), np.float32)
    return ((totals + 0.5) / (counts * family.shape / family.rate + 0.5)).astype(np.float32)


def _family(values: _Values, likelihood: str) -> Family:
    n_distinct = len(values.frequencies)
    if likelihood == "auto":
        many = "gaussian" if values.not_count or values.mean > _AUTO_MEAN_COUNT else "poisson"
        likelihood = many if n_distinct > _AUTO_CLASSES else "categorical" if values.not_binary else "bernoulli"
    if not np.isfinite(values.squares):
        raise InputError("The values are too large to square. Divide the matrix by a constant.")
    if likelihood == "gaussian":
        return Gaussian(values.mean, np.sqrt(values.squares / values.count) or abs(values.mean) or 1.0)
    if likelihood == "poisson":
        family = Poisson(1.0, 1 / (values.mean if values.mean > 0 else 1))
        family.encode(np.array(values.not_count))
        return family
    if likelihood == "categorical" and n_distinct > MAX_CLASSES:
        raise InputError(
            f"The matrix has more than {MAX_CLASSES} distinct values, too many for the categorical likelihood. "
            "Bin them, or choose 'gaussian' or 'poisson'."
        )
    classes = np.array([0.0, 1.0] if likelihood == "bernoulli" else sorted(values.frequencies))
    discrete = Categorical.around(classes, np.array([values.frequencies.get(value, 0) for value in classes]))
    discrete.encode(np.array(values.not_binary))
    return discrete


def _survey_block(work: Work) -> Outcome:
    block: DenseBlock | SparseBlock = work.block
    (n_rows, n_columns), observed = block.shape, ~np.isnan(block.values)
    is_complete, n_zeros = observed.all(), 0
    filled = block.values if is_complete else np.where(observed, block.values, 0)
    if isinstance(block, DenseBlock):
        counts = np.full(n_rows, n_columns), np.full(n_columns, n_rows)
        counts = counts if is_complete else (observed.sum(axis=1), observed.sum(axis=0))
        totals = filled.sum(axis=1, dtype=np.float64), filled.sum(axis=0, dtype=np.float64)
    else:
        rows, columns = block.entry_rows(), block.indices
        totals = np.bincount(rows, filled, n_rows), np.bincount(columns, filled, n_columns)
        counts = np.bincount(rows, observed, n_rows), np.bincount(columns, observed, n_columns)
        if block.fill == 0:
            n_zeros = n_rows * n_columns - len(filled)
            counts = (
                n_columns - np.bincount(rows, ~observed, n_rows),
                n_rows - np.bincount(columns, ~observed, n_columns),
            )
    values = block.values.ravel() if is_complete else block.values[observed]
    statistics = _Statistics(_Values.of(values, n_zeros), counts[1].astype(np.int64), totals[1])
    return Outcome(statistics, {"counts": counts[0].astype(np.int32), "totals": totals[0]})
