"""The exact change in the ranking objective F for every single move of a row or a column.

An item at squared distance d from the mean of n others adds d n / (n + 1) to their squared residue.
Both axes use this, so here "cluster" is on the moving item's axis and "part" on the other.
"""

from typing import NamedTuple

import numpy as np

from dcc._numba.jit import inlined, kernel
from dcc._numba.simd import WIDTH, load, maximum, splat, store

# Not a literal, for which numba would compile each helper once more.
NOWHERE = np.int64(-1)
_ROUNDING = 1e-15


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


def bound_terms(ranking: Ranking, energies: np.ndarray) -> np.ndarray:
    """(5, parts, clusters): the constants of `_bound_gains`."""
    margins, typical, n = ranking.margins, 1 - ranking.scores, ranking.cluster_sizes
    slope = n / ((n + 1) ** 2 * ranking.part_sizes[:, None])
    return np.array(
        [typical / (n + 1) + np.minimum(margins, 0), slope, slope * energies, slope * typical, -np.maximum(margins, 0)]
    )


@inlined
def _bound_gains(products: np.ndarray, i: int, row: np.ndarray, terms: np.ndarray, bounds: np.ndarray) -> None:
    """What joining each cluster adds to the margins that are positive. Crossing the cut-off can only lower that."""
    for k in range(0, bounds.shape[1], WIDTH):
        same, mirrored = splat(0), splat(0)
        for part in range(len(products)):
            slope, floor = load(terms, (1, part, k)), load(terms, (4, part, k))
            change = load(terms, (0, part, k)) - splat(row[0, part]) * slope
            change = (
                change
                - splat(row[1, part]) * load(terms, (2, part, k))
                - splat(row[2, part]) * load(terms, (3, part, k))
            )
            pull = splat(row[3, part]) * slope * load(products, (part, i, k))
            same, mirrored = same + maximum(change + pull, floor), mirrored + maximum(change - pull, floor)
        store(bounds, (0, k), same)
        store(bounds, (1, k), mirrored)


@inlined
def _distance(row: np.ndarray, part: int, energy: float, score: float, product: float) -> float:
    """From a profile with this t.t, `score` and signed c.t. Missing cells count at the block's typical distance."""
    return row[0, part] + row[1, part] * energy + row[2, part] * (1 - score) - row[3, part] * product


@kernel
def best_row_moves(
    products: np.ndarray,
    norms: np.ndarray,
    counts: np.ndarray,
    energies: np.ndarray,
    terms: np.ndarray,
    ranking: Ranking,
    labels: np.ndarray,
    signs: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Replace each row's label and sign by those of its best move, and give that move's gain.

    `products` (parts, rows, clusters) and `energies` (parts, clusters) are c.t and t.t for a centred row c and a
    profile t. A row with gaps is taken to fit its missing cells as well as its observed ones.
    """
    scores, margins, sizes, widths = ranking.scores, ranking.margins, ranking.cluster_sizes, ranking.part_sizes
    n_parts, n_clusters = margins.shape
    # `row` has the terms of the row's `_distance` from any profile.
    row, bounds = np.empty((4, n_parts)), np.empty((2, terms.shape[2]), np.float32)
    left, new, gaps = np.zeros(n_parts), np.empty(n_parts), np.empty(2 * n_parts)
    for i in range(len(labels)):
        home, sign, freed, gains[i] = np.int64(labels[i]), signs[i], 0.0, 0.0
        if home >= 0 and sizes[home] < 2:
            continue
        for part in range(n_parts):
            count = counts[i, part]
            inflation = (widths[part] - 1) / (count - 1) if count > 1 else 0.0
            row[0, part], row[1, part] = norms[i, part] * inflation, count / widths[part] * inflation
            row[2, part], row[3, part] = widths[part] * (count <= 1), 2 * inflation
        best = flipped = 0.0
        for part in range(n_parts if home >= 0 else 0):
            n, margin, score, product = (
                sizes[home],
                margins[part, home],
                scores[part, home],
                sign * products[part, i, home],
            )
            distance = _distance(row, part, energies[part, home], score, product)
            left[part] = _leaving(margin, score, n, widths[part], distance)
            new[part] = margin - 4 * (product - norms[i, part] / n) / (n * widths[part])
            freed += max(left[part], 0.0) - max(margin, 0.0)
            flipped += max(new[part], 0.0) - max(margin, 0.0)
        if flipped > 0:
            best = max(_reranked(ranking, home, new, NOWHERE, new, gaps), 0.0)
            signs[i] = -sign if best > 0 else sign
        _bound_gains(products, i, row, terms, bounds)
        # Exact gains, from the highest bound down, until no bound is left above the best.
        while True:
            side, cluster, highest = 0, -1, best * ranking.n_top + _ROUNDING - freed
            for way in range(2):
                for k in range(n_clusters):
                    if bounds[way, k] > highest and k != home:
                        side, cluster, highest = way, k, bounds[way, k]
            if cluster < 0:
                break
            bounds[side, cluster] = -np.inf
            for part in range(n_parts):
                score, product = scores[part, cluster], (1 - 2 * side) * products[part, i, cluster]
                distance = _distance(row, part, energies[part, cluster], score, product)
                new[part] = _joining(margins[part, cluster], score, sizes[cluster], widths[part], distance)
            gain = _reranked(ranking, cluster, new, home, left, gaps)
            if gain > best:
                labels[i], signs[i], best = cluster, 1 - 2 * side, gain
        if freed > best * ranking.n_top + _ROUNDING:
            gain = _reranked(ranking, home, left, NOWHERE, left, gaps)
            if gain > best:
                labels[i], signs[i], best = -1, 1, gain
        gains[i] = best


@kernel
def column_gains(distances: np.ndarray, labels: np.ndarray, ranking: Ranking) -> np.ndarray:
    """Per column, the gain of joining each cluster, then of exclusion. `distances` is (columns, parts, clusters)."""
    n_columns, n_parts, n_clusters = distances.shape
    scores, margins, sizes, widths = ranking.scores, ranking.margins, ranking.cluster_sizes, ranking.part_sizes
    gains, left, new, gaps = (
        np.zeros((n_columns, n_clusters + 1)),
        np.zeros(n_parts),
        np.zeros(n_parts),
        np.zeros(2 * n_parts),
    )
    for j in range(n_columns):
        home = np.int64(labels[j])
        if home >= 0:
            if sizes[home] < 2:
                continue
            for part in range(n_parts):
                left[part] = _leaving(
                    margins[part, home], scores[part, home], sizes[home], widths[part], distances[j, part, home]
                )
            gains[j, -1] = _reranked(ranking, home, left, NOWHERE, left, gaps)
        for cluster in range(n_clusters):
            for part in range(n_parts):
                new[part] = _joining(
                    margins[part, cluster],
                    scores[part, cluster],
                    sizes[cluster],
                    widths[part],
                    distances[j, part, cluster],
                )
            gains[j, cluster] = 0.0 if cluster == home else _reranked(ranking, cluster, new, home, left, gaps)
    return gains


@inlined
def _joining(margin: float, score: float, n: float, width: float, distance: float) -> float:
    """A block's margin once an item at this squared distance has joined its `n` others."""
    return margin + ((1 - score) * (n + 1) * width - distance * n) / ((n + 1) * (n + 1) * width)


@inlined
def _leaving(margin: float, score: float, n: float, width: float, distance: float) -> float:
    return margin - ((1 - score) * (n - 1) * width - distance * n) / ((n - 1) * (n - 1) * width)


@inlined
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
