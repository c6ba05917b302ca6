"""Conjugate families behind one interface.

A value's log density is linear in its statistics: `statistics(x) @ weights`, up to a term that no cluster
affects. Every method works on sums of statistics along the last axis, for any number of blocks at once.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from scipy import stats
from scipy.special import digamma, gammaln

from dcc.errors import InputError
from dcc.storage.records import record

CATEGORICAL, POISSON, GAUSSIAN = 0, 1, 2
_TINY = 1e-300


class Family(ABC):
    # Tells the kernels which statistics to add.
    kind: ClassVar[int]

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of statistics."""

    @abstractmethod
    def encode(self, values: np.ndarray) -> np.ndarray:
        """Values as kernels take them. NaN stays NaN; a value outside the domain is refused."""

    @abstractmethod
    def log_marginal(self, sums: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def draw(self, sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The weights of parameters drawn from the posterior."""

    @abstractmethod
    def expected(self, sums: np.ndarray) -> np.ndarray:
        """The posterior mean of the weights."""

    @abstractmethod
    def log_predictive(self, sums: np.ndarray, encoded: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        """The log probability or density of new values, in the data's own units."""

    @abstractmethod
    def mean(self, sums: np.ndarray) -> np.ndarray:
        """The predictive mean, at an exposure of 1."""

    @abstractmethod
    def interval(self, sums: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """A central credible interval for `mean`."""

    def parameters(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        """What describes a block besides its mean."""
        return {}


def dirichlet_log_marginal(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    total = prior.sum()
    return (gammaln(counts + prior) - gammaln(prior)).sum(-1) + gammaln(total) - gammaln(counts.sum(-1) + total)


def dirichlet_draw(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    draws = rng.standard_gamma(shapes) + _TINY
    return draws / draws.sum(-1, keepdims=True)


def dirichlet_expected_log(shapes: np.ndarray) -> np.ndarray:
    return digamma(shapes) - digamma(shapes.sum(-1, keepdims=True))


@record
class Categorical(Family):
    """Counts of each of `classes`, under a Dirichlet prior. Bernoulli is the case of 0 and 1."""

    kind: ClassVar[int] = CATEGORICAL
    classes: np.ndarray
    prior: np.ndarray

    @classmethod
    def around(cls, classes: np.ndarray, counts: np.ndarray) -> "Categorical":
        """A prior worth one observation per class: half spread as the data are, half evenly."""
        return cls(classes, 0.5 + 0.5 * len(classes) * counts / max(counts.sum(), 1))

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
        _refuse(values[(classes[codes] != values) & ~is_missing], f"one of the {self.name} values {known}")
        return np.where(is_missing, np.float32(np.nan), codes.astype(np.float32))

    def probabilities(self, sums: np.ndarray) -> np.ndarray:
        return (sums + self.prior) / (sums.sum(-1, keepdims=True) + self.prior.sum())

    def log_marginal(self, sums: np.ndarray) -> np.ndarray:
        return dirichlet_log_marginal(sums, self.prior)

    def draw(self, sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.log(dirichlet_draw(sums + self.prior, rng))

    def expected(self, sums: np.ndarray) -> np.ndarray:
        return dirichlet_expected_log(sums + self.prior)

    def log_predictive(self, sums: np.ndarray, encoded: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        return np.take_along_axis(np.log(self.probabilities(sums)), encoded.astype(int)[..., None], -1)[..., 0]

    def mean(self, sums: np.ndarray) -> np.ndarray:
        return self.probabilities(sums) @ self.classes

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
        shares = np.moveaxis(self.probabilities(sums), -1, 0)
        return {f"p({value:g})": share for value, share in zip(self.classes, shares, strict=True)}


@record
class Poisson(Family):
    """Counts and exposures, under a Gamma prior. A cell's exposure is its row's size factor times its column's."""

    kind: ClassVar[int] = POISSON
    shape: float
    rate: float

    @property
    def name(self) -> str:
        return "poisson"

    @property
    def width(self) -> int:
        return 2

    def encode(self, values: np.ndarray) -> np.ndarray:
        _refuse(values[(values < 0) | (values > np.floor(values))], "a count, as the poisson likelihood needs")
        return values.astype(np.float32)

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


@record
class Gaussian(Family):
    """Count, sum and sum of squares of standardised values, under a normal-gamma prior.

    `spread` is the prior's rate, and so the floor that keeps a constant block's variance above zero.
    """

    kind: ClassVar[int] = GAUSSIAN
    centre: float
    scale: float
    strength: float = 0.1
    shape: float = 1.0
    spread: float = 0.1

    @property
    def name(self) -> str:
        return "gaussian"

    @property
    def width(self) -> int:
        return 3

    def encode(self, values: np.ndarray) -> np.ndarray:
        return ((values - np.float64(self.centre)) / self.scale).astype(np.float32)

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


def _refuse(values: np.ndarray, wanted: str) -> None:
    if len(values):
        raise InputError(f"The value {values[0]:g} is not {wanted}. Correct it, or choose another likelihood.")
