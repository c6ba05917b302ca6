"""LDCC's updates of one block's entries.

`table` is (statistics, row clusters, column clusters). For a categorical likelihood it holds each value's
probability; otherwise the weights of the statistics, from which an entry's own table is worked out.
"""

from typing import Any, NamedTuple

import numpy as np

from dcc._numba.jit import inlined, kernel
from dcc._numba.simd import WIDTH, count_at_most, last, load, running_sums, splat, store

# Plain Gibbs multiplies three probabilities in float32. Lifted by this and kept above the floor, they stay in range.
LIFT, FLOOR = 1e12, 1e-10
_RUN, _RUN_OF_NUMBERS = 256, 128


class Observations(NamedTuple):
    """A block's entries as CSR. Categorical ones are their `codes`; any others, their rows of `statistics`."""

    indptr: np.ndarray
    columns: np.ndarray
    codes: np.ndarray
    statistics: np.ndarray
    is_categorical: bool


class Counts(NamedTuple):
    """What the entries' pairs add up to: per row, per column, and in the shape of `table`."""

    rows: np.ndarray
    columns: np.ndarray
    blocks: np.ndarray


@inlined
def _exp(x: float) -> float:
    """For -60 <= x <= 0, to about 11 digits. Unlike a call to the library, a loop of these is vectorised."""
    y = x / 1024
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720 + y * (1 / 5040)))))))
    for _ in range(10):
        y *= y
    return y


@inlined
def _quick_exp(x: np.float32) -> np.float32:
    """For x <= 0, to 5 digits: a whole power of two, written as its bits, times a series for the rest."""
    x = x if x > np.float32(-60) else np.float32(-60)
    power = np.rint(x * np.float32(1 / np.log(2)))
    y = x - power * np.float32(np.log(2))
    series = np.float32(1 / 6) + y * (np.float32(1 / 24) + y * np.float32(1 / 120))
    series = np.float32(1) + y * (np.float32(1) + y * (np.float32(1 / 2) + y * series))
    return series * np.int32((np.int32(power) + 127) << 23).view(np.float32)


@inlined
def _likelihoods(table: np.ndarray, statistics: np.ndarray, entry: int, out: np.ndarray) -> float:
    """Fill `out` with an entry's likelihood in each block, scaled to a largest of 1; returns the log scale.

    The blocks are along one axis in both `table` and `out`.
    """
    for block in range(len(out)):
        out[block] = 0.0
    for d in range(len(table)):
        amount = statistics[entry, d]
        for block in range(len(out)):
            out[block] += table[d, block] * amount
    # Four maxima side by side, since each comparison waits for the one before.
    a = b = c = e = out[0]
    for block in range(3, len(out), 4):
        a, b, c, e = max(a, out[block - 3]), max(b, out[block - 2]), max(c, out[block - 1]), max(e, out[block])
    for block in range(len(out) - len(out) % 4, len(out)):
        a = max(a, out[block])
    largest = max(a, b, c, e)
    for block in range(len(out)):
        out[block] = _exp(out[block] - largest if out[block] - largest > -60 else -60.0)
    return largest


@inlined
def _code(codes: np.ndarray, entry: int, is_categorical: bool) -> Any:
    """Which of the likelihood tables is this entry's."""
    return np.uint32(codes[entry] if is_categorical else 0)


@inlined
def _count_pair(entries: Observations, entry: int, row: int, first: int, second: int, counts: Counts) -> None:
    counts.rows[row, first] += 1
    counts.columns[np.uint32(entries.columns[entry]), second] += 1
    if entries.is_categorical:
        counts.blocks[np.uint32(entries.codes[entry]), first, second] += 1
    else:
        for d in range(len(counts.blocks)):
            counts.blocks[d, first, second] += entries.statistics[entry, d]


