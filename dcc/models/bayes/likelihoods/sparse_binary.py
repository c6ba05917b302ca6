"""Zeros with a few ones, such as links or purchases. Rows and columns differ widely in how many they have."""

import numpy as np

from dcc.models.bayes.likelihoods.family import refuse
from dcc.models.bayes.likelihoods.poisson import Poisson
from dcc.models.bayes.likelihoods.value_summary import ValueSummary
from dcc.storage.records import record

# Two busy items can have an expected count over 1, but a zero between them must stay possible.
_HIGHEST_CHANCE = 0.99
# Most blocks are all but empty, and a few are full.
_PRIOR_SHAPE = 0.3
# A total of a few ones is mostly chance, so a size factor is shrunk as if by this many more.
_PRIOR_ONES = 5


@record("SparseBinary")
class SparseBinary(Poisson):
    """Clusters are found as for counts, so totals do not decide them. A cell's chance of a 1 is its expected count."""

    adapts = False
    classes = np.array([0.0, 1.0])

    @classmethod
    def for_data(cls, values: ValueSummary, name: str) -> "SparseBinary":
        return cls(_PRIOR_SHAPE, _PRIOR_SHAPE / values.mean)

    def size_factors(self, exposures: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return ((totals + _PRIOR_ONES) / (exposures * self.shape / self.rate + _PRIOR_ONES)).astype(np.float32)

    @property
    def name(self) -> str:
        return "bernoulli"

    def encode(self, values: np.ndarray) -> np.ndarray:
        refuse(values[~np.isin(values, self.classes) & ~np.isnan(values)], "one of the bernoulli values 0, 1")
        return values.astype(np.float32)

    def bounded(self, means: np.ndarray) -> np.ndarray:
        return np.minimum(means, _HIGHEST_CHANCE)

    def log_predictive(self, sums: np.ndarray, encoded: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        chances = self.bounded(self.mean(sums) * exposure)
        return np.log(np.where(encoded > 0, chances, 1 - chances))

    def parameters(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        chances = self.bounded(self.mean(sums))
        return {"p(0)": 1 - chances, "p(1)": chances}


@record("LinkWeights")
class LinkWeights(Poisson):
    """A weighted network. What varies by chance is whether a link is there, so each is one count, of its weight."""

    adapts = False

    @classmethod
    def for_data(cls, values: ValueSummary, name: str) -> "LinkWeights":
        unit = values.mean + values.variance / values.mean
        return cls(_PRIOR_SHAPE, _PRIOR_SHAPE / values.mean, unit, unit)


@record("DenseBinary")
class DenseBinary(SparseBinary):
    """Any other 0/1 data in batches, whose effects need an exposure to act on. Totals are a signal here."""

    @classmethod
    def for_data(cls, values: ValueSummary, name: str) -> "DenseBinary":
        mean = float(np.clip(values.mean, 1 - _HIGHEST_CHANCE, _HIGHEST_CHANCE))
        return cls(1.0, 1 / mean, dispersion=1 - mean)

    def size_factors(self, exposures: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return np.ones(len(totals), np.float32)
