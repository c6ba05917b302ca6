"""Memberships for rows that the fit never saw. For columns, the predictor is transposed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import softmax

from dcc.engine.blas import one_blas_thread
from dcc.matrix.blocks import Block, SparseBlock, observed_entries
from dcc.models.bayes.data.margins import moments_of
from dcc.models.bayes.likelihoods.features import Features
from dcc.models.bayes.likelihoods.units import Units
from dcc.models.bayes.mixing import mix
from dcc.models.bayes.posterior.result import by_features
from dcc.models.bayes.posterior.samples import Posterior
from dcc.models.bayes.predict import new_batches
from dcc.models.bayes.predict.counts import CountPredictor
from dcc.models.bayes.predict.predictor import Lookup, Predictor
from dcc.models.labels import sum_by_label
from dcc.results.batch_effects import BatchEffects

_FOLDING_ROUNDS = 20
_CHUNK_ENTRIES = 4096


@dataclass(frozen=True)
class _Cells:
    """Observed cells of new rows, in row order. Their `columns` are at `positions` in the fit."""

    rows: np.ndarray
    columns: np.ndarray
    encoded: np.ndarray
    exposures: np.ndarray
    row_factors: np.ndarray
    positions: np.ndarray

    def only(self, is_kept: np.ndarray) -> "_Cells":
        if is_kept.all():
            return self
        rows, columns = self.rows[is_kept], self.columns[is_kept]
        return _Cells(rows, columns, self.encoded[is_kept], self.exposures[is_kept], self.row_factors, self.positions)


@one_blas_thread()
def by_entries(
    predictor: Predictor, block: Block, columns: np.ndarray, memberships: np.ndarray, effects: BatchEffects | None
) -> tuple[np.ndarray, np.ndarray]:
    """`memberships` updated with the rows' entries, and the rows' size factors. `columns` maps theirs to the fit's.

    `effects` are those of `new_batches.of_block`.
    """
    block = replace(block, start=0)
    if isinstance(predictor, CountPredictor):
        return predictor.folded_in(block, columns, memberships, effects)
    cells = _cells_of(predictor, block, columns, effects)
    if predictor.posterior.rows.is_soft:
        return _folded_in(predictor, cells, memberships), cells.row_factors
    with np.errstate(divide="ignore"):
        scores = np.log(memberships) + _log_likelihoods(predictor, cells)
    return softmax(scores, axis=2).astype(np.float32), cells.row_factors


class Evidence(NamedTuple):
    """Per row: its log likelihood in each cluster, and what the finest level makes of it."""

    log_likelihoods: np.ndarray
    in_finest: np.ndarray
    alone: np.ndarray
    n_cells: np.ndarray
    means: np.ndarray


def evidence_of(
    predictor: Predictor, finest: Posterior, block: Block, columns: np.ndarray, effects: BatchEffects | None
) -> Evidence:
    """For a predictor of one sample, in which a row has one cluster. `alone` is the log likelihood in a new cluster."""
    family, cells = predictor.family, _cells_of(predictor, replace(block, start=0), columns, effects)
    fine, known = replace(predictor, posterior=finest), cells.only(_has_label(predictor, cells))
    sums, values, exposures = next(_vectors(fine, known)).toarray(), known.encoded, known.exposures
    shape = len(sums), *finest.blocks.shape[2:]
    if effects and effects.are_factors:
        factors = effects.at(known.rows, known.columns)
        values, exposures = values / factors, exposures / factors
    described = replace(known, encoded=family.for_describing(values), exposures=exposures)
    return Evidence(
        _log_likelihoods(predictor, cells)[:, 0],
        sums @ family.expected(finest.blocks[0]).reshape(-1, sums.shape[1]).T,
        family.log_marginal(sums.reshape(shape)).sum(axis=1),
        np.bincount(known.rows, minlength=len(sums)),
        family.item_means(next(_vectors(replace(fine, weights=None), described)).toarray().reshape(shape)),
    )


def _cells_of(predictor: Predictor, block: Block, columns: np.ndarray, effects: BatchEffects | None) -> _Cells:
    entries = _standardised(predictor, observed_entries(block), columns, effects)
    n_rows, rows = entries.shape[0], entries.entry_rows()
    column_factors = predictor.exposures(np.array(-1), columns)[entries.indices]
    if effects and effects.are_factors:
        column_factors = column_factors * effects.per_value(entries)
    factors = predictor.family.size_factors(
        np.bincount(rows, column_factors, n_rows), np.bincount(rows, entries.values, n_rows)
    )
    encoded = predictor.family.encode(entries.values).astype(np.float64)
    return _Cells(rows, entries.indices, encoded, factors[rows] * column_factors, factors, columns)


def _log_likelihoods(predictor: Predictor, cells: _Cells) -> np.ndarray:
    has_label = _has_label(predictor, cells)
    scores = _expected_scores(predictor, cells.only(has_label))
    for sample, likelihoods in enumerate(() if has_label.all() else _likelihoods(predictor, cells.only(~has_label))):
        scores[:, sample] += sum_by_label(np.log(likelihoods), cells.rows[~has_label], len(scores))
    return scores


def _has_label(predictor: Predictor, cells: _Cells) -> np.ndarray:
    return ((cells.positions >= 0) & (cells.positions < len(predictor.posterior.columns.members)))[cells.columns]


def _standardised(
    predictor: Predictor, entries: SparseBlock, columns: np.ndarray, effects: BatchEffects | None
) -> SparseBlock:
    """New rows are in the fitted columns' units. New columns come as rows, each in a unit of its own."""
    left = effects.removed_from(entries) if effects and not effects.are_factors else entries
    if predictor.units and predictor.is_transposed:
        units = Units.of(moments_of(left)[0], keeps_zeros=not predictor.units.centres.any(), axis="rows")
        left = units.standardised(left)
    elif predictor.units:
        left = predictor.units.take(columns).standardised(left)
    return replace(entries, values=left.values)


