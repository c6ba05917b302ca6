"""The exact change in the ranking objective F for every single move of a row or a column.

An item at squared distance d from the mean of n others adds d n / (n + 1) to their squared residue.
Both axes use this, so here "cluster" is on the moving item's axis and "part" on the other.
"""

from typing import NamedTuple

import numpy as np

from dcc.jit import kernel

# Not a literal, for which numba would compile each helper once more.
NOWHERE = np.int64(-1)


class Ranking(NamedTuple):
    """A grid's scores, less the cut-off between its `n_top` best blocks and the rest.

    `margins` is (parts, clusters). `above` and `below` list flat positions in it, nearest the cut-off first.
    """

    scores: np.ndarray
    margins: np.ndarray
    above: np.ndarray
    below: np.ndarray
    cluster_sizes: np.ndarray
    part_sizes: np.ndarray
    n_top: int


def rank(scores: np.ndarray, cluster_sizes: np.ndarray, part_sizes: np.ndarray, n_top: int) -> Ranking:
    scores = np.ascontiguousarray(scores.T)
    descending = np.sort(scores, axis=None)[::-1]
    margins = scores - (descending[n_top - 1 : n_top + 1].mean() if n_top < scores.size else -1.0)
    nearest = np.argsort(np.abs(margins), axis=None, kind="stable")
    is_above = margins.ravel()[nearest] > 0
    sizes = cluster_sizes.astype(np.float64), part_sizes.astype(np.float64)
    return Ranking(scores, margins, nearest[is_above], nearest[~is_above], *sizes, n_top)


@kernel
def row_gains(
    products: np.ndarray,
    norms: np.ndarray,
    counts: np.ndarray,
    energies: np.ndarray,
    labels: np.ndarray,
    signs: np.ndarray,
    ranking: Ranking,
) -> np.ndarray:
    """Per row, the gain of joining each cluster, then of joining each mirrored, then of exclusion.

    `products` (parts, rows, clusters) and `energies` (parts, clusters) are c.t and t.t for a centred
    row c and a profile t. A row with gaps is taken to fit its missing cells as well as its observed ones.
    """
    n_parts, n_rows, n_clusters = products.shape
    gains = np.empty((n_rows, 2 * n_clusters + 1))
    distances, scratch = np.empty((2, n_parts, n_clusters)), np.empty((3, 2 * n_parts))
    flipped = np.empty(n_parts)
    for i in range(n_rows):
        for part in range(n_parts):
            size, count = ranking.part_sizes[part], counts[i, part]
            share, inflation = count / size, (size - 1) / (count - 1)
            for cluster in range(n_clusters):
                lengths = norms[i, part] + share * energies[part, cluster]
                twice = 2.0 * products[part, i, cluster]
                typical = (1 - ranking.scores[part, cluster]) * size
                distances[0, part, cluster] = (lengths - twice) * inflation if count > 1 else typical
                distances[1, part, cluster] = (lengths + twice) * inflation if count > 1 else typical
        home, side = np.int64(labels[i]), np.int64(signs[i] < 0)
        _item_gains(distances, home, side, ranking, scratch, gains[i])
        if home >= 0:
            n = ranking.cluster_sizes[home]
            for part in range(n_parts):
                added = 4 * signs[i] * products[part, i, home] - 4 * norms[i, part] / n
                flipped[part] = ranking.margins[part, home] - added / (n * ranking.part_sizes[part])
            gains[i, (1 - side) * n_clusters + home] = _reranked(ranking, home, flipped, NOWHERE, flipped, scratch[-1])
    return gains


@kernel
def column_gains(distances: np.ndarray, labels: np.ndarray, ranking: Ranking) -> np.ndarray:
    """Per column, the gain of joining each cluster, then of exclusion.

    `distances` is (columns, 1, parts, clusters): a column is never mirrored.
    """
    n_columns, _, n_parts, n_clusters = distances.shape
    gains, scratch = np.empty((n_columns, n_clusters + 1)), np.empty((3, 2 * n_parts))
    for j in range(n_columns):
        _item_gains(distances[j], np.int64(labels[j]), np.int64(0), ranking, scratch, gains[j])
    return gains


