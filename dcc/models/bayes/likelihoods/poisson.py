"""Counts, and weights that behave like them."""

from dataclasses import replace

import numpy as np
from scipy import stats
from scipy.special import betaln, digamma, gammaln

from dcc._numba.jit import kernel
from dcc.models.bayes.likelihoods.dirichlet import LEAST_POSITIVE
from dcc.models.bayes.likelihoods.dispersion import count_scatter, pearson_sums
from dcc.models.bayes.likelihoods.family import Cells, CellWeights, Fitted, MomentFamily, Residuals, refuse
from dcc.models.bayes.likelihoods.value_summary import ValueSummary
from dcc.storage.records import record


@record("Poisson")
class Poisson(MomentFamily):
    """Counts and exposures, under a Gamma prior. A cell's exposure is its row's size factor times its column's.

    It is a quasi-likelihood: a cell's variance is `dispersion` times its mean, and its evidence is divided by that.
    `unit` is None for whole numbers. For other weights, it is the weight that stands for one count.
    """

    names = ("poisson",)
    has_size_factors = True
    adapts = True
    shape: float
    rate: float
    dispersion: float = 1.0
    unit: float | None = None

    @classmethod
    def for_data(cls, values: ValueSummary, name: str) -> "Poisson":
        family = cls(1.0, 1 / (values.mean if values.mean > 0 else 1))
        family.encode(np.array(values.negative))
        if not values.not_count:
            return family
        # The mean of the weights, each counted by its size. It does not depend on how many zeros there are.
        unit = values.mean + values.variance / values.mean
        return replace(family, dispersion=unit, unit=unit)

    @property
    def width(self) -> int:
        return 2

    def encode(self, values: np.ndarray) -> np.ndarray:
        refuse(values[values < 0], "a count or a weight, as the poisson likelihood needs")
        return values.astype(np.float32)

    def statistics(self, encoded: np.ndarray, exposures: np.ndarray | float) -> np.ndarray:
        return np.column_stack(np.broadcast_arrays(encoded, exposures))

    def add_entries(
        self, cells: Cells, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, sums: np.ndarray
    ) -> None:
        _add_entries(cells, rows, row_groups, column_groups, sums)

    def size_factors(self, exposures: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """A row's or column's mean over the matrix's, shrunk towards 1 so that none is zero."""
        half = (self.unit or 1) / 2
        return ((totals + half) / (exposures * self.shape / self.rate + half)).astype(np.float32)

    def residual_sums(self, cells: Fitted) -> np.ndarray:
        return pearson_sums(cells)

    def adapted(self, residuals: Residuals) -> tuple["Poisson", CellWeights | None]:
        scatter = count_scatter(residuals, self.shape / self.rate, self.unit)
        if scatter is None:
            return self, None
        return NegativeBinomial(self.shape, self.rate, scatter.dispersion, self.unit, scatter.growth), scatter.weights

    def for_describing(self, values: np.ndarray) -> np.ndarray:
        """Roots, or one word that a document repeats would set it apart from its kind."""
        return np.sqrt(np.abs(values))

    def describe(self, sums: np.ndarray) -> list[np.ndarray]:
        """The square roots of an item's shares, whose noise is the same for large and small ones."""
        counts = np.maximum(sums[..., 0], 0)
        return [np.sqrt(counts / np.maximum(counts.sum(axis=-1, keepdims=True), LEAST_POSITIVE))]

    def item_means(self, sums: np.ndarray) -> np.ndarray:
        """Not shrunk, since only their proportions are used."""
        return np.maximum(sums[..., 0], 0) / np.where(sums[..., 1] > 1e-9, sums[..., 1], np.nan)

    def deviations(self, cells: Cells) -> np.ndarray:
        exposures = np.repeat(cells.row_factors, np.diff(cells.indptr)) * cells.column_factors.take(cells.columns)
        values = cells.values - exposures * self.shape / self.rate if np.isnan(cells.zero) else cells.values
        return values / np.sqrt(exposures, out=exposures)

    @property
    def origin(self) -> float:
        return 0.0

    def from_moments(self, moments: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return np.stack([moments[0, ..., 1], moments[0, ..., 0] * factors], axis=-1)

    def dense_deviations(self, values: np.ndarray, row_factors: np.ndarray, column_factors: np.ndarray) -> np.ndarray:
        exposures = np.outer(row_factors, column_factors)
        return (values - exposures * np.float32(self.shape / self.rate)) / np.sqrt(exposures)

    def _posterior(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts, exposures = sums[..., 0] / self.dispersion, sums[..., 1] / self.dispersion
        return self.shape + counts, self.rate + np.maximum(exposures, 0)

    def _dispersion_at(self, rates: np.ndarray) -> np.ndarray | float:
        return self.dispersion

    def log_marginal(self, sums: np.ndarray) -> np.ndarray:
        shape, rate = self._posterior(sums)
        return gammaln(shape) - shape * np.log(rate) - gammaln(self.shape) + self.shape * np.log(self.rate)

    def draw(self, sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shape, rate = self._posterior(sums)
        means = rng.standard_gamma(shape) / rate + LEAST_POSITIVE
        return np.stack([np.log(means), -means], -1) / self.dispersion

    def expected(self, sums: np.ndarray) -> np.ndarray:
        shape, rate = self._posterior(sums)
        return np.stack([digamma(shape) - np.log(rate), -shape / rate], -1) / self.dispersion

    def log_predictive(self, sums: np.ndarray, encoded: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        """Negative binomial, with the predictive mean and variance. Weights are counted in dispersions."""
        size, rate = self._posterior(sums)
        mean, dispersion = exposure * size / rate, self._dispersion_at(size / rate)
        if self.unit:
            encoded, mean = encoded / self.dispersion, mean / self.dispersion
            dispersion = dispersion / self.dispersion
        size = 1 / (1 / size + np.maximum(dispersion - 1, 0) / mean)
        ways = gammaln(size + encoded) - gammaln(size) - gammaln(encoded + 1.0)
        return ways - size * np.log1p(mean / size) - encoded * np.log1p(size / mean)

    def mean(self, sums: np.ndarray) -> np.ndarray:
        return np.divide(*self._posterior(sums))

    @property
    def mean_range(self) -> tuple[float, float]:
        return 0, np.inf

    def interval(self, sums: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        shape, rate = self._posterior(sums)
        return stats.gamma.interval(level, shape, scale=1 / rate)


@record("NegativeBinomial")
class NegativeBinomial(Poisson):
    """A block's variance is its mean times `dispersion` times 1 + `growth` times its rate.

    The exposure scales the negative binomial's size, so a Beta prior on its probability is conjugate.
    """

    growth: float = 1.0

    def _dispersion_at(self, rates: np.ndarray) -> np.ndarray:
        return self.dispersion * (1 + self.growth * rates)

    def _beta(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shape, rate = self._posterior(sums)
        return shape, rate / self.growth + 1

    def log_marginal(self, sums: np.ndarray) -> np.ndarray:
        # SciPy's `betaln` is slower than its parts.
        a, b = self._beta(sums)
        return gammaln(a) + gammaln(b) - gammaln(a + b) - betaln(self.shape, self.rate / self.growth + 1)

    def rough_log_marginal(self, sums: np.ndarray) -> np.ndarray:
        """By Stirling's series, since NumPy's logarithm of float32 is vectorised."""
        a, b = (shape.astype(np.float32) for shape in self._beta(sums))
        leading = (0.5 - a) * np.log(1 + b / a) + (0.5 - b) * np.log1p(a / b) - np.log(a + b) / 2
        return leading + (1 / a + 1 / b - 1 / (a + b)) / 12

    def draw(self, sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        successes, failures = (rng.standard_gamma(shape) + LEAST_POSITIVE for shape in self._beta(sums))
        odds = successes / failures
        return np.stack([np.log(odds) - np.log1p(odds), -np.log1p(odds) / self.growth], -1) / self.dispersion

    def expected(self, sums: np.ndarray) -> np.ndarray:
        successes, failures = self._beta(sums)
        total = digamma(successes + failures)
        return np.stack([digamma(successes) - total, (digamma(failures) - total) / self.growth], -1) / self.dispersion

    def interval(self, sums: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        return stats.betaprime.interval(level, *self._beta(sums), scale=1 / self.growth)


@kernel
def _add_entries(
    cells: Cells, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, sums: np.ndarray
) -> None:
    indptr, columns, values, row_factors, column_factors, zero = cells
    for place in range(len(rows)):
        row, target = rows[place], sums[row_groups[place]]
        # Unsigned indices spare numba's test for negative ones.
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column, value = np.uint32(columns[entry]), np.float64(values[entry])
            group = np.uint32(column_groups[column])
            if value == value:
                target[group, 0] += value
                if zero != zero:
                    target[group, 1] += np.float64(row_factors[row]) * column_factors[column]
            elif zero == zero:
                target[group, 1] -= np.float64(row_factors[row]) * column_factors[column]