@inlined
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
def _fold(row_weights: np.ndarray, i: int, by_row: np.ndarray, code: int, folded: np.ndarray) -> None:
    n_rows = len(by_row) // len(folded)
    for m in range(0, folded.shape[1], 3 * WIDTH):
        a = b = c = splat(0)
        for k in range(n_rows):
            weight, line = splat(row_weights[i, k]), code * n_rows + k
            a, b = a + weight * load(by_row, (line, m)), b + weight * load(by_row, (line, m + WIDTH))
            c = c + weight * load(by_row, (line, m + 2 * WIDTH))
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
    entries: Observations,
    row_weights: np.ndarray,
    column_weights: np.ndarray,
    table: np.ndarray,
    noise: np.ndarray,
    starts: tuple[int, ...],
    counts: Counts,
) -> np.ndarray:
    """Plain Gibbs: each categorical entry's pair, given all memberships, lifted and padded. Adds to `counts` too.

    `starts` has the place of each SIMD vector. As a tuple its length is a constant, which unrolls the draws.
    """
    indptr, columns, codes = entries.indptr, entries.columns, entries.codes
    (n_codes, n_rows, n_columns), n_padded = table.shape, len(starts) * WIDTH
    by_row, by_column = (
        np.zeros((n_codes * n_rows, n_padded), np.float32),
        np.zeros((n_codes * n_columns, n_padded), np.float32),
    )
    for value in range(n_codes):
        _lay_out(table[value], value, by_row, by_column)
    # The row's memberships are folded into each value's table once, so an entry costs K + L, not K x L.
    folded, folded_for = np.empty((n_codes, n_padded), np.float32), np.full(n_codes, -1)
    firsts, seconds = _clusters_by_rank(n_rows, n_padded), _clusters_by_rank(n_columns, n_padded)
    pairs = np.empty((len(codes), 2), np.uint8)
    # Drawing a run of column labels, then their row labels, and counting last, lets the processor overlap the draws.
    for i in range(len(indptr) - 1):
        for start in range(indptr[i], indptr[i + 1], _RUN):
            first_entry, end = np.uint64(start), np.uint64(min(start + _RUN, indptr[i + 1]))
            for entry in range(first_entry, end):
                code = np.uint32(codes[entry])
                if folded_for[code] != i:
                    folded_for[code] = i
                    _fold(row_weights, i, by_row, code, folded)
            for entry in range(first_entry, end):
                rank = _draw(column_weights, columns[entry], folded, np.uint32(codes[entry]), noise[entry, 1], starts)
                pairs[entry, 1] = seconds[np.uint64(rank)]
            for entry in range(first_entry, end):
                line = np.uint32(codes[entry]) * n_columns + pairs[entry, 1]
                pairs[entry, 0] = firsts[np.uint64(_draw(row_weights, i, by_column, line, noise[entry, 0], starts))]
            for entry in range(first_entry, end):
                _count_pair(entries, entry, i, pairs[entry, 0], pairs[entry, 1], counts)
    return pairs


@kernel
def draw_pairs_of_numbers(
    entries: Observations,
    row_logs: np.ndarray,
    column_logs: np.ndarray,
    table: np.ndarray,
    noise: np.ndarray,
    parts: tuple[int, ...],
    counts: Counts,
) -> np.ndarray:
    """The same where every entry has likelihoods of its own, given the logarithms of the memberships.

    `parts` numbers the statistics, so that their loop unrolls. The others run along many entries, and vectorise.
    """
    indptr, columns, _, statistics, _ = entries
    _, n_rows, n_columns = table.shape
    pairs, rows, row = np.empty((len(columns), 2), np.uint8), np.empty(_RUN_OF_NUMBERS, np.int64), 0
    by_row, by_column = np.empty((n_rows, len(rows))), np.empty((n_columns, len(rows)))
    amounts, logs = np.empty((len(parts), len(rows))), np.empty((n_rows * n_columns, len(rows)))
    largest, running, chosen = np.empty(len(rows)), np.empty(logs.shape, np.float32), np.empty(len(rows), np.int32)
    for start in range(0, len(columns), len(rows)):
        size = min(len(rows), len(columns) - start)
        for place in range(size):
            while indptr[row + 1] <= start + place:
                row += 1
            rows[place], largest[place] = row, -np.inf
            _copy_to_column(row_logs, row, by_row, place)
            _copy_to_column(column_logs, columns[start + place], by_column, place)
            _copy_to_column(statistics, start + place, amounts, place)
        for k in range(n_rows):
            for m in range(n_columns):
                block = np.uint64(k * n_columns + m)
                for place in range(size):
                    log = by_row[k, place] + by_column[m, place]
                    for part in range(len(parts)):
                        log += table[part, k, m] * amounts[part, place]
                    logs[block, place], largest[place] = log, log if log > largest[place] else largest[place]
        _choose_blocks(logs, largest, noise[start : start + size], running, chosen)
        for place in range(size):
            first, second = divmod(np.uint32(chosen[place]), np.uint32(n_columns))
            pairs[start + place, 0], pairs[start + place, 1] = first, second
            _count_pair(entries, np.uint64(start + place), np.uint64(rows[place]), first, second, counts)
    return pairs


@inlined
def _copy_to_column(source: np.ndarray, row: int, target: np.ndarray, column: int) -> None:
    for n in range(len(target)):
        target[n, column] = source[np.uint64(row), n]


