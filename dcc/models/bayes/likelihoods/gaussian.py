"""Real numbers."""

import math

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
_JITTER_SHARE = 0.1
# Of the size of a standard normal value.
_MEAN_ROOT = 2**0.25 * math.gamma(0.75) / math.sqrt(math.pi)
# The count, sum and squares among the statistics of `HeavyTailed`.
_DAMPED = [0, 3, 4]


@record("Gaussian")
class Gaussian(MomentFamily):
    """Count, sum and sum of squares of standardised values, under a normal-gamma prior.

    `spread` is the prior's rate, and so the floor that keeps a constant block's variance above zero. That floor falls
    as a block grows, so constant rows or columns would gain most from one cluster across. Clustering then takes each
    value to have noise of variance `jitter` on top.
    """

    names = ("gaussian",)
    adapts = True
    centre: float
    scale: float
    strength: float = 0.1
    shape: float = 1.0
    spread: float = 0.1
    jitter: float = 0.0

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
        """Per column: the values' roots; then the residuals' second and fourth powers, as they are and damped."""
        values, means = self.encode(cells.values).astype(np.float64), self.encode(cells.means)
        terms = [np.sqrt(np.abs(values))]
        scale = _robust_scale(terms[0].sum(), len(values))
        for squares in ((values - means) ** 2, (damped(values, 0.0, scale) - damped(means, 0.0, scale)) ** 2):
            row_variances = np.bincount(cells.rows, squares)[cells.rows] / np.bincount(cells.rows)[cells.rows]
            relative = squares / np.maximum(row_variances, _LEAST_VARIANCE)
            terms += [relative, relative**2]
        return np.array([np.bincount(cells.columns, term, cells.n_columns) for term in terms])

    def adapted(self, residuals: Residuals) -> tuple[Family, None]:
        """Kurtosis is taken within each row and column, so that unequal spreads do not pass for heavy tails."""
        second, fourth, n_cells = residuals.sums[1::2], residuals.sums[2::2], residuals.n_cells
        kurtosis, left = n_cells * fourth / np.maximum(second, _LEAST_VARIANCE) ** 2
        if np.average(kurtosis, weights=n_cells) < _HEAVY_KURTOSIS:
            return self, None
        scale = self.scale * _robust_scale(residuals.sums[0].sum(), n_cells.sum())
        # The tails that are left make a variance this much less certain than a Gaussian's.
        weight = float(np.average(2 / (np.maximum(left, 3) - 1), weights=n_cells))
        return HeavyTailed(self.centre, scale, weight=weight), None

    def jitter_for(self, blocks: np.ndarray, adapted: "Gaussian") -> float:
        """A small share of the usual variance in a rough grid's blocks, in the units of the `adapted` likelihood."""
        counts, totals, squares = blocks[blocks[..., 0] > 1].T[:3]
        variances = (squares - totals**2 / counts) / (counts - 1)
        noisy = variances[variances > _LEAST_VARIANCE]
        return float(_JITTER_SHARE * np.median(noisy) * (self.scale / adapted.scale) ** 2) if len(noisy) else 0.0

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

    def _with_jitter(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        mean, strength, shape, spread = self._posterior(sums)
        return mean, strength, shape, spread + self.jitter / 2 * sums[..., 0]

    def log_marginal(self, sums: np.ndarray) -> np.ndarray:
        _, strength, shape, spread = self._with_jitter(sums)
        prior = gammaln(self.shape) - self.shape * np.log(self.spread) - np.log(self.strength) / 2
        return gammaln(shape) - shape * np.log(spread) - np.log(strength) / 2 - prior

    def draw(self, sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, strength, shape, spread = self._with_jitter(sums)
        precision = rng.standard_gamma(shape) / spread
        mean = rng.normal(mean, (strength * precision) ** -0.5)
        constant = np.log(precision) - precision * (mean**2 + self.jitter)
        return np.stack([constant / 2, precision * mean, -precision / 2], -1)

    def expected(self, sums: np.ndarray) -> np.ndarray:
        mean, strength, shape, spread = self._with_jitter(sums)
        precision = shape / spread
        constant = digamma(shape) - np.log(spread) - precision * (mean**2 + self.jitter) - 1 / strength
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
    """Items are clustered by a Gaussian of their damped values, whose sum and squares are two more statistics.

    Clusters would otherwise form around outliers. A cell's evidence counts by `weight`, for the tails that damping
    leaves. Summaries and predictions are the Gaussian's, of the raw values.
    """

    weight: float = 1.0

    @classmethod
    def of_moments(cls, moments: np.ndarray) -> "HeavyTailed":
        """From the number, the sum and the sum of squares of the ordinary values."""
        mean, square = moments[1:] / moments[0]
        return cls(float(mean), float(np.sqrt(max(square - mean**2, 0)) or abs(mean)))

    @property
    def width(self) -> int:
        return 5

    def statistics(self, encoded: np.ndarray, exposures: np.ndarray | float) -> np.ndarray:
        return np.hstack([super().statistics(encoded, exposures), super().statistics(damped(encoded), 1)[:, 1:]])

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
        raw, of_damped = super().from_moments(moments, factors), super().from_moments(moments[1:], factors)
        return np.concatenate([raw, of_damped[..., 1:]], axis=-1)

    def describe(self, sums: np.ndarray) -> list[np.ndarray]:
        return super().describe(sums[..., _DAMPED])

    def log_marginal(self, sums: np.ndarray) -> np.ndarray:
        return super().log_marginal(self.weight * sums[..., _DAMPED])

    def draw(self, sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._of_all_statistics(super().draw(self.weight * sums[..., _DAMPED], rng))

    def expected(self, sums: np.ndarray) -> np.ndarray:
        return self._of_all_statistics(super().expected(self.weight * sums[..., _DAMPED]))

    def _of_all_statistics(self, weights: np.ndarray) -> np.ndarray:
        return self.weight * np.insert(weights, [1, 1], 0, axis=-1)


def _robust_scale(sum_of_roots: float, count: float) -> float:
    """The standard deviation, if the values are normal. Outliers hardly move it."""
    return float((sum_of_roots / max(count, 1) / _MEAN_ROOT) ** 2) or 1.0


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
