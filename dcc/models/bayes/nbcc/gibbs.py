"""An exact parallel Gibbs update of one axis's labels under a Pitman-Yor prior.

Weights and parameters are drawn for the occupied clusters, which makes items independent. Two rules keep
that exact. A few free items, all in one block, may open and close clusters, with those integrated out.
Every other cluster is held open by its anchor, the member that comes first in a random order: the anchor
stays, and items that come before it may not join. Only the anchors' places in that order are drawn up front,
as the least of so many uniform numbers; every other item draws its own, above its anchor's, where it lies.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from dcc._numba.jit import kernel
from dcc.engine.block_state import Arrays
from dcc.models.bayes.data.items import Batch, Items
from dcc.models.bayes.likelihoods.dirichlet import dirichlet_draw
from dcc.models.bayes.likelihoods.evidence import Evidence
from dcc.models.labels import choose, narrowed, nth_members, sizes_of

MAX_CLUSTERS = 100
_FREE_ITEMS = 8


@dataclass(frozen=True)
class PitmanYor:
    """The prior, less the partitions with over `max_clusters` clusters."""

    concentration: float
    discount: float
    max_clusters: int = MAX_CLUSTERS

    def log_probability(self, sizes: np.ndarray) -> float:
        """Of a partition with these cluster sizes."""
        openings = np.log(self.concentration + self.discount * np.arange(1, len(sizes))).sum()
        return float(
            openings
            + self.log_cluster(sizes).sum()
            - gammaln(self.concentration + sizes.sum())
            + gammaln(self.concentration + 1)
        )

    def log_opening(self, n_clusters: int) -> float:
        """The term for one more cluster."""
        return float(np.log(self.concentration + self.discount * n_clusters))

    def log_cluster(self, sizes: np.ndarray) -> np.ndarray:
        return gammaln(sizes - self.discount) - gammaln(1 - self.discount)


@dataclass(frozen=True)
class Draw:
    """What items need in order to choose. The last of `log_proportions` is that of all clusters not held open."""

    weights: np.ndarray
    log_proportions: np.ndarray
    # New labels for old, with the clusters that are held open first.
    renumbered: np.ndarray
    free_items: np.ndarray
    anchor_items: np.ndarray
    anchor_places: np.ndarray | None
    rest: PitmanYor
    evidence: Evidence


def prepare(
    items: Items, labels: np.ndarray, sums: np.ndarray, prior: PitmanYor, rng: np.random.Generator, is_exact: bool
) -> tuple[Draw, Arrays]:
    """The arguments of `draw_labels`. During burn-in anchors are dropped, so that spare clusters die quickly."""
    block = rng.integers(len(items.bounds) - 1)
    start, size = items.bounds[block], items.bounds[block + 1] - items.bounds[block]
    free = start + rng.choice(size, rng.integers(1, min(size, _FREE_ITEMS) + 1), replace=False)
    sizes = sizes_of(labels, len(sums))
    n_bound = sizes - np.bincount(labels[free], minlength=len(sums))
    is_held = n_bound > 0
    anchors = nth_members(labels, rng.integers(np.maximum(n_bound, 1)), free) if is_exact else free[:0]
    places = rng.beta(1, n_bound[is_held]) if is_exact else None
    n_held = int(is_held.sum())
    rest = PitmanYor(prior.concentration + prior.discount * n_held, prior.discount, prior.max_clusters - n_held)
    proportions = dirichlet_draw(
        np.append(sizes[is_held] - prior.discount, rest.concentration + sizes[~is_held].sum()), rng
    )
    renumbered = np.argsort(np.argsort(~is_held, kind="stable")).astype(np.int32)
    weights = items.evidence.weights(sums[is_held], rng)
    draw = Draw(weights, np.log(proportions), renumbered, free, anchors, places, rest, items.evidence)
    return draw, {"labels": narrowed(labels, len(sums))}


def draw_labels(batch: Batch, draw: Draw) -> tuple[None, Arrays]:
    labels, free = draw.renumbered[batch.state["labels"]], batch.local(draw.free_items)
    stays = np.zeros(batch.size, bool)
    stays[free] = stays[batch.local(draw.anchor_items)] = True
    for span, vectors in batch.tiles() if len(draw.weights) else ():
        scores = vectors @ draw.weights.T
        scores += draw.log_proportions[:-1]
        if draw.anchor_places is not None:
            places = batch.rng.uniform(draw.anchor_places.take(labels[span], mode="clip"), 1)
            _bar_before_anchors(scores, places, draw.anchor_places.copy())
        labels[span] = np.where(stays[span], labels[span], choose(scores, batch.rng))
    if len(free):
        labels[free] = _draw_free(batch.vectors(free), labels[free], draw, batch.rng)
    return None, {"labels": narrowed(labels, len(draw.renumbered) + 2 * _FREE_ITEMS)}


@kernel
def _bar_before_anchors(scores: np.ndarray, places: np.ndarray, anchor_places: np.ndarray) -> None:
    for i in range(len(places)):
        for k in range(len(anchor_places)):
            scores[i, k] = -np.inf if places[i] < anchor_places[k] else scores[i, k]


def _draw_free(vectors: np.ndarray, labels: np.ndarray, draw: Draw, rng: np.random.Generator) -> np.ndarray:
    """One at a time: into a held cluster, a cluster of other free items, or a new one."""
    n_held, evidence, rest = len(draw.weights), draw.evidence, draw.rest
    held_scores, alone = vectors @ draw.weights.T + draw.log_proportions[:-1], evidence.log_marginal(vectors)
    for item in range(len(vectors)):
        labels[item] = -1
        others, sizes = np.unique(labels[labels >= n_held], return_counts=True)
        scores = np.array([alone[item] + np.log(rest.concentration + rest.discount * len(others))])
        if len(others) >= rest.max_clusters:
            scores[0] = -np.inf
        if len(others):
            sums = (labels == others[:, None]) @ vectors
            joined = evidence.log_marginal(sums + vectors[item]) - evidence.log_marginal(sums)
            scores = np.append(joined + np.log(sizes - rest.discount), scores)
        scores += draw.log_proportions[-1] - np.log(rest.concentration + sizes.sum())
        choice = choose(np.append(held_scores[item], scores)[None], rng)[0]
        new_label = max([n_held - 1, *others]) + 1
        labels[item] = [*range(n_held), *others, new_label][choice]
    return labels
