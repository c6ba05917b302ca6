"""Kernels that add up a grid's statistics.

`order` lists the columns cluster by cluster; those of cluster `l` are `order[edges[l]:edges[l + 1]]`.
"""

import numpy as np

from dcc.jit import kernel

# Below this variance, on a range of 1, what is left of a row is rounding.
FLAT = 1e-10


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
        row, gathered = tile[i], centred[i]
        for j in range(len(order)):
            gathered[j] = row[order[j]]
        for cluster in range(len(edges) - 1):
            part = gathered[edges[cluster] : edges[cluster + 1]]
            total, squares, count = 0.0, 0.0, 0
            for j in range(len(part)):
                value = np.float64(part[j]) if part[j] == part[j] else 0.0
                total += value
                squares += value * value
                count += part[j] == part[j]
            mean = total / max(count, 1)
            norm, weight = max(squares - total * mean, 0.0), 1.0
            if standardise:
                weight = np.sqrt(count / norm) if norm > FLAT * count else 0.0
                norm = count
            shift, factor, filler = np.float32(mean), np.float32(weight), np.float32(gap)
            for j in range(len(part)):
                part[j] = (part[j] - shift) * factor if part[j] == part[j] else filler
            means[i, cluster], weights[i, cluster] = mean, weight
            norms[i, cluster], counts[i, cluster] = norm, count
    return centred, means, weights, norms, counts


@kernel
def add_to_clusters(
    centred: np.ndarray,
    labels: np.ndarray,
    signs: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    for i in range(len(centred)):
        row, sign, label = centred[i], np.float64(signs[i]), labels[i]
        row_counts, row_sums, row_squares = counts[label], sums[label], squares[label]
        for j in range(len(row)):
            value = sign * row[j] if row[j] == row[j] else 0.0
            row_counts[j] += row[j] == row[j]
            row_sums[j] += value
            row_squares[j] += value * value


@kernel
def add_across_clusters(
    tile: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Every column, centred as if it were in each column cluster in turn. `weights` carry the signs."""
    for i in range(len(tile)):
        row, label = tile[i], labels[i]
        row_counts = counts[label, 0]
        for j in range(len(row)):
            row_counts[j] += row[j] == row[j]
        for cluster in range(means.shape[1]):
            mean, weight = means[i, cluster], weights[i, cluster]
            row_sums, row_squares = sums[label, cluster], squares[label, cluster]
            for j in range(len(row)):
                value = weight * (row[j] - mean) if row[j] == row[j] else 0.0
                row_sums[j] += value
                row_squares[j] += value * value
