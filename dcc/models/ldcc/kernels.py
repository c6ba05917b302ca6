"""LDCC's updates of one block's entries.

`table` is (statistics, row clusters, column clusters). For a categorical likelihood it holds each value's
probability; otherwise the weights of the statistics, from which an entry's own table is worked out.
"""

from typing import NamedTuple

import numpy as np

from dcc.jit import kernel

_CATEGORICAL, _POISSON = 0, 1


class Cells(NamedTuple):
    """A block's entries as CSR, with the likelihood's kind and size factors."""

    indptr: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    row_factors: np.ndarray
    column_factors: np.ndarray
    kind: int


class Counts(NamedTuple):
    """What the entries' pairs add up to: per row, per column, and in the shape of `table`."""

    rows: np.ndarray
    columns: np.ndarray
    blocks: np.ndarray


@kernel
def _statistics(kind: int, value: float, exposure: float) -> tuple[float, float, float]:
    """Of a value that is not categorical."""
    return (value, exposure, 0.0) if kind == _POISSON else (1.0, value, value * value)


@kernel
def _likelihoods(table: np.ndarray, statistics: tuple[float, float, float], out: np.ndarray) -> float:
    """Fill `out` with one value's likelihood in each block, scaled to a largest of 1; returns the log scale."""
    first, second, third, largest = table[0], table[1], table[len(table) - 1], -np.inf
    for k in range(out.shape[0]):
        for m in range(out.shape[1]):
            out[k, m] = first[k, m] * statistics[0] + second[k, m] * statistics[1] + third[k, m] * statistics[2]
            largest = max(largest, out[k, m])
    for k in range(out.shape[0]):
        for m in range(out.shape[1]):
            out[k, m] = np.exp(out[k, m] - largest) if out[k, m] > largest - 60 else 1e-26
    return largest


@kernel
def _pick(weights: np.ndarray, uniform: float) -> int:
    total = 0.0
    for n in range(len(weights)):
        total += weights[n]
    # Counting instead of breaking out keeps the loop free of unpredictable branches.
    target, running, chosen = uniform * total, 0.0, 0
    for n in range(len(weights) - 1):
        running += weights[n]
        chosen += running <= target
    return chosen


@kernel
def draw_pairs(
    cells: Cells,
    row_shares: np.ndarray,
    column_shares: np.ndarray,
    table: np.ndarray,
    noise: np.ndarray,
    counts: Counts,
) -> np.ndarray:
    """Plain Gibbs: each entry's pair, given all memberships. Adds them to `counts`, and returns them."""
    indptr, columns, values, row_factors, column_factors, kind = cells
    row_counts, column_counts, block_counts = counts
    width, n_rows, n_columns = table.shape
    pairs = np.empty((len(values), 2), np.uint8)
    own = table if kind == _CATEGORICAL else np.empty((1, n_rows, n_columns))
    # The row's memberships are folded into each value's table once, so an entry costs K + L, not K x L.
    folded, folded_for = np.empty((len(own), n_columns)), np.full(len(own), -1)
    by_row, by_column = np.empty(n_rows), np.empty(n_columns)
    for i in range(len(indptr) - 1):
        for entry in range(indptr[i], indptr[i + 1]):
            j, value = columns[entry], np.float64(values[entry])
            code = int(value) if kind == _CATEGORICAL else 0
            statistics = _statistics(kind, value, np.float64(row_factors[i]) * column_factors[j])
            if kind != _CATEGORICAL:
                _likelihoods(table, statistics, own[0])
            if kind != _CATEGORICAL or folded_for[code] != i:
                folded[code], folded_for[code] = 0.0, i
                for k in range(n_rows):
                    for m in range(n_columns):
                        folded[code, m] += row_shares[i, k] * own[code, k, m]
            for m in range(n_columns):
                by_column[m] = column_shares[j, m] * folded[code, m]
            second = _pick(by_column, noise[entry, 1])
            for k in range(n_rows):
                by_row[k] = row_shares[i, k] * own[code, k, second]
            first = _pick(by_row, noise[entry, 0])
            pairs[entry, 0], pairs[entry, 1] = first, second
            row_counts[i, first] += 1
            column_counts[j, second] += 1
            if kind == _CATEGORICAL:
                block_counts[code, first, second] += 1
            else:
                for d in range(width):
                    block_counts[d, first, second] += statistics[d]
    return pairs


