"""Kernels that add up a grid's statistics.

`order` lists the columns cluster by cluster; those of cluster `l` are `order[edges[l]:edges[l + 1]]`.
"""

from typing import Any

import numpy as np

from dcc._numba.jit import inlined, kernel
from dcc._numba.simd import WIDTH, gather_row, load, splat, store

# Below this variance, on a range of 1, what is left of a row is rounding.
FLAT = 1e-10
PROFILES_AT_ONCE = 3 * WIDTH


@kernel
def centre_rows(
    tile: np.ndarray, order: np.ndarray, edges: np.ndarray, standardise: bool, gap: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Rows in `order`, centred within each column cluster, with `gap` in their missing cells.

    Also, per row and column cluster: the mean, the weight applied, the squared norm and the observed count.
    """
    centred = np.empty((len(tile), len(order)), np.float32)
    means, weights, norms, counts = np.empty((4, len(tile), len(edges) - 1))
    for i in range(len(tile)):
        gather_row(tile, i, i + 1, order, centred[i])
        for cluster in range(len(edges) - 1):
            found = _centre(centred, i, edges[cluster], edges[cluster + 1], standardise, gap)
            means[i, cluster], weights[i, cluster], norms[i, cluster], counts[i, cluster] = found
    return centred, means, weights, norms, counts


@inlined
def _centre(rows: np.ndarray, i: int, start: int, stop: int, standardise: bool, gap: float) -> tuple[Any, ...]:
    part = rows[i, start:stop]
    total, count = np.float32(0), len(part)
    for j in range(len(part)):
        total += part[j]
    if total != total:
        total, count = np.float32(0), 0
        for j in range(len(part)):
            total += part[j] if part[j] == part[j] else np.float32(0)
            count += part[j] == part[j]
    mean, squares = total / np.float32(max(count, 1)), np.float32(0)
    for j in range(len(part)):
        value = part[j] - mean
        squares += value * value if value == value else np.float32(0)
    norm, weight = np.float64(squares), 1.0
    if standardise:
        weight, norm = np.sqrt(count / norm) if norm > FLAT * count else 0.0, np.float64(count)
    factor, filler = np.float32(weight), np.float32(gap)
    for j in range(len(part)):
        part[j] = (part[j] - mean) * factor if part[j] == part[j] else filler
    return mean, weight, norm, count


@kernel
def multiply_by_part(centred: np.ndarray, profiles: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(parts, rows, profiles): products over each column cluster. `profiles` is (columns, profiles), padded.

    BLAS spends most of so narrow a product on repacking. This keeps 4 rows by 24 profiles in registers.
    """
    n_rows = len(centred)
    products = np.empty((len(edges) - 1, n_rows + 3, profiles.shape[1]), np.float32)
    for part in range(len(products)):
        for k in range(0, profiles.shape[1], PROFILES_AT_ONCE):
            for i in range(0, n_rows, 4):
                second, third, fourth = min(i + 1, n_rows - 1), min(i + 2, n_rows - 1), min(i + 3, n_rows - 1)
                a = b = c = d = (splat(0), splat(0), splat(0))
                for j in range(np.uint64(edges[part]), np.uint64(edges[part + 1])):
                    t = load(profiles, (j, k)), load(profiles, (j, k + WIDTH)), load(profiles, (j, k + 2 * WIDTH))
                    a, b = _plus(a, centred[i, j], t), _plus(b, centred[second, j], t)
                    c, d = _plus(c, centred[third, j], t), _plus(d, centred[fourth, j], t)
                for row, sums in enumerate((a, b, c, d)):
                    for step, vector in enumerate(sums):
                        store(products, (part, i + row, k + step * WIDTH), vector)
    return products


@inlined
def _plus(sums: Any, value: float, profiles: Any) -> Any:
    x = splat(value)
    return sums[0] + x * profiles[0], sums[1] + x * profiles[1], sums[2] + x * profiles[2]


@kernel
def add_across_clusters(
    tile: np.ndarray, means: np.ndarray, weights: np.ndarray, counts: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    """For rows of one cluster: every column, centred as if it were in each column cluster in turn.

    `weights` carry the signs. A tile's sums only propose moves, so float32 will do for them.
    """
    own_sums, own_squares = np.empty(tile.shape[1], np.float32), np.empty(tile.shape[1], np.float32)
    for i in range(len(tile)):
        for j in range(tile.shape[1]):
            counts[0, j] += tile[i, j] == tile[i, j]
    for cluster in range(means.shape[1]):
        own_sums[:], own_squares[:] = 0, 0
        for i in range(len(tile)):
            row, mean, weight = tile[i], np.float32(means[i, cluster]), np.float32(weights[i, cluster])
            for j in range(len(row)):
                value = weight * (row[j] - mean) if row[j] == row[j] else np.float32(0)
                own_sums[j] += value
                own_squares[j] += value * value
        for j in range(tile.shape[1]):
            sums[cluster, j] += own_sums[j]
            squares[cluster, j] += own_squares[j]
