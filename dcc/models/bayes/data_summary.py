"""The pass before a fit: it chooses the likelihood, checks its domain, and scales its prior to the data."""

import zlib
from dataclasses import dataclass

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, View, Work
from dcc.matrix.blocks import DenseBlock, SparseBlock
from dcc.models.bayes.entries import Encoding, prepare_entries
from dcc.models.bayes.likelihoods.family import FAMILIES, Family
from dcc.models.bayes.value_summary import ValueSummary

_AUTO_CLASSES = 12
# Large whole numbers, such as intensities or days, vary far more than counts, and would split into tiny blocks.
_AUTO_MEAN_COUNT = 50


@dataclass(frozen=True)
class Margin:
    """Per row, or per column: how many cells are observed, and the size factor."""

    observed: np.ndarray
    factors: np.ndarray


@dataclass(frozen=True)
class DataSummary:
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
class _Statistics:
    values: ValueSummary
    column_counts: np.ndarray
    column_totals: np.ndarray


def summarise_data(engine: Engine, likelihood: str) -> DataSummary:
    swept = engine.sweep(_summarise_block)
    found, matrix = swept.statistics, engine.matrix
    if found.values.count == 0:
        raise InputError("Every cell of the matrix is missing.")
    if not np.isfinite(found.values.squares):
        raise InputError("The values are too large to square. Divide the matrix by a constant.")
    name = _likelihood_for(found.values) if likelihood == "auto" else likelihood
    family = FAMILIES[name].for_data(found.values, name)
    if family.name == "categorical" and matrix.absent == "zero" and not matrix.absent_stated:
        raise InputError(
            "In this sparse matrix, is an absent cell a zero or a missing value? Say so with "
            "dcc.open(X, absent='missing'), as for ratings, or absent='zero' (--absent)."
        )
    return DataSummary(
        family,
        Margin(swept.rows["counts"], family.size_factors(swept.rows["counts"], swept.rows["totals"])),
        Margin(found.column_counts, family.size_factors(found.column_counts, found.column_totals)),
        matrix.source.n_stored,
        _fingerprint(swept.rows["counts"], swept.rows["totals"], found.column_totals),
    )


def _fingerprint(counts: np.ndarray, *totals: np.ndarray) -> int:
    """Totals are rounded, so that the order in which they were added does not count."""
    fractions, exponents = np.frexp(np.concatenate(totals))
    return zlib.crc32(b"".join(part.tobytes() for part in (counts, fractions.astype(np.float16), exponents)))


def _likelihood_for(values: ValueSummary) -> str:
    """What "auto" chooses."""
    if len(values.frequencies) <= _AUTO_CLASSES:
        return "categorical" if values.not_binary else "bernoulli"
    return "gaussian" if values.not_count or values.mean > _AUTO_MEAN_COUNT else "poisson"


def _summarise_block(work: Work) -> Outcome:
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
    statistics = _Statistics(ValueSummary.of(values, n_zeros), counts[1].astype(np.int64), totals[1])
    return Outcome(statistics, {"counts": counts[0].astype(np.int32), "totals": totals[0]})
