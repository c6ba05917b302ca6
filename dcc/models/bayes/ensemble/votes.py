"""The base fits' labels on one axis, as the data of a consensus."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dcc.models.bayes.data.items import LocalItems
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.likelihoods.evidence import Evidence
from dcc.models.bayes.likelihoods.features import Feature, Features
from dcc.models.labels import overlaps

_LABEL_PRIORS = np.geomspace(1e-3, 1, 16)


@dataclass(frozen=True)
class Votes:
    """One axis's base labels, (items, fits), numbered without gaps in each fit. -1 is no vote."""

    labels: np.ndarray
    # The Dirichlet parameter of each label: small if the fits agree closely.
    prior: float = 0.1

    @cached_property
    def features(self) -> Features:
        counts = np.maximum(self.labels.max(axis=0) + 1, 1)
        families = [Categorical(np.arange(float(count)), np.full(count, self.prior)) for count in counts]
        return Features(tuple(Feature(str(fit), one) for fit, one in enumerate(families)))

    @property
    def evidence(self) -> Evidence:
        return self.features.evidence

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, items: np.ndarray) -> np.ndarray:
        """Item vectors, made as they are needed: for all items at once they would be large."""
        return self.features.statistics(self.labels[items])

    def items(self, rng: np.random.Generator) -> LocalItems:
        return LocalItems(self, self.evidence, rng)

    def sums(self, labels: np.ndarray, n_clusters: int) -> np.ndarray:
        fits = zip(self.labels.T, self.features.each, strict=True)
        tables = [overlaps(labels, cast, (n_clusters, feature.family.width)) for cast, feature in fits]
        return np.hstack(tables).astype(np.float64)

    def best_prior(self, labels: np.ndarray) -> float:
        sums = self.sums(labels, labels.max() + 1)
        # The evidence needs only the number of labels in each fit.
        largest = self.labels.max(axis=0)[None]
        evidence = [Votes(largest, prior).evidence.log_marginal(sums).sum() for prior in _LABEL_PRIORS]
        return float(_LABEL_PRIORS[np.argmax(evidence)])

    def tables(self, labels: np.ndarray) -> list[np.ndarray]:
        """For each fit, (consensus clusters, the fit's labels) counts. An item labelled -1 has no votes."""
        sums = self.sums(np.maximum(labels, 0), labels.max() + 1)
        return [table[:, 0] for _, table in self.evidence.split(sums)]

    def majorities(self, labels: np.ndarray) -> np.ndarray:
        """(consensus clusters, fits): the label that a fit gives to most of a cluster."""
        return np.column_stack([table.argmax(axis=1) for table in self.tables(labels)])

    def stability(self, labels: np.ndarray) -> np.ndarray:
        """The share of fits that give each item the label that most of its consensus cluster has."""
        return (self.labels == self.majorities(labels)[labels]).mean(axis=1)

    def supported(self, labels: np.ndarray) -> np.ndarray:
        """The clusters that most fits part from every larger one. The others hold items that the fits dispute."""
        majorities = self.majorities(labels)
        kept: list[int] = []
        for cluster in np.argsort(-np.bincount(labels), kind="stable"):
            if all(np.mean(majorities[cluster] != majorities[larger]) > 0.5 for larger in kept):
                kept.append(cluster)
        return np.array(kept)