def _expected_scores(predictor: Predictor, cells: _Cells) -> np.ndarray:
    """(rows, samples, clusters) log likelihoods of cells whose columns have labels, as the fit scored its own rows."""
    pairs = zip(_vectors(predictor, cells), predictor.posterior.blocks, strict=True)
    return np.stack([own @ predictor.family.expected(sums).reshape(len(sums), -1).T for own, sums in pairs], axis=1)


def _vectors(predictor: Predictor, cells: _Cells) -> Iterator[csr_array]:
    """For each sample, each row's statistics in the column clusters."""
    family, blocks, n_rows = predictor.family, predictor.posterior.blocks, len(cells.row_factors)
    weights = predictor.cell_weights(cells.row_factors[cells.rows], cells.positions[cells.columns])
    statistics = family.statistics(cells.encoded, cells.exposures) * weights[:, None]
    labels = Lookup(predictor.posterior.columns, cells.positions).members
    starts = np.searchsorted(cells.rows, np.arange(n_rows + 1)) * family.width
    for sample, sums in enumerate(blocks):
        places = labels[cells.columns, sample].astype(np.int64)[:, None] * family.width + np.arange(family.width)
        yield csr_array((statistics.ravel(), places.ravel(), starts), shape=(n_rows, sums[0].size))


def _likelihoods(predictor: Predictor, cells: _Cells) -> Iterator[np.ndarray]:
    """For each sample, (cells, row clusters) up to a factor per cell, with each column as a mixture of clusters."""
    across, places = Lookup(predictor.posterior.columns, cells.positions), cells.columns
    for sample, sums in enumerate(predictor.posterior.blocks):
        likelihoods, column_weights = np.empty((len(places), len(sums))), across.memberships(sample)
        for start in range(0, len(places), _CHUNK_ENTRIES):
            part = slice(start, start + _CHUNK_ENTRIES)
            densities = predictor.densities(sums, cells.encoded[part], cells.exposures[part])[0]
            likelihoods[part] = np.einsum("nkl,nl->nk", densities, column_weights[places[part]])
        yield likelihoods


def _folded_in(predictor: Predictor, cells: _Cells, memberships: np.ndarray) -> np.ndarray:
    """Soft memberships, by rounds of sharing each cell out among its row's clusters."""
    # Cells of one column, value and exposure are alike, as most zeros are.
    lines = pd.DataFrame({"column": cells.columns, "value": cells.encoded, "exposure": cells.exposures})
    lines = lines.groupby(list(lines)).ngroup().to_numpy()
    distinct = cells.only(np.unique(lines, return_index=True)[1])
    indptr, ones = np.searchsorted(cells.rows, np.arange(len(memberships) + 1)), np.ones(len(lines))
    updated, priors = np.empty_like(memberships), predictor.posterior.rows.prior
    for sample, table in enumerate(_likelihoods(predictor, distinct)):
        scaled = table[:, None] / table.max(axis=1)[:, None, None]
        mixed = mix(indptr, lines, ones, scaled, priors[sample], memberships[:, [sample]], _FOLDING_ROUNDS)
        updated[:, sample] = mixed.memberships[:, 0]
    return updated


def completion_log_likelihood(predictor: Predictor, entries: SparseBlock, columns: np.ndarray) -> float:
    """Of all `entries`, each given the half of its row that it is not in."""
    axis, n_rows, rows = predictor.posterior.rows, entries.shape[0], entries.entry_rows()
    is_odd = (np.arange(len(rows)) - entries.indptr[rows]) % 2 == 1
    prior, total = by_features(axis, Features(), np.empty((n_rows, 0))), 0.0
    effects = new_batches.of_block(predictor, entries, columns)
    for is_given in (is_odd, ~is_odd):
        memberships, factors = by_entries(predictor, entries.only(is_given), columns, prior, effects)
        if isinstance(predictor, CountPredictor) and predictor.gaps_are_zeros:
            # It took the cells that were held back for zeros.
            factors = 2 * factors
        posterior = replace(predictor.posterior, rows=replace(axis, placed=memberships))
        n_fitted = len(axis.members)
        placed = replace(predictor, posterior=posterior, row_factors=np.append(np.ones(n_fitted), factors))
        held = ~is_given
        pairs = n_fitted + rows[held], columns[entries.indices[held]]
        own = effects.at(rows[held], entries.indices[held]) if effects else None
        total += placed.log_likelihoods(*pairs, entries.values[held], own).sum()
    return float(total)