@kernel
def _choose_blocks(
    logs: np.ndarray, largest: np.ndarray, noise: np.ndarray, running: np.ndarray, chosen: np.ndarray
) -> None:
    """For each column of `logs`, a row in proportion to their exponentials. `running` is room to work in."""
    totals = np.zeros(len(noise), np.float32)
    for block in range(len(logs)):
        for place in range(len(noise)):
            totals[place] += _quick_exp(np.float32(logs[block, place] - largest[place]))
            running[block, place] = totals[place]
    totals *= noise
    chosen[:] = 0
    for block in range(len(logs) - 1):
        for place in range(len(noise)):
            chosen[place] += running[block, place] < totals[place]


@kernel
def redraw_pairs(
    entries: Observations,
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
    indptr, columns, codes, statistics, is_categorical = entries
    row_counts = counts.rows
    _, n_rows, n_columns = table.shape
    likelihoods = table if is_categorical else np.empty((1, n_rows, n_columns))
    flat_table, flat = table.reshape(len(table), -1), likelihoods[0].reshape(-1)
    totals = np.ones((n_rows, n_columns))
    if is_live:
        for k in range(n_rows):
            for m in range(n_columns):
                totals[k, m] = table[:, k, m].sum()
    by_row, by_column = np.empty(n_rows), np.empty(n_columns)
    for i in range(len(indptr) - 1):
        for entry in range(indptr[i], indptr[i + 1]):
            j, code = columns[entry], _code(codes, entry, is_categorical)
            if not is_categorical:
                _likelihoods(flat_table, statistics, entry, flat)
            first, second = np.int64(pairs[entry, 0]), np.int64(pairs[entry, 1])
            row_counts[i, first] -= 1
            if is_live:
                column_weights[j, second] -= 1
                likelihoods[code, first, second] -= 1
                totals[first, second] -= 1
            for k in range(n_rows):
                by_row[k] = (row_counts[i, k] + row_prior[k]) * likelihoods[code, k, second] / totals[k, second]
            first = _pick(by_row, noise[entry, 0])
            for m in range(n_columns):
                by_column[m] = column_weights[j, m] * likelihoods[code, first, m] / totals[first, m]
            second = _pick(by_column, noise[entry, 1])
            if is_live:
                column_weights[j, second] += 1
                likelihoods[code, first, second] += 1
                totals[first, second] += 1
            pairs[entry, 0], pairs[entry, 1] = first, second
            _count_pair(entries, entry, i, first, second, counts)


@kernel
def spread_pairs(
    entries: Observations,
    row_weights: np.ndarray,
    column_weights: np.ndarray,
    table: np.ndarray,
    marginals: np.ndarray,
    counts: Counts,
) -> float:
    """The variational step: each entry's distribution over pairs. Returns the sum of its log normalisers.

    For CVB, `marginals` has each entry's K + L marginal responsibilities. They are taken out of the weights, which
    are then counts plus priors, and replaced in place. For mean field it has no rows.
    """
    indptr, columns, codes, statistics, is_categorical = entries
    row_counts, column_counts, block_counts = counts
    width, n_rows, n_columns = table.shape
    likelihoods = table if is_categorical else np.empty((1, n_rows, n_columns))
    flat_table, flat = table.reshape(width, -1), likelihoods[0].reshape(-1)
    by_row, by_column, across, down = (np.empty(n_rows), np.empty(n_columns), np.empty(n_rows), np.empty(n_columns))
    is_collapsed, log_normaliser = len(marginals) > 0, 0.0
    for i in range(len(indptr) - 1):
        for entry in range(indptr[i], indptr[i + 1]):
            j, code = columns[entry], _code(codes, entry, is_categorical)
            if not is_categorical:
                log_normaliser += _likelihoods(flat_table, statistics, entry, flat)
            for k in range(n_rows):
                by_row[k] = max(row_weights[i, k] - (marginals[entry, k] if is_collapsed else 0), 1e-100)
            for m in range(n_columns):
                by_column[m] = max(column_weights[j, m] - (marginals[entry, n_rows + m] if is_collapsed else 0), 1e-100)
                down[m] = 0.0
            total = 0.0
            for k in range(n_rows):
                inner = 0.0
                for m in range(n_columns):
                    joint = by_row[k] * likelihoods[code, k, m] * by_column[m]
                    inner += joint
                    down[m] += joint
                across[k] = inner
                total += inner
            log_normaliser += np.log(total)
            for d in range(1 if is_categorical else width):
                target, amount = (np.int64(code), 1 / total) if is_categorical else (d, statistics[entry, d] / total)
                for k in range(n_rows):
                    for m in range(n_columns):
                        block_counts[target, k, m] += amount * by_row[k] * likelihoods[code, k, m] * by_column[m]
            for k in range(n_rows):
                row_counts[i, k] += across[k] / total
                if is_collapsed:
                    marginals[entry, k] = across[k] / total
            for m in range(n_columns):
                column_counts[j, m] += down[m] / total
                if is_collapsed:
                    marginals[entry, n_rows + m] = down[m] / total
    return log_normaliser
