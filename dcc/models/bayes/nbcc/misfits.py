"""Opening clusters for the rows that fit worst. A sample misses rare groups, and a full pass hands them back."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dcc.models.bayes.likelihoods.evidence import Evidence
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.labels import sum_by_label
from dcc.storage import spill

_MOST_MISFITS = 256
_GROWING_ROUNDS = 3
# A seed alone says little of its group, so it starts with this share of the misfits: those most like it.
_FIRST_SHARE = 0.03


@dataclass(frozen=True)
class Misfits:
    """The rows that would gain most by standing alone. `fits` are their log likelihoods times the clusters' sizes."""

    positions: np.ndarray
    vectors: np.ndarray
    fits: np.ndarray
    gains: np.ndarray

    @classmethod
    def among(cls, start: int, vectors: np.ndarray, fits: np.ndarray, evidence: Evidence) -> "Misfits":
        """Of the rows from `start` on."""
        return cls(start + np.arange(len(vectors)), vectors, fits, evidence.rough_log_marginal(vectors) - fits).worst()

    def __add__(self, other: "Misfits") -> "Misfits":
        return Misfits(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))).worst()

    def worst(self) -> "Misfits":
        kept = np.argsort(-self.gains, kind="stable")[:_MOST_MISFITS]
        return Misfits(*(part[kept] for part in vars(self).values()))


def with_new_clusters(
    labels: np.ndarray, sums: np.ndarray, misfits: Misfits, evidence: Evidence, prior: PitmanYor
) -> tuple[np.ndarray, np.ndarray]:
    """A group of misfits gets a cluster if that makes the labelling much likelier. The next draw brings in its kin."""
    labels, is_left = spill.by_pieces(partial(np.array, dtype=np.int32), labels), np.ones(len(misfits.fits), bool)
    while len(sums) < prior.max_clusters and is_left.any():
        left = np.flatnonzero(is_left)
        members, log_odds = _best_group(misfits.vectors[left], misfits.fits[left], evidence, prior)
        # The best of so many groups gains a little by chance.
        if log_odds + prior.log_opening(len(sums)) <= np.log(_MOST_MISFITS):
            break
        positions, vectors = misfits.positions[left[members]], misfits.vectors[left[members]]
        sums = np.vstack([sums - sum_by_label(vectors, labels[positions], len(sums)), vectors.sum(axis=0)])
        labels[positions], is_left[left[members]] = len(sums) - 1, False
    return labels, sums


def _best_group(
    vectors: np.ndarray, fits: np.ndarray, evidence: Evidence, prior: PitmanYor
) -> tuple[np.ndarray, float]:
    """A group grows from each misfit, by taking those that it explains better than their own clusters do."""
    is_seed = np.eye(len(vectors), dtype=bool)
    scores = evidence.weights(vectors) @ vectors.T - fits
    groups = is_seed | (scores >= np.quantile(scores, 1 - _FIRST_SHARE, axis=1, keepdims=True))
    for _ in range(_GROWING_ROUNDS):
        scores = evidence.weights(groups @ vectors) @ vectors.T + np.log(groups.sum(axis=1, keepdims=True))
        groups = is_seed | (scores > fits)
    log_odds = evidence.log_marginal(groups @ vectors) + prior.log_cluster(groups.sum(axis=1)) - groups @ fits
    return groups[log_odds.argmax()], float(log_odds.max())
