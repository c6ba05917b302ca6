"""A dense block's statistics under a `MomentFamily`, straight from its array."""

from dataclasses import dataclass

import numpy as np

from dcc._numba.jit import kernel
from dcc._numba.simd import gather_row
from dcc.models.bayes.likelihoods.family import MomentFamily


@dataclass(frozen=True)
class DenseEntries:
    """Does what `Entries` does. Kernels encode each value as they read it, which saves a copy of the block."""

    # The raw values come first.
    arrays: tuple[np.ndarray, ...]
    family: MomentFamily
    column_factors: np.ndarray
    has_gaps: bool

    @property
    def values(self) -> np.ndarray:
        return self.arrays[0]

    @property
    def n_rows(self) -> int:
        return len(self.values)

    def row_statistics(
        self, rows: np.ndarray, row_factors: np.ndarray, column_labels: np.ndarray, n_clusters: int
    ) -> np.ndarray:
        order = np.argsort(column_labels, kind="stable").astype(np.uint32)
        edges = np.append(0, np.cumsum(np.bincount(column_labels, minlength=n_clusters)))
        weights = self.column_factors[order].astype(np.float64)
        moments = np.empty((len(self.arrays), len(rows), n_clusters, 3))
        for values, target in zip(self.arrays, moments, strict=True):
            _add_along_rows(values, rows, order, edges, weights, self.family.origin, self.has_gaps, target)
        return self.family.from_moments(moments, row_factors[rows, None])

    def column_statistics(self, row_factors: np.ndarray, row_labels: np.ndarray, n_clusters: int) -> np.ndarray:
        order = np.argsort(row_labels, kind="stable")
        edges = np.append(0, np.cumsum(np.bincount(row_labels, minlength=n_clusters)))
        weights = row_factors[order].astype(np.float64)
        moments = np.zeros((len(self.arrays), n_clusters, 3, self.values.shape[1]))
        for values, target in zip(self.arrays, moments, strict=True):
            _add_down_columns(values, order, edges, weights, self.family.origin, self.has_gaps, target)
        return self.family.from_moments(moments.swapaxes(2, 3), self.column_factors)

    def n_observed(self) -> np.ndarray:
        width = self.values.shape[1]
        return width - np.isnan(self.values).sum(axis=1) if self.has_gaps else np.full(self.n_rows, width)

    def deviations(self, row_factors: np.ndarray) -> np.ndarray:
        found = self.family.dense_deviations(self.arrays[-1], row_factors, self.column_factors)
        found = found.astype(np.float32, copy=False)
        return np.nan_to_num(found, copy=False) if self.has_gaps else found


@kernel
def _add_along_rows(
    values: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray,
    centre: float,
    has_gaps: bool,
    moments: np.ndarray,
) -> None:
    """Cluster `m` has the columns `order[edges[m]:edges[m + 1]]`, and `weights` is in that order."""
    gathered, full = np.empty(len(order), values.dtype), np.zeros(len(edges) - 1)
    for cluster in range(len(full)):
        for place in range(edges[cluster], edges[cluster + 1]):
            full[cluster] += weights[place]
    for place in range(len(rows)):
        gather_row(values, rows[place], rows[place] + 1, order, gathered)
        for cluster in range(len(full)):
            part, part_weights = (
                gathered[edges[cluster] : edges[cluster + 1]],
                weights[edges[cluster] : edges[cluster + 1]],
            )
            weight, total, squares = 0.0, 0.0, 0.0
            if has_gaps:
                for j in range(len(part)):
                    value = part[j] - centre if part[j] == part[j] else 0.0
                    weight += part_weights[j] * (part[j] == part[j])
                    total += value
                    squares += value * value
            else:
                weight = full[cluster]
                for j in range(len(part)):
                    value = part[j] - centre
                    total += value
                    squares += value * value
            moments[place, cluster, 0], moments[place, cluster, 1], moments[place, cluster, 2] = weight, total, squares


@kernel
def _add_down_columns(
    values: np.ndarray,
    order: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray,
    centre: float,
    has_gaps: bool,
    moments: np.ndarray,
) -> None:
    """The same for clusters of rows. Taking one at a time keeps its sums in the fastest cache."""
    for cluster in range(len(edges) - 1):
        observed, totals, squares = moments[cluster, 0], moments[cluster, 1], moments[cluster, 2]
        place, stop, shared = edges[cluster], edges[cluster + 1], 0.0
        # Four rows at once share each load and store of the sums.
        while place + 4 <= stop and not has_gaps:
            r0, r1, r2, r3 = (
                values[order[place]],
                values[order[place + 1]],
                values[order[place + 2]],
                values[order[place + 3]],
            )
            for j in range(len(r0)):
                a, b, c, d = r0[j] - centre, r1[j] - centre, r2[j] - centre, r3[j] - centre
                totals[j] += a + b + c + d
                squares[j] += a * a + b * b + c * c + d * d
            shared += weights[place] + weights[place + 1] + weights[place + 2] + weights[place + 3]
            place += 4
        for rest in range(place, stop):
            row, weight = values[order[rest]], weights[rest]
            for j in range(len(row)):
                value = row[j] - centre if row[j] == row[j] else 0.0
                observed[j] += weight * (row[j] == row[j])
                totals[j] += value
                squares[j] += value * value
        for j in range(len(observed)):
            observed[j] += shared
