"""LDCC's updates of one block's entries.

`table` is (statistics, row clusters, column clusters). For a categorical likelihood it holds each value's
probability; otherwise the weights of the statistics, from which an entry's own table is worked out.
"""

from typing import NamedTuple

import numpy as np

from dcc.jit import inlined, kernel
from dcc.lanes import WIDTH, count_at_most, last, load, running_sums, splat, store
from dcc.models.bayes.likelihoods import CATEGORICAL, POISSON

# Plain Gibbs multiplies three probabilities in float32. Lifted by this and kept above the floor, they stay in range.
LIFT, FLOOR = 1e12, 1e-10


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
    return (value, exposure, 0.0) if kind == POISSON else (1.0, value, value * value)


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


@inlined
def _draw(first: np.ndarray, i: int, second: np.ndarray, j: int, uniform: float, starts: tuple[int, ...]) -> int:
    """A draw in proportion to `first[i] * second[j]`, as a rank: all of lane 0's clusters come first, and so on."""
    sums = splat(0)
    for step in range(len(starts)):
        sums = sums + load(first, (i, step * WIDTH)) * load(second, (j, step * WIDTH))
    ends = running_sums(sums)
    target, running, rank = splat(uniform * last(ends)) - (ends - sums), splat(0), 0
    for step in range(len(starts)):
        running = running + load(first, (i, step * WIDTH)) * load(second, (j, step * WIDTH))
        rank += count_at_most(running, target)
    return rank


@inlined
def _fold(row_shares: np.ndarray, i: int, by_row: np.ndarray, code: int, folded: np.ndarray) -> None:
    n_rows = len(by_row) // len(folded)
    for m in range(0, folded.shape[1], 3 * WIDTH):
        a = b = c = splat(0)
        for k in range(n_rows):
            share, line = splat(row_shares[i, k]), code * n_rows + k
            a, b = a + share * load(by_row, (line, m)), b + share * load(by_row, (line, m + WIDTH))
            c = c + share * load(by_row, (line, m + 2 * WIDTH))
        for step, sums in enumerate((a, b, c)):
            store(folded, (code, m + step * WIDTH), sums)


