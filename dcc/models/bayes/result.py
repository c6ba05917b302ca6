"""What a Bayesian fit keeps."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np

from dcc.matrix.names import Names
from dcc.models.bayes.clustering import Clustering
from dcc.models.bayes.features import Features, Side
from dcc.models.bayes.intervals import credible_intervals
from dcc.models.bayes.items import Data
from dcc.models.bayes.levels.hierarchy import reported
from dcc.models.bayes.likelihoods.family import CellWeights, Family
from dcc.models.bayes.posterior import Posterior
from dcc.models.bayes.predict.counts import CountModel
from dcc.models.bayes.predict.placing import by_features
from dcc.results.partition import AXES, Partition
from dcc.storage.records import record, stored


@record("AxisModel")
class AxisModel:
    """`added` names the items placed after the fit; `factors` covers the fitted ones, then those."""

    factors: Any = stored(lazy=True)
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
    fingerprint: int | None
    _: KW_ONLY
    weights: CellWeights | None = None
    # What the user should know, at whichever level the fit reports.
    notes: tuple[str, ...] = ()
    # Set where the cells' rates are sums over blocks.
    counts: CountModel | None = None
    # As the matrix had it.
    absent: str | None = None

    @classmethod
    def of(
        cls, data: Data, posterior: Posterior, clustering: Clustering, rhat: float, notes: list[str]
    ) -> "BayesResult":
        summary = data.summary
        factors = summary.rows.factors, summary.columns.factors
        posterior, axes = with_other_items(posterior, [data.rows, data.columns], factors)
        return cls(
            summary.family,
            axes[0],
            axes[1],
            posterior,
            clustering,
            rhat,
            summary.fingerprint,
            weights=summary.weights and summary.weights.to_store(),
            notes=(*summary.notes, *notes),
        )

    def partition(self, level: float = 0.95) -> Partition:
        """With each block's mean, a credible interval at `level`, and its other parameters."""
        (partition, blocks), family = reported(self.clustering), self.family
        if family is None or blocks is None:
            return partition
        means, (lower, upper) = family.mean(blocks), credible_intervals(self.clustering, family, blocks, level)
        parameters = {"mean": means, "lower": lower, "upper": upper, **family.parameters(blocks)}
        if self.clustering.point.rows.is_soft:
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
        axes.append(
            AxisModel(np.append(own, np.ones(side.other_names.size, np.float32)), side.features, side.other_names)
        )
    return posterior, axes