@kernel
def _item_gains(
    distances: np.ndarray, home: int, side: int, ranking: Ranking, scratch: np.ndarray, gains: np.ndarray
) -> None:
    n_sides, n_parts, n_clusters = distances.shape
    left, joined, gaps = scratch[0, :n_parts], scratch[1, :n_parts], scratch[-1]
    gains[-1] = 0.0
    if home >= 0:
        n = ranking.cluster_sizes[home]
        if n < 2:
            gains[:] = -np.inf
            gains[side * n_clusters + home] = 0.0
            return
        for part in range(n_parts):
            own = distances[side, part, home] * n / ((n - 1) * ranking.part_sizes[part])
            left[part] = ranking.margins[part, home] + (own - (1 - ranking.scores[part, home])) / (n - 1)
        gains[-1] = _reranked(ranking, home, left, NOWHERE, left, gaps)
    for way in range(n_sides):
        for cluster in range(n_clusters):
            n = ranking.cluster_sizes[cluster]
            for part in range(n_parts):
                own = distances[way, part, cluster] * n / ((n + 1) * ranking.part_sizes[part])
                joined[part] = ranking.margins[part, cluster] - (own - (1 - ranking.scores[part, cluster])) / (n + 1)
            gain = 0.0 if cluster == home else _reranked(ranking, cluster, joined, home, left, gaps)
            gains[way * n_clusters + cluster] = gain


@kernel
def _reranked(
    ranking: Ranking, first: int, first_new: np.ndarray, second: int, second_new: np.ndarray, gaps: np.ndarray
) -> float:
    """The change in F when the blocks of one or two clusters get new margins."""
    margins = ranking.margins
    n_parts, n_clusters = margins.shape
    change, surplus = 0.0, len(ranking.above) - ranking.n_top
    for part in range(n_parts):
        change += max(first_new[part], 0.0) - max(margins[part, first], 0.0)
        surplus += int(first_new[part] > 0) - int(margins[part, first] > 0)
        if second >= 0:
            change += max(second_new[part], 0.0) - max(margins[part, second], 0.0)
            surplus += int(second_new[part] > 0) - int(margins[part, second] > 0)
    if surplus == 0:
        return change / ranking.n_top
    # Too many or too few blocks are above the cut-off: the nearest ones on the crowded side cross it.
    n_gaps = 0
    for part in range(n_parts):
        if (first_new[part] > 0) == (surplus > 0):
            gaps[n_gaps] = abs(first_new[part])
            n_gaps += 1
        if second >= 0 and (second_new[part] > 0) == (surplus > 0):
            gaps[n_gaps] = abs(second_new[part])
            n_gaps += 1
    unchanged, place = ranking.above if surplus > 0 else ranking.below, 0
    for _ in range(abs(surplus)):
        while place < len(unchanged) and unchanged[place] % n_clusters in (first, second):
            place += 1
        least, where = np.inf, -1
        if place < len(unchanged):
            least = abs(margins[unchanged[place] // n_clusters, unchanged[place] % n_clusters])
        for gap in range(n_gaps):
            if gaps[gap] < least:
                least, where = gaps[gap], gap
        if where >= 0:
            gaps[where] = np.inf
        else:
            place += 1
        change -= least
    return change / ranking.n_top


@kernel
def within_floors(
    order: np.ndarray, homes: np.ndarray, targets: np.ndarray, sizes: np.ndarray, floor: int
) -> np.ndarray:
    """The moves of `order` that leave no cluster below `floor`. Any prefix of the result keeps to it too."""
    sizes, taken, accepted, n_accepted = sizes.copy(), np.zeros(len(order), np.bool_), np.empty_like(order), 0
    # Arrivals make room for departures that were refused the round before.
    for _ in range(3):
        for place, item in enumerate(order):
            home, target = homes[item], targets[item]
            if taken[place] or (home >= 0 and home != target and sizes[home] <= floor):
                continue
            if home >= 0:
                sizes[home] -= 1
            if target >= 0:
                sizes[target] += 1
            taken[place], accepted[n_accepted] = True, item
            n_accepted += 1
    return accepted[:n_accepted]
