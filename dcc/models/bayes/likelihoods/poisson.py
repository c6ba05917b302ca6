"""Counts."""

import numpy as np
from scipy import stats
from scipy.special import digamma, gammaln

from dcc._numba.jit import kernel
from dcc.models.bayes.likelihoods.family import Cells, MomentFamily, refuse
from dcc.models.bayes.value_summary import ValueSummary, not_counts
from dcc.storage.records import record

_TINY = 1e-300


@record("Poisson")
class Poisson(MomentFamily):
    """Counts and exposures, under a Gamma prior. A cell's exposure is its row's size factor times its column's."""

    names = ("poisson",)
    has_size_factors = True
    shape: float
    rate: float

    @classmethod
    def for_data(cls, values: ValueSummary, name: str) -> "Poisson":
        family = cls(1.0, 1 / (values.mean if values.mean > 0 else 1))
        family.encode(np.array(values.not_count))
        return family

    @property
    def width(self) -> int:
        return 2

    def encode(self, values: np.ndarray) -> np.ndarray:
        refuse(not_counts(values), "a count, as the poisson likelihood needs")
        return values.astype(np.float32)

    def statistics(self, encoded: np.ndarray, exposures: np.ndarray | float) -> np.ndarray:
        return np.column_stack(np.broadcast_arrays(encoded, exposures))

    def add_entries(
        self, cells: Cells, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, sums: np.ndarray
    ) -> None:
        _add_entries(cells, rows, row_groups, column_groups, sums)

    def size_factors(self, exposures: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """A row's or column's mean over the matrix's, shrunk towards 1 so that none is zero."""
        return ((totals + 0.5) / (exposures * self.shape / self.rate + 0.5)).astype(np.float32)

    def deviations(self, cells: Cells) -> np.ndarray:
        exposures = np.repeat(cells.row_factors, np.diff(cells.indptr)) * cells.column_factors[cells.columns]
        expected = exposures * self.shape / self.rate if np.isnan(cells.zero) else 0
        return (cells.values - expected) / np.sqrt(exposures)

    @property
    def origin(self) -> float:
        return 0.0

    def from_moments(self, moments: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return np.stack([moments[..., 1], moments[..., 0] * factors], axis=-1)

    def dense_deviations(self, values: np.ndarray, row_factors: np.ndarray, column_factors: np.ndarray) -> np.ndarray:
        exposures = np.outer(row_factors, column_factors)
        return (values - exposures * np.float32(self.shape / self.rate)) / np.sqrt(exposures)

    def _posterior(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.shape + sums[..., 0], self.rate + np.maximum(sums[..., 1], 0)

    def log_marginal(self, sums: np.ndarray) -> np.ndarray:
        shape, rate = self._posterior(sums)
        return gammaln(shape) - shape * np.log(rate) - gammaln(self.shape) + self.shape * np.log(self.rate)

    def draw(self, sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shape, rate = self._posterior(sums)
        means = rng.standard_gamma(shape) / rate + _TINY
        return np.stack([np.log(means), -means], -1)

    def expected(self, sums: np.ndarray) -> np.ndarray:
        shape, rate = self._posterior(sums)
        return np.stack([digamma(shape) - np.log(rate), -shape / rate], -1)

    def log_predictive(self, sums: np.ndarray, encoded: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        shape, rate = self._posterior(sums)
        ways = gammaln(shape + encoded) - gammaln(shape) - gammaln(encoded + 1.0)
        return ways - shape * np.log1p(exposure / rate) - encoded * np.log1p(rate / exposure)

    def mean(self, sums: np.ndarray) -> np.ndarray:
        return np.divide(*self._posterior(sums))

    def interval(self, sums: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        shape, rate = self._posterior(sums)
        return stats.gamma.interval(level, shape, scale=1 / rate)


@kernel
def _add_entries(
    cells: Cells, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, sums: np.ndarray
) -> None:
    indptr, columns, values, row_factors, column_factors, zero = cells
    replaces = 1.0 if zero == zero else 0.0
    for place in range(len(rows)):
        row, target = rows[place], sums[row_groups[place]]
        for entry in range(indptr[row], indptr[row + 1]):
            group, value = column_groups[columns[entry]], np.float64(values[entry])
            seen, value = (1.0, value) if value == value else (0.0, np.float64(0))
            target[group, 0] += value
            target[group, 1] += (seen - replaces) * row_factors[row] * column_factors[columns[entry]]
