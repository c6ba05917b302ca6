"""A few distinct values, such as ratings, or 0 and 1."""

import numpy as np
from scipy import stats

from dcc._numba.jit import kernel
from dcc._utils.errors import InputError
from dcc.models.bayes.likelihoods.dirichlet import dirichlet_draw, dirichlet_expected_log, dirichlet_log_marginal
from dcc.models.bayes.likelihoods.family import Cells, Family, refuse
from dcc.models.bayes.likelihoods.value_summary import MAX_CLASSES, ValueSummary
from dcc.storage.records import record


@record("Categorical")
class Categorical(Family):
    """Counts of each of `classes`, under a Dirichlet prior. Bernoulli is the case of 0 and 1.

    A cell's evidence counts by `weight`, which is under 1 where some columns follow from others.
    """

    names = ("categorical", "bernoulli")
    classes: np.ndarray
    prior: np.ndarray
    weight: float = 1.0

    @classmethod
    def for_data(cls, values: ValueSummary, name: str) -> "Categorical":
        """A prior worth one observation per class: half spread as the data are, half evenly."""
        if name == "categorical" and len(values.frequencies) > MAX_CLASSES:
            raise InputError(
                f"The matrix has more than {MAX_CLASSES} distinct values, too many for the categorical likelihood. "
                "Bin them, or choose 'gaussian' or 'poisson'."
            )
        classes = np.array([0.0, 1.0] if name == "bernoulli" else sorted(values.frequencies))
        counts = np.array([values.frequencies.get(value, 0) for value in classes])
        family = cls(classes, 0.5 + 0.5 * len(classes) * counts / max(counts.sum(), 1))
        family.encode(np.array(values.not_binary))
        return family

    @property
    def name(self) -> str:
        return "bernoulli" if self.classes.tolist() == [0, 1] else "categorical"

    @property
    def width(self) -> int:
        return len(self.classes)

    def encode(self, values: np.ndarray) -> np.ndarray:
        classes = self.classes.astype(values.dtype)
        codes = np.minimum(np.searchsorted(classes, values), self.width - 1)
        is_missing = np.isnan(values)
        known = ", ".join(f"{value:g}" for value in self.classes[:12])
        refuse(values[(classes[codes] != values) & ~is_missing], f"one of the {self.name} values {known}")
        return np.where(is_missing, np.float32(np.nan), codes.astype(np.float32))

    def statistics(self, encoded: np.ndarray, exposures: np.ndarray | float) -> np.ndarray:
        return (encoded[:, None] == np.arange(self.width)).astype(np.float64)

    def add_entries(
        self, cells: Cells, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, sums: np.ndarray
    ) -> None:
        _add_entries(cells, rows, row_groups, column_groups, sums)

    def deviations(self, cells: Cells) -> np.ndarray:
        if not np.isnan(cells.zero):
            return super().deviations(cells)
        return cells.values - float(np.average(np.arange(self.width), weights=self.prior - 0.5))

    def describe(self, sums: np.ndarray) -> list[np.ndarray]:
        """The square roots of the classes' shares, each weighted as the cells that it stands for."""
        weights = np.maximum(sums.sum(axis=-1, keepdims=True).mean(axis=0), 0)
        return [np.sqrt(self.probabilities(sums) * weights).reshape(len(sums), -1)]

    def probabilities(self, sums: np.ndarray) -> np.ndarray:
        return (sums + self.prior) / (sums.sum(-1, keepdims=True) + self.prior.sum())

    def log_marginal(self, sums: np.ndarray) -> np.ndarray:
        return dirichlet_log_marginal(self.weight * sums, self.prior)

    def draw(self, sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.weight * np.log(dirichlet_draw(self.weight * sums + self.prior, rng))

    def expected(self, sums: np.ndarray) -> np.ndarray:
        return self.weight * dirichlet_expected_log(self.weight * sums + self.prior)

    def log_predictive(self, sums: np.ndarray, encoded: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        return np.take_along_axis(np.log(self.probabilities(sums)), encoded.astype(int)[..., None], -1)[..., 0]

    def mean(self, sums: np.ndarray) -> np.ndarray:
        return self.probabilities(sums) @ self.classes

    @property
    def mean_range(self) -> tuple[float, float]:
        return self.classes[0], self.classes[-1]

    def interval(self, sums: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """From the Beta distribution with the posterior's mean and variance, which is exact for two classes."""
        low, span = self.classes[0], self.classes[-1] - self.classes[0]
        if span == 0:
            return self.mean(sums), self.mean(sums)
        unit, probabilities = (self.classes - low) / span, self.probabilities(sums)
        mean = probabilities @ unit
        size = mean * (1 - mean) / (probabilities @ unit**2 - mean**2) * (sums.sum(-1) + self.prior.sum() + 1) - 1
        lower, upper = stats.beta.interval(level, mean * size, (1 - mean) * size)
        return low + span * lower, low + span * upper

    def parameters(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        by_class = np.moveaxis(self.probabilities(sums), -1, 0)
        return {f"p({value:g})": chance for value, chance in zip(self.classes, by_class, strict=True)}


@kernel
def _add_entries(
    cells: Cells, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, sums: np.ndarray
) -> None:
    indptr, columns, values, _, _, zero = cells
    for place in range(len(rows)):
        row, target = rows[place], sums[row_groups[place]]
        for entry in range(indptr[row], indptr[row + 1]):
            group, value = column_groups[columns[entry]], values[entry]
            if value == value:
                target[group, int(value)] += 1
            if zero == zero:
                target[group, int(zero)] -= 1
