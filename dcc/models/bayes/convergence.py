"""Whether chains have settled, judged on the clusters that are reported.

The objective is a poor judge on real data: it goes on rising with ever finer clusters, long after those have settled.
"""

from itertools import combinations

import numpy as np
from sklearn.metrics import adjusted_rand_score

from dcc.engine.sample import ENOUGH_ITEMS, enough_of, sampled_positions
from dcc.matrix.names import AXES
from dcc.models.bayes.posterior.clustering import Chain
from dcc.models.bayes.posterior.hierarchy import reported
from dcc.models.bayes.posterior.samples import Memberships
from dcc.models.labels import overlaps

_WORRYING_DRIFT = 0.1
_WORRYING_AGREEMENT = 0.7


def drift_notes(chain: Chain) -> list[str]:
    partition = reported(chain.clustering)[0]
    drifts = {axis: _drift(getattr(chain.posterior, axis), partition.along(axis).labels[:]) for axis in AXES}
    axis = max(AXES, key=drifts.__getitem__)
    if drifts[axis] <= _WORRYING_DRIFT:
        return []
    return [
        f"The chain has not converged: {drifts[axis]:.0%} of the {axis}' membership moved between clusters from the "
        "first half of its samples to the second. Raise max_iter for steadier labels."
    ]


def disagreement_notes(chains: list[Chain]) -> list[str]:
    partitions = [reported(chain.clustering)[0] for chain in chains]
    agreements = {axis: _agreement([own.along(axis).labels[:] for own in partitions]) for axis in AXES}
    axis = min(AXES, key=agreements.__getitem__)
    if agreements[axis] >= _WORRYING_AGREEMENT:
        return []
    return [
        f"The chains do not agree on the {axis} (adjusted Rand index {agreements[axis]:.2f}; 1 is the same labels). "
        "Predictions pool them all, but the labels are those of the best one. Raise max_iter, or use an Ensemble."
    ]


def recurrence_notes(rows: Memberships) -> list[str]:
    """For mixtures whose samples are fits from different starts."""
    if rows.members.shape[1] < 2:
        return []
    agreement = _agreement(list(rows.members[enough_of(len(rows.members))].argmax(axis=2).T))
    if agreement >= _WORRYING_AGREEMENT:
        return []
    return [
        f"The row clusters would not recur: fits from different starts agree at an adjusted Rand index of "
        f"{agreement:.2f}, where 1 is the same labels. Predictions pool the fits, and are steadier."
    ]


def _agreement(labelings: list[np.ndarray]) -> float:
    items = enough_of(len(labelings[0]))
    return float(np.mean([adjusted_rand_score(a[items], b[items]) for a, b in combinations(labelings[:20], 2)]))


def _drift(axis: Memberships, labels: np.ndarray) -> float:
    """How far the halves of the samples are apart, beyond the chance by which alternate samples are."""
    items = sampled_positions(len(labels), ENOUGH_ITEMS / max(int(np.count_nonzero(labels >= 0)), 1))
    items = items[labels[items] >= 0]
    half = axis.members.shape[1] // 2
    if not half or not len(items):
        return 0.0
    members = axis.members[items] if axis.is_soft else _as_reported(axis.members[items], labels[items])
    chance = _distance(members[:, ::2], members[:, 1::2]) if half > 1 else 0.0
    return _distance(members[:, :half], members[:, -half:]) - chance


def _as_reported(members: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(items, samples, reported clusters). A sample's cluster counts as the one that holds most of its items."""
    n_reported = labels.max() + 1
    found = np.zeros((*members.shape, n_reported), bool)
    for sample, clusters in enumerate(members.T):
        counted_as = overlaps(clusters, labels, (int(clusters.max()) + 1, n_reported)).argmax(axis=1)
        found[np.arange(len(labels)), sample, counted_as[clusters]] = True
    return found


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """The total variation between an item's mean memberships, on average."""
    return float(np.abs(first.mean(axis=1) - second.mean(axis=1)).sum(axis=1).mean() / 2)
