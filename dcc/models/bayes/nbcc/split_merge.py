"""Splitting and merging whole clusters, which single-item moves almost never manage when items are long.

Both compare two clusters with their union by the same estimate of the posterior odds: that of the present
two-way labelling, divided by the chance of drawing it. The better side is taken outright. That is not a
Metropolis-Hastings step, so it runs during burn-in only.
"""

from dataclasses import dataclass

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.models.bayes.data.items import Batch, Items
from dcc.models.bayes.likelihoods.evidence import Evidence
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.labels import compact, sum_by_label

# Halves start at random. Firm choices pull them apart quickly; the last passes draw.
_FIRM_PASSES, _DRAWN_PASSES = 4, 2
_SPLIT_MARGIN = 2.0


@dataclass(frozen=True)
class _Halving:
    """Per cluster, what gives an item's log odds of the second half."""

    weights: np.ndarray
    log_odds: np.ndarray
    is_drawn: bool


@dataclass(frozen=True)
class _Halves:
    sums: np.ndarray
    sizes: np.ndarray
    surprise: np.ndarray


@dataclass(frozen=True)
class _Misfits:
    """Per cluster, the member that would gain most by standing alone."""

    gains: np.ndarray
    vectors: np.ndarray

    def __add__(self, other: "_Misfits") -> "_Misfits":
        is_worse = other.gains > self.gains
        return _Misfits(np.maximum(self.gains, other.gains), np.where(is_worse[:, None], other.vectors, self.vectors))