@kernel
def _clusters_by_rank(n_clusters: int, n_padded: int) -> np.ndarray:
    """Rounding may land on the padding, or just past it; that counts for the last cluster."""
    clusters, depth = np.empty(n_padded + 1, np.uint8), n_padded // WIDTH
    for rank in range(n_padded):
        clusters[rank] = min(rank % depth * WIDTH + rank // depth, n_clusters - 1)
    clusters[n_padded] = n_clusters - 1
    return clusters


@kernel
def _lay_out(table: np.ndarray, code: int, by_row: np.ndarray, by_column: np.ndarray) -> None:
    """One value's probabilities, both ways round, so that either label can be drawn from adjacent numbers."""
    n_rows, n_columns = table.shape
    for k in range(n_rows):
        for m in range(n_columns):
            by_row[code * n_rows + k, m] = by_column[code * n_columns + m, k] = LIFT * table[k, m]


@kernel
def draw_pairs(
    cells: Cells,
    row_shares: np.ndarray,
    column_shares: np.ndarray,
    table: np.ndarray,
    noise: np.ndarray,
    starts: tuple[int, ...],
    counts: Counts,
) -> np.ndarray:
    """Plain Gibbs: each entry's pair, given all memberships, which are lifted and padded. Adds to `counts` too.

    `starts` has the place of each set of lanes. As a tuple its length is a constant, which unrolls the draws.
    """
    indptr, columns, values, row_factors, column_factors, kind = cells
    row_counts, column_counts, block_counts = counts
    width, n_rows, n_columns = table.shape
    n_codes, n_padded = width if kind == CATEGORICAL else 1, len(starts) * WIDTH
    by_row, by_column = (
        np.zeros((n_codes * n_rows, n_padded), np.float32),
        np.zeros((n_codes * n_columns, n_padded), np.float32),
    )
    for value in range(n_codes if kind == CATEGORICAL else 0):
        _lay_out(table[value], value, by_row, by_column)
    # The row's memberships are folded into each value's table once, so an entry costs K + L, not K x L.
    folded, folded_for = np.empty((n_codes, n_padded), np.float32), np.full(n_codes, -1)
    firsts, seconds = _clusters_by_rank(n_rows, n_padded), _clusters_by_rank(n_columns, n_padded)
    pairs, own, statistics = np.empty((len(values), 2), np.uint8), np.empty((n_rows, n_columns)), (0.0, 0.0, 0.0)
    # Drawing a run of column labels, then their row labels, and counting last, lets the processor overlap the draws.
    run = 256 if kind == CATEGORICAL else 1
    for i in range(len(indptr) - 1):
        for start in range(indptr[i], indptr[i + 1], run):
            first_entry, end = np.uint64(start), np.uint64(min(start + run, indptr[i + 1]))
            if kind != CATEGORICAL:
                statistics = _statistics(
                    kind, np.float64(values[start]), np.float64(row_factors[i]) * column_factors[columns[start]]
                )
                _likelihoods(table, statistics, own)
                _lay_out(own, np.int64(0), by_row, by_column)
                folded_for[0] = -1
            for entry in range(first_entry, end):
                code = np.uint32(values[entry] if kind == CATEGORICAL else 0)
                if folded_for[code] != i:
                    folded_for[code] = i
                    _fold(row_shares, i, by_row, code, folded)
            for entry in range(first_entry, end):
                code = np.uint32(values[entry] if kind == CATEGORICAL else 0)
                rank = _draw(column_shares, columns[entry], folded, code, noise[entry, 1], starts)
                pairs[entry, 1] = seconds[np.uint64(rank)]
            for entry in range(first_entry, end):
                code, second = np.uint32(values[entry] if kind == CATEGORICAL else 0), pairs[entry, 1]
                rank = _draw(row_shares, i, by_column, code * n_columns + second, noise[entry, 0], starts)
                pairs[entry, 0] = firsts[np.uint64(rank)]
            for entry in range(first_entry, end):
                first, second = pairs[entry, 0], pairs[entry, 1]
                row_counts[i, first] += 1
                column_counts[np.uint32(columns[entry]), second] += 1
                if kind == CATEGORICAL:
                    block_counts[np.uint32(values[entry]), first, second] += 1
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
    own = table if kind == CATEGORICAL else np.empty((1, n_rows, n_columns))
    totals = np.ones((n_rows, n_columns))
    if is_live:
        for k in range(n_rows):
            for m in range(n_columns):
                totals[k, m] = table[:, k, m].sum()
    by_row, by_column = np.empty(n_rows), np.empty(n_columns)
    for i in range(len(indptr) - 1):
        for entry in range(indptr[i], indptr[i + 1]):
            j, value = columns[entry], np.float64(values[entry])
            code = int(value) if kind == CATEGORICAL else 0
            statistics = _statistics(kind, value, np.float64(row_factors[i]) * column_factors[j])
            if kind != CATEGORICAL:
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
            if kind == CATEGORICAL:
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
    own = table if kind == CATEGORICAL else np.empty((1, n_rows, n_columns))
    by_row, by_column, across, down = (np.empty(n_rows), np.empty(n_columns), np.empty(n_rows), np.empty(n_columns))
    is_collapsed, log_normaliser = len(marginals) > 0, 0.0
    for i in range(len(indptr) - 1):
        for entry in range(indptr[i], indptr[i + 1]):
            j, value = columns[entry], np.float64(values[entry])
            code = int(value) if kind == CATEGORICAL else 0
            statistics = _statistics(kind, value, np.float64(row_factors[i]) * column_factors[j])
            if kind != CATEGORICAL:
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
            for d in range(1 if kind == CATEGORICAL else width):
                target, amount = (code, 1 / total) if kind == CATEGORICAL else (d, statistics[d] / total)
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
