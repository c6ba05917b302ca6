"""What a Bayesian fit keeps."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, replace

import numpy as np
from scipy.special import softmax

from dcc._utils.validation import present
from dcc.matrix.names import AXES, Names
from dcc.models.bayes.likelihoods.family import CellWeights, Family
from dcc.models.bayes.likelihoods.features import Features, Side
from dcc.models.bayes.likelihoods.units import Units
from dcc.models.bayes.posterior.clustering import Clustering
from dcc.models.bayes.posterior.hierarchy import basis_of, reported
from dcc.models.bayes.posterior.intervals import credible_intervals
from dcc.models.bayes.posterior.samples import Memberships, Posterior
from dcc.models.labels import sum_by_groups
from dcc.results.batch_effects import BatchEffects
from dcc.results.partition import Partition
from dcc.storage.records import Sliceable, record, stored


@record("Chosen")
class Chosen:
    """What some rows chose, as CSR: how often or how much, and below 0 what they disliked.

    `rows` is None for the fitted ones.
    """

    indptr: Sliceable = stored(lazy=True)
    indices: Sliceable = stored(lazy=True)
    values: Sliceable = stored(lazy=True)
    rows: Names | None = None


@record("Trend")
class Trend:
    """Each column's share of the latest choices over its share of all. The `half_life` is in seconds for dates."""

    factors: np.ndarray
    half_life: float
    is_in_seconds: bool


@record("CountModel")
class CountModel:
    """`prior` is the count added to each cluster of a row. With `is_binary`, every entry counts 1.

    A recommender keeps what the fitted rows have `chosen`, and what rows that were placed later have.
    """

    prior: float
    is_binary: bool
    chosen: Chosen | None = None
    chosen_later: Chosen | None = None
    # Of the columns that were added after the fit.
    chosen_added: Chosen | None = None
    trend: Trend | None = None
    # (row clusters, column clusters): how many pairs of their members were chosen.
    n_chosen: np.ndarray | None = None


@record("AxisModel")
class AxisModel:
    """`added` names the items placed after the fit; `factors` covers the fitted ones, then those."""

    factors: Sliceable = stored(lazy=True)
    features: Features
    added: Names

    def without_added(self) -> "AxisModel":
        return AxisModel(self.factors[: len(self.factors) - self.added.size], self.features, Names(0))


@record("BayesResult")
class BayesResult:
    """`family` and `posterior` are None where the raw data was never seen."""

    family: Family | None
    rows: AxisModel
    columns: AxisModel
    posterior: Posterior | None
    clustering: Clustering
    rhat: float
    _: KW_ONLY
    weights: CellWeights | None = None
    units: Units | None = None
    effects: BatchEffects | None = None
    # What the user should know, at whichever level the fit reports.
    notes: tuple[str, ...] = ()
    # Set where the cells' rates are sums over blocks.
    counts: CountModel | None = None
    # As the matrix had it.
    absent: str | None = None
    # Whether each column has the label of its row.
    is_network: bool = False

    @property
    def weight(self) -> float:
        """Among the views of a fit."""
        return present(self.clustering.hierarchy).weight

    def setting_apart(self) -> np.ndarray:
        """Its weight, shared out among the reported row clusters by the evidence that each differs from the rest."""
        level, family = present(self.clustering.level), present(self.family)
        own = sum_by_groups(present(basis_of(self.clustering).point).blocks[0], level.groups["rows"], axis=0)
        whole = own.sum(axis=0)
        gains = (family.log_marginal(own) + family.log_marginal(whole - own) - family.log_marginal(whole)).sum(axis=1)
        return self.weight * gains.clip(0) / max(gains.clip(0).sum(), 1)

    def with_each(self, change: Callable[["BayesResult"], "BayesResult"]) -> "BayesResult":
        """As for the views of a `JointResult`."""
        return change(self)

    def partition(self, level: float = 0.95) -> Partition:
        """With each block's mean, a credible interval at `level`, and its other parameters."""
        (partition, blocks), family = reported(self.clustering), self.family
        if family is None or blocks is None:
            return partition
        means, (lower, upper) = family.mean(blocks), credible_intervals(self.clustering, family, blocks, level)
        parameters = {"mean": means, "lower": lower, "upper": upper, **family.parameters(blocks)}
        if present(self.clustering.point).rows.is_soft:
            parameters["mean_of"] = np.full(means.shape, "latent block", object)
        return replace(partition, parameters=parameters)


def with_other_items(
    posterior: Posterior, sides: Sequence[Side], factors: Sequence[np.ndarray]
) -> tuple[Posterior, list[AxisModel]]:
    """Items that have features but are not in the matrix are placed at once, ready for a cold start."""
    axes = []
    for name, side, own in zip(AXES, sides, factors, strict=True):
        if side.other_names.size:
            axis = getattr(posterior, name)
            placed = by_features(axis, side.features, side.other_encoded)
            posterior = replace(posterior, **{name: replace(axis, placed=placed)})
            own = np.append(own, np.ones(side.other_names.size, np.float32))
        axes.append(AxisModel(own, side.features, side.other_names))
    return posterior, axes


def by_features(axis: Memberships, features: Features, encoded: np.ndarray) -> np.ndarray:
    """(items, samples, clusters) probabilities from the prior and any features alone."""
    with np.errstate(divide="ignore"):
        scores = np.log(axis.prior) + np.zeros((len(encoded), 1, 1), np.float32)
    for (family, sums), values in zip(features.evidence.split(axis.features), encoded.T, strict=True):
        is_known = ~np.isnan(values)
        scores[is_known] += family.log_predictive(sums[None, :, :, 0], values[is_known, None, None], np.ones(1))
    return softmax(scores, axis=2).astype(np.float32)
