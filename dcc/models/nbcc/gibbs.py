"""An exact parallel Gibbs update of one axis's labels under a Pitman-Yor prior.

Weights and parameters are drawn for the occupied clusters, which makes items independent. Two rules keep
that exact. A few free items, all in one block, may open and close clusters, with those integrated out.
Every other cluster is held open by its anchor, the member that comes first in a random order: the anchor
stays, and items that come before it may not join.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from dcc.engine.block_state import Arrays
from dcc.models.bayes.items import Batch, Evidence, Items, choose
from dcc.models.bayes.likelihoods import dirichlet_draw

_FREE_ITEMS = 8
_FREE = np.inf


@dataclass(frozen=True)
class PitmanYor:
    concentration: float
    discount: float

    def log_probability(self, sizes: np.ndarray) -> float:
        """Of a partition with these cluster sizes."""
        openings = np.log(self.concentration + self.discount * np.arange(1, len(sizes))).sum()
        return float(
            openings
            + self.log_cluster(sizes).sum()
            - gammaln(self.concentration + sizes.sum())
            + gammaln(self.concentration + 1)
        )

    def log_cluster(self, sizes: np.ndarray) -> np.ndarray:
        return gammaln(sizes - self.discount) - gammaln(1 - self.discount)


@dataclass(frozen=True)
class Draw:
    """What items need in order to choose. The last of `log_shares` is that of all clusters not held open."""

    weights: np.ndarray
    log_shares: np.ndarray
    anchors: np.ndarray | None
    rest: PitmanYor
    evidence: Evidence


def prepare(
    items: Items,
    labels: np.ndarray,
    sums: np.ndarray,
    prior: PitmanYor,
    rng: np.random.Generator,
    is_exact: bool,
) -> tuple[Draw, Arrays]:
    """The arguments of `draw_labels`. During burn-in anchors are dropped, so that spare clusters die quickly."""
    block = rng.integers(len(items.bounds) - 1)
    start, size = items.bounds[block], items.bounds[block + 1] - items.bounds[block]
    order = rng.random(len(labels))
    order[start + rng.choice(size, rng.integers(1, min(size, _FREE_ITEMS) + 1), replace=False)] = _FREE
    anchors = np.full(len(sums), _FREE)
    np.minimum.at(anchors, labels, order)
    is_held, sizes = anchors < _FREE, np.bincount(labels, minlength=len(sums))
    rest = PitmanYor(prior.concentration + prior.discount * is_held.sum(), prior.discount)
    shares = dirichlet_draw(np.append(sizes[is_held] - prior.discount, rest.concentration + sizes[~is_held].sum()), rng)
    renumbered = np.argsort(np.argsort(~is_held, kind="stable")).astype(np.int32)
    weights = items.evidence.weights(sums[is_held], rng)
    draw = Draw(weights, np.log(shares), anchors[is_held] if is_exact else None, rest, items.evidence)
    return draw, {"labels": renumbered[labels], "order": order}


def draw_labels(batch: Batch, draw: Draw) -> tuple[None, Arrays]:
    labels, order = batch.state["labels"].copy(), batch.state["order"]
    is_free = order == _FREE
    for span, vectors in batch.tiles() if len(draw.weights) else ():
        scores, stays = vectors @ draw.weights.T + draw.log_shares[:-1], is_free[span]
        if draw.anchors is not None:
            scores[order[span, None] < draw.anchors] = -np.inf
            stays = stays | np.isin(order[span], draw.anchors)
        labels[span] = np.where(stays, labels[span], choose(scores, batch.rng))
    if len(free := np.flatnonzero(is_free)):
        free = batch.rng.permutation(free)
        labels[free] = _draw_free(batch.vectors(free), labels[free], draw, batch.rng)
    return None, {"labels": labels}


def _draw_free(vectors: np.ndarray, labels: np.ndarray, draw: Draw, rng: np.random.Generator) -> np.ndarray:
    """One at a time: into a held cluster, a cluster of other free items, or a new one."""
    n_held, evidence, rest = len(draw.weights), draw.evidence, draw.rest
    held_scores, alone = vectors @ draw.weights.T + draw.log_shares[:-1], evidence.log_marginal(vectors)
    for item in range(len(vectors)):
        labels[item] = -1
        others, sizes = np.unique(labels[labels >= n_held], return_counts=True)
        scores = np.array([alone[item] + np.log(rest.concentration + rest.discount * len(others))])
        if len(others):
            sums = (labels == others[:, None]) @ vectors
            joined = evidence.log_marginal(sums + vectors[item]) - evidence.log_marginal(sums)
            scores = np.append(joined + np.log(sizes - rest.discount), scores)
        scores += draw.log_shares[-1] - np.log(rest.concentration + sizes.sum())
        choice = choose(np.append(held_scores[item], scores)[None], rng)[0]
        labels[item] = choice if choice < n_held else [*others, max([n_held - 1, *others]) + 1][choice - n_held]
    return labels


def compact(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels without gaps, and the old label of each new one."""
    is_used = np.bincount(labels) > 0
    return (np.cumsum(is_used, dtype=np.int32) - 1)[labels], np.flatnonzero(is_used)
