"""Rows as mixtures of clusters: rounds of sharing each entry out among its row's clusters."""

from typing import NamedTuple

import numpy as np

from dcc._numba.jit import kernel
from dcc._numba.simd import WIDTH, last, load, padded, prefetch, running_sums, splat, store

# A large table is fetched from memory this far ahead of its use.
_ENTRIES_AHEAD = 4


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
    n_clusters, table, updated = table.shape[2], _in_vectors(table), padded(memberships)
    table_counts, log_posteriors = (
        np.zeros((len(table) * is_tallied, *table.shape[1:]), np.float32),
        np.zeros(table.shape[1]),
    )
    entries = indptr.astype(np.int64), np.require(lines, np.int32, ["C", "W"]), counts.astype(np.float32)
    priors = np.full((table.shape[1], n_clusters), prior, np.float32)
    _mix(*entries, table, priors, n_rounds, updated, table_counts, log_posteriors)
    return Mixed(np.ascontiguousarray(updated[..., :n_clusters]), table_counts[..., :n_clusters], log_posteriors)


def _in_vectors(table: np.ndarray) -> np.ndarray:
    return padded(table) if table.shape[2] % WIDTH else np.require(table, np.float32, ["C", "W"])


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
    """All but `prior` have their clusters padded to whole vectors."""
    (n_fits, n_clusters), n_padded = prior.shape, table.shape[2]
    sums = np.empty((n_fits, n_padded), np.float32)
    for row in range(len(memberships)):
        weights = memberships[row]
        for round_number in range(n_rounds):
            is_tallied = len(table_counts) > 0 and round_number == n_rounds - 1
            sums[:] = 0
            for entry in range(indptr[row], indptr[row + 1]):
                line, coming = lines[entry], lines[min(entry + _ENTRIES_AHEAD, len(lines) - 1)]
                for fit in range(n_fits):
                    products = splat(0)
                    for k in range(0, n_padded, WIDTH):
                        prefetch(table, (coming, fit, k))
                        products = products + load(weights, (fit, k)) * load(table, (line, fit, k))
                    likelihood = last(running_sums(products)) + np.float32(1e-37)
                    ratio = splat(counts[entry] / likelihood)
                    for k in range(0, n_padded, WIDTH):
                        store(sums, (fit, k), load(sums, (fit, k)) + ratio * load(table, (line, fit, k)))
                    if is_tallied:
                        log_posteriors[fit] += np.float64(counts[entry]) * np.log(likelihood)
                        for k in range(0, n_padded, WIDTH):
                            prefetch(table_counts, (coming, fit, k))
                            shares = ratio * load(weights, (fit, k)) * load(table, (line, fit, k))
                            store(table_counts, (line, fit, k), load(table_counts, (line, fit, k)) + shares)
            for fit in range(n_fits):
                total = 0.0
                for k in range(n_clusters):
                    if is_tallied:
                        log_posteriors[fit] += prior[fit, k] * np.log(weights[fit, k])
                    weights[fit, k] = prior[fit, k] + weights[fit, k] * sums[fit, k]
                    total += weights[fit, k]
                for k in range(n_clusters):
                    weights[fit, k] /= total
