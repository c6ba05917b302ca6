"""Real numbers."""

import numpy as np
from scipy import stats
from scipy.special import digamma, gammaln

from dcc._numba.jit import kernel
from dcc.models.bayes.likelihoods.damping import add_damped, damp, damped
from dcc.models.bayes.likelihoods.family import Cells, Family, Fitted, MomentFamily, Residuals
from dcc.models.bayes.likelihoods.value_summary import ValueSummary
from dcc.storage.records import record

# A Gaussian has 3, and Laplace's distribution 6.
_HEAVY_KURTOSIS = 4.5
_LEAST_VARIANCE = 1e-6


@record("Gaussian")
class Gaussian(MomentFamily):
    """Count, sum and sum of squares of standardised values, under a normal-gamma prior.

    `spread` is the prior's rate, and so the floor that keeps a constant block's variance above zero.
    """

    names = ("gaussian",)
    adapts = True
    centre: float
    scale: float
    strength: float = 0.1
    shape: float = 1.0
    spread: float = 0.1

    @classmethod
    def for_data(cls, values: ValueSummary, name: str) -> "Gaussian":
        return cls(values.mean, np.sqrt(values.variance) or abs(values.mean) or 1.0)

    @property
    def width(self) -> int:
        return 3

    def encode(self, values: np.ndarray) -> np.ndarray:
        return ((values - np.float64(self.centre)) / self.scale).astype(np.float32)

    def statistics(self, encoded: np.ndarray, exposures: np.ndarray | float) -> np.ndarray:
        return np.column_stack([np.ones(len(encoded)), encoded, encoded**2])

    def add_entries(
        self, cells: Cells, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, sums: np.ndarray
    ) -> None:
        _add_entries(cells, rows, row_groups, column_groups, sums)

    @property
    def origin(self) -> float:
        return float(self.centre)

    def from_moments(self, moments: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return np.multiply(moments[0], float(self.scale) ** -np.arange(3), order="C")

    def dense_deviations(self, values: np.ndarray, row_factors: np.ndarray, column_factors: np.ndarray) -> np.ndarray:
        deviations = np.subtract(values, self.origin)
        deviations /= float(self.scale)
        return deviations

    def residual_sums(self, cells: Fitted) -> np.ndarray:
        """Per column: the damped squares, then the second and fourth powers relative to each row's own spread."""
        values, means = self.encode(cells.values).astype(np.float64), self.encode(cells.means)
        squares = (values - means) ** 2
        row_variances = np.bincount(cells.rows, squares)[cells.rows] / np.bincount(cells.rows)[cells.rows]
        relative = squares / np.maximum(row_variances, _LEAST_VARIANCE)
        terms = (damped(values) - damped(means)) ** 2, relative, relative**2
        return np.array([np.bincount(cells.columns, term, cells.n_columns) for term in terms])

    def adapted(self, residuals: Residuals) -> tuple[Family, None]:
        """Kurtosis is taken within each column, so that unequal spreads do not pass for heavy tails."""
        squares, second, fourth = residuals.sums
        n_cells = residuals.n_cells
        kurtosis = np.average(n_cells * fourth / np.maximum(second, _LEAST_VARIANCE) ** 2, weights=n_cells)
        if kurtosis < _HEAVY_KURTOSIS:
            return self, None
        variance = squares.sum() / (n_cells.sum() * residuals.free_share)
        return HeavyTailed(self.centre, self.scale, variance=max(variance, _LEAST_VARIANCE)), None

    def describe(self, sums: np.ndarray) -> list[np.ndarray]:
        """Means and standard deviations, each weighted as the cells that it stands for."""
        mean, _, shape, spread = self._posterior(sums)
        weights = np.sqrt(np.maximum(sums[..., 0].mean(axis=0), 0))
        return [mean * weights, np.sqrt(spread / shape) * weights]

    def _posterior(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        strength = self.strength + sums[..., 0]
        mean = sums[..., 1] / strength
        spread = self.spread + np.maximum(sums[..., 2] - sums[..., 1] * mean, 0) / 2
        return mean, strength, self.shape + sums[..., 0] / 2, spread

    def log_marginal(self, sums: np.ndarray) -> np.ndarray:
        _, strength, shape, spread = self._posterior(sums)
        prior = gammaln(self.shape) - self.shape * np.log(self.spread) - np.log(self.strength) / 2
        return gammaln(shape) - shape * np.log(spread) - np.log(strength) / 2 - prior

    def draw(self, sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, strength, shape, spread = self._posterior(sums)
        precision = rng.standard_gamma(shape) / spread
        mean = rng.normal(mean, (strength * precision) ** -0.5)
        return np.stack([(np.log(precision) - precision * mean**2) / 2, precision * mean, -precision / 2], -1)

    def expected(self, sums: np.ndarray) -> np.ndarray:
        mean, strength, shape, spread = self._posterior(sums)
        precision = shape / spread
        constant = digamma(shape) - np.log(spread) - precision * mean**2 - 1 / strength
        return np.stack([constant / 2, precision * mean, -precision / 2], -1)

    def log_predictive(self, sums: np.ndarray, encoded: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        mean, strength, shape, spread = self._posterior(sums)
        width = 2 * spread * (1 + 1 / strength)
        constant = gammaln(shape + 0.5) - gammaln(shape) - np.log(np.pi * width) / 2 - np.log(self.scale)
        return constant - (shape + 0.5) * np.log1p((encoded - mean) ** 2 / width)

    def mean(self, sums: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * self._posterior(sums)[0]

    def interval(self, sums: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        _, strength, shape, spread = self._posterior(sums)
        return stats.t.interval(level, 2 * shape, self.mean(sums), self.scale * np.sqrt(spread / shape / strength))

    def parameters(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        _, _, shape, spread = self._posterior(sums)
        return {"sd": self.scale * np.sqrt(spread / shape)}


@record("HeavyTailed")
class HeavyTailed(Gaussian):
    """With a fourth statistic, the sum of damped values. Items are clustered by that alone, at a shared `variance`.

    Clusters would otherwise form around outliers. Summaries and predictions are the Gaussian's, of the raw values.
    """

    variance: float = 1.0

    @property
    def width(self) -> int:
        return 4

    def statistics(self, encoded: np.ndarray, exposures: np.ndarray | float) -> np.ndarray:
        return np.column_stack([super().statistics(encoded, exposures), damped(encoded)])

    def add_entries(
        self, cells: Cells, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, sums: np.ndarray
    ) -> None:
        _add_entries(cells, rows, row_groups, column_groups, sums)
        add_damped(cells, rows, row_groups, column_groups, sums)

    def deviations(self, cells: Cells) -> np.ndarray:
        return super().deviations(cells._replace(values=damped(cells.values), zero=damp(cells.zero)))

    def summed_arrays(self, values: np.ndarray) -> tuple[np.ndarray, ...]:
        return values, damped(values, self.origin, float(self.scale))

    def from_moments(self, moments: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return np.concatenate([super().from_moments(moments, factors), moments[1, ..., 1:2] / self.scale], axis=-1)

    def describe(self, sums: np.ndarray) -> list[np.ndarray]:
        return super().describe(sums[..., [0, 3, 2]])[:1]

    def _damped_posterior(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expectation and precision of a block's damped mean, under a standard normal prior."""
        precision = 1 + sums[..., 0] / self.variance
        return sums[..., 3] / self.variance / precision, precision

    def _weights(self, mean: np.ndarray, square: np.ndarray) -> np.ndarray:
        unused = np.zeros_like(mean)
        return np.stack([-square / 2, unused, unused, mean], -1) / self.variance

    def log_marginal(self, sums: np.ndarray) -> np.ndarray:
        mean, precision = self._damped_posterior(sums)
        return (precision * mean**2 - np.log(precision)) / 2

    def draw(self, sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, precision = self._damped_posterior(sums)
        drawn = rng.normal(mean, precision**-0.5)
        return self._weights(drawn, drawn**2)

    def expected(self, sums: np.ndarray) -> np.ndarray:
        mean, precision = self._damped_posterior(sums)
        return self._weights(mean, mean**2 + 1 / precision)


@kernel
def _add_entries(
    cells: Cells, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, sums: np.ndarray
) -> None:
    indptr, columns, values, _, _, zero = cells
    replaces, blank = (1.0, zero) if zero == zero else (0.0, 0.0)
    for place in range(len(rows)):
        row, target = rows[place], sums[row_groups[place]]
        for entry in range(indptr[row], indptr[row + 1]):
            group, value = column_groups[columns[entry]], np.float64(values[entry])
            seen, value = (1.0, value) if value == value else (0.0, np.float64(0))
            target[group, 0] += seen - replaces
            target[group, 1] += value - blank
            target[group, 2] += value * value - blank * blank