@kernel
def redraw_pairs(
    cells: Cells,
    pairs: np.ndarray,
    row_prior: np.ndarray,
    column_weights: np.ndarray,
    table: np.ndarray,
    is_live: bool,
    noise: np.ndarray,
    counts: Counts,
) -> None:
    """Collapsed Gibbs, in place: an entry's row label given its column label, then the reverse.

    `counts.rows` starts at the present counts. If `is_live`, `column_weights` and `table` are counts plus their
    priors, and follow every move; otherwise they are drawn parameters.
    """
    indptr, columns, values, row_factors, column_factors, kind = cells
    row_counts, column_counts, block_counts = counts
    width, n_rows, n_columns = table.shape
    own = table if kind == _CATEGORICAL else np.empty((1, n_rows, n_columns))
    totals = np.ones((n_rows, n_columns))
    if is_live:
        for k in range(n_rows):
            for m in range(n_columns):
                totals[k, m] = table[:, k, m].sum()
    by_row, by_column = np.empty(n_rows), np.empty(n_columns)
    for i in range(len(indptr) - 1):
        for entry in range(indptr[i], indptr[i + 1]):
            j, value = columns[entry], np.float64(values[entry])
            code = int(value) if kind == _CATEGORICAL else 0
            statistics = _statistics(kind, value, np.float64(row_factors[i]) * column_factors[j])
            if kind != _CATEGORICAL:
                _likelihoods(table, statistics, own[0])
            first, second = np.int64(pairs[entry, 0]), np.int64(pairs[entry, 1])
            row_counts[i, first] -= 1
            if is_live:
                column_weights[j, second] -= 1
                own[code, first, second] -= 1
                totals[first, second] -= 1
            for k in range(n_rows):
                by_row[k] = (row_counts[i, k] + row_prior[k]) * own[code, k, second] / totals[k, second]
            first = _pick(by_row, noise[entry, 0])
            for m in range(n_columns):
                by_column[m] = column_weights[j, m] * own[code, first, m] / totals[first, m]
            second = _pick(by_column, noise[entry, 1])
            if is_live:
                column_weights[j, second] += 1
                own[code, first, second] += 1
                totals[first, second] += 1
            pairs[entry, 0], pairs[entry, 1] = first, second
            row_counts[i, first] += 1
            column_counts[j, second] += 1
            if kind == _CATEGORICAL:
                block_counts[code, first, second] += 1
            else:
                for d in range(width):
                    block_counts[d, first, second] += statistics[d]


@kernel
def share_pairs(
    cells: Cells,
    row_weights: np.ndarray,
    column_weights: np.ndarray,
    table: np.ndarray,
    marginals: np.ndarray,
    counts: Counts,
) -> float:
    """The variational step: each entry's distribution over pairs. Returns the sum of its log normalisers.

    For CVB, `marginals` has each entry's K + L marginal shares. They are taken out of the weights, which
    are then counts plus priors, and replaced in place. For mean field it has no rows.
    """
    indptr, columns, values, row_factors, column_factors, kind = cells
    row_counts, column_counts, block_counts = counts
    width, n_rows, n_columns = table.shape
    own = table if kind == _CATEGORICAL else np.empty((1, n_rows, n_columns))
    by_row, by_column, across, down = (
        np.empty(n_rows),
        np.empty(n_columns),
        np.empty(n_rows),
        np.empty(n_columns),
    )
    is_collapsed, log_normaliser = len(marginals) > 0, 0.0
    for i in range(len(indptr) - 1):
        for entry in range(indptr[i], indptr[i + 1]):
            j, value = columns[entry], np.float64(values[entry])
            code = int(value) if kind == _CATEGORICAL else 0
            statistics = _statistics(kind, value, np.float64(row_factors[i]) * column_factors[j])
            if kind != _CATEGORICAL:
                log_normaliser += _likelihoods(table, statistics, own[0])
            for k in range(n_rows):
                by_row[k] = max(row_weights[i, k] - (marginals[entry, k] if is_collapsed else 0), 1e-100)
            for m in range(n_columns):
                by_column[m] = max(column_weights[j, m] - (marginals[entry, n_rows + m] if is_collapsed else 0), 1e-100)
                down[m] = 0.0
            total = 0.0
            for k in range(n_rows):
                inner = 0.0
                for m in range(n_columns):
                    joint = by_row[k] * own[code, k, m] * by_column[m]
                    inner += joint
                    down[m] += joint
                across[k] = inner
                total += inner
            log_normaliser += np.log(total)
            for d in range(1 if kind == _CATEGORICAL else width):
                target, amount = (code, 1 / total) if kind == _CATEGORICAL else (d, statistics[d] / total)
                for k in range(n_rows):
                    for m in range(n_columns):
                        block_counts[target, k, m] += amount * by_row[k] * own[code, k, m] * by_column[m]
            for k in range(n_rows):
                row_counts[i, k] += across[k] / total
                if is_collapsed:
                    marginals[entry, k] = across[k] / total
            for m in range(n_columns):
                column_counts[j, m] += down[m] / total
                if is_collapsed:
                    marginals[entry, n_rows + m] = down[m] / total
    return log_normaliser