def split(
    items: Items, labels: np.ndarray, sums: np.ndarray, prior: PitmanYor, from_misfits: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Labels and their clusters' summed vectors, after splitting every cluster that gains by it.

    Random halves seldom part a few items from thousands. `from_misfits` grows a half from the worst-fitting member.
    """
    if len(sums) >= prior.max_clusters:
        return labels, sums
    halving = _Halving(np.zeros_like(sums), np.zeros(len(sums)), is_drawn=True)
    if from_misfits:
        weights = items.evidence.weights(sums)
        misfits = items.visit(_worst_members, (items.evidence, weights), {"labels": labels})[0]
        halving = _Halving(items.evidence.weights(misfits.vectors) - weights, -np.log(np.bincount(labels)), False)
    for number in range(int(from_misfits), _FIRM_PASSES + _DRAWN_PASSES + 1):
        halves, state = items.visit(_halve, halving, {"labels": labels})
        weights, is_drawn = items.evidence.weights(halves.sums), number >= _FIRM_PASSES
        log_odds = np.log((halves.sizes[1::2] + 0.5) / (halves.sizes[::2] + 0.5))
        halving = _Halving(weights[1::2] - weights[::2], log_odds * (number > 0), is_drawn)
    sizes = np.maximum(halves.sizes, 1)
    apart = _log_cluster(items.evidence, prior, halves.sums, sizes)
    joined = _log_cluster(items.evidence, prior, halves.sums[::2] + halves.sums[1::2], sizes[::2] + sizes[1::2])
    odds = apart[::2] + apart[1::2] - joined + prior.log_opening(len(sums))
    odds = np.where(halves.sizes.reshape(-1, 2).all(axis=1), odds + halves.surprise, -np.inf)
    chosen = np.argsort(-odds)[: prior.max_clusters - len(sums)]
    targets = np.arange(2 * len(sums)) // 2 * 2
    targets[2 * chosen[odds[chosen] > _SPLIT_MARGIN] + 1] += 1
    return _regrouped(2 * labels + state["half"], halves.sums, targets)


def merge(items: Items, labels: np.ndarray, sums: np.ndarray, prior: PitmanYor) -> tuple[np.ndarray, np.ndarray]:
    """The same, after merging the pairs that gain most by it, each cluster at most once."""
    scoring = items.evidence.weights(sums), np.log(np.bincount(labels))
    surprise, _ = items.visit(_pair_surprise, scoring, {"labels": labels})
    return _merge_pairs(items.evidence, labels, sums, prior, surprise + surprise.T)


def merge_to_mode(
    evidence: Evidence, labels: np.ndarray, sums: np.ndarray, prior: PitmanYor
) -> tuple[np.ndarray, np.ndarray]:
    """Merge while that makes this very labelling likelier. It rids a point estimate of chance clusters."""
    while True:
        merged, merged_sums = _merge_pairs(evidence, labels, sums, prior, 0.0)
        if len(merged_sums) == len(sums):
            return labels, sums
        labels, sums = merged, merged_sums


def _merge_pairs(
    evidence: Evidence, labels: np.ndarray, sums: np.ndarray, prior: PitmanYor, surprise: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    return _regrouped(labels, sums, merge_targets(evidence, np.bincount(labels), sums, prior, surprise))


def merge_targets(
    evidence: Evidence, sizes: np.ndarray, sums: np.ndarray, prior: PitmanYor, surprise: np.ndarray | float
) -> np.ndarray:
    """For each cluster, itself or the one that it should join."""
    targets = np.arange(len(sums))
    odds, alone = np.full((len(sums), len(sums)), np.inf), _log_cluster(evidence, prior, sums, sizes)
    for one in range(len(sums) - 1):
        later = slice(one + 1, None)
        joined = _log_cluster(evidence, prior, sums[one] + sums[later], sizes[one] + sizes[later])
        odds[one, later] = alone[one] + alone[later] - joined
    odds += surprise + prior.log_opening(len(sums) - 1)
    while odds.min() < 0:
        pair = list(divmod(int(odds.argmin()), len(sums)))
        targets[pair[1]] = pair[0]
        odds[pair], odds[:, pair] = np.inf, np.inf
    return targets


def _log_cluster(evidence: Evidence, prior: PitmanYor, sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each cluster's terms of the log posterior."""
    return evidence.log_marginal(sums) + prior.log_cluster(sizes)


def _regrouped(labels: np.ndarray, sums: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    new_labels, used = compact(targets[labels])
    return new_labels, sum_by_label(sums, targets, len(sums))[used]


def _halve(batch: Batch, halving: _Halving) -> tuple[_Halves, Arrays]:
    n_clusters, half = len(halving.weights), np.empty(batch.size, np.int8)
    sums, surprise = np.zeros((2 * n_clusters, halving.weights.shape[1])), np.zeros(n_clusters)
    for span, vectors in batch.tiles():
        labels = batch.state["labels"][span]
        odds = np.einsum("ij,ij->i", vectors, halving.weights[labels]) + halving.log_odds[labels]
        half[span] = odds > (batch.rng.logistic(size=len(odds)) if halving.is_drawn else 0)
        sums += sum_by_label(vectors, 2 * labels + half[span], 2 * n_clusters)
        surprise += np.bincount(labels, np.logaddexp(0, np.where(half[span], -odds, odds)), n_clusters)
    sizes = np.bincount(2 * batch.state["labels"] + half, minlength=2 * n_clusters)
    return _Halves(sums, sizes, surprise), {"half": half}


def _worst_members(batch: Batch, shared: tuple[Evidence, np.ndarray]) -> tuple[_Misfits, Arrays]:
    evidence, weights = shared
    worst = _Misfits(np.full(len(weights), -np.inf), np.zeros_like(weights))
    for span, vectors in batch.tiles():
        labels = batch.state["labels"][span]
        gains = np.full((len(weights), len(labels)), -np.inf)
        at_home = np.einsum("ij,ij->i", vectors, weights[labels])
        gains[labels, np.arange(len(labels))] = evidence.log_marginal(vectors) - at_home
        worst += _Misfits(gains.max(axis=1), vectors[gains.argmax(axis=1)])
    return worst, {}


def _pair_surprise(batch: Batch, shared: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, Arrays]:
    weights, log_sizes = shared
    surprise = np.zeros((len(weights), len(weights)))
    for span, vectors in batch.tiles():
        surprise += pair_surprise(vectors @ weights.T + log_sizes, batch.state["labels"][span])
    return surprise, {}


def pair_surprise(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For clusters a and b: minus the log chance that the members of a, offered both, all choose a."""
    at_home = np.take_along_axis(scores, labels[:, None], 1)
    return sum_by_label(_softplus(scores - at_home), labels, scores.shape[1])


def _softplus(log_odds: np.ndarray) -> np.ndarray:
    """As `np.logaddexp(0, log_odds)`, which is not vectorised."""
    return np.maximum(log_odds, 0) + np.log(1 + np.exp(-np.minimum(np.abs(log_odds), 30), dtype=np.float32))
