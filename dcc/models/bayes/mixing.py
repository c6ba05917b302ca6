"""Rows as mixtures of clusters: rounds of sharing each entry out among its row's clusters."""

from typing import NamedTuple

import numpy as np

from dcc._numba.jit import kernel


class Mixed(NamedTuple):
    """The tallies are of the last round: the counts that each line of the table got, and a log posterior per fit."""

    memberships: np.ndarray
    table_counts: np.ndarray
    log_posteriors: np.ndarray


def mix(
    indptr: np.ndarray,
    lines: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray | float,
    memberships: np.ndarray,
    n_rounds: int,
    is_tallied: bool = False,
) -> Mixed:
    """EM from `memberships`, which is (rows, fits, clusters).

    Entry `n` occurs `counts[n]` times, and `table[lines[n]]` is its (fits, clusters) likelihood.
    """
    table, updated = np.require(table, np.float32, ["C", "W"]), np.array(memberships, np.float32, order="C")
    mixed = Mixed(updated, np.zeros((len(table) * is_tallied, *table.shape[1:]), np.float32), np.zeros(table.shape[1]))
    entries = indptr.astype(np.int64), np.require(lines, np.int32, ["C", "W"]), counts.astype(np.float32)
    _mix(*entries, table, np.full(table.shape[1:], prior, np.float32), n_rounds, *mixed)
    return mixed


@kernel
def _mix(
    indptr: np.ndarray,
    lines: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray,
    n_rounds: int,
    memberships: np.ndarray,
    table_counts: np.ndarray,
    log_posteriors: np.ndarray,
) -> None:
    n_rows, n_fits, n_clusters = memberships.shape
    sums = np.empty((n_fits, n_clusters), np.float32)
    for row in range(n_rows):
        weights = memberships[row]
        for round_number in range(n_rounds):
            is_tallied = len(table_counts) > 0 and round_number == n_rounds - 1
            sums[:] = 0
            for entry in range(indptr[row], indptr[row + 1]):
                line = lines[entry]
                for fit in range(n_fits):
                    likelihood = np.float32(1e-37)
                    for k in range(n_clusters):
                        likelihood += weights[fit, k] * table[line, fit, k]
                    ratio = counts[entry] / likelihood
                    for k in range(n_clusters):
                        sums[fit, k] += ratio * table[line, fit, k]
                    if is_tallied:
                        log_posteriors[fit] += np.float64(counts[entry]) * np.log(likelihood)
                        for k in range(n_clusters):
                            table_counts[line, fit, k] += ratio * weights[fit, k] * table[line, fit, k]
            for fit in range(n_fits):
                total = 0.0
                for k in range(n_clusters):
                    if is_tallied:
                        log_posteriors[fit] += prior[fit, k] * np.log(weights[fit, k])
                    weights[fit, k] = prior[fit, k] + weights[fit, k] * sums[fit, k]
                    total += weights[fit, k]
                for k in range(n_clusters):
                    weights[fit, k] /= total
