"""How items scatter within their clusters, along the log odds between each two."""

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.models.bayes.data.items import Batch, Items
from dcc.models.hierarchy.points import TINY
from dcc.models.hierarchy.support import Scatter
from dcc.models.labels import sum_by_label


def scatter_of(items: Items, sums: np.ndarray, labels: np.ndarray, all_sizes: np.ndarray) -> Scatter:
    """The items may be a sample of clusters that have `all_sizes`.

    Under the model, the log odds between two clusters vary among the members of either by as much as their
    means differ. The excess is the ratio of the two, between each cluster and its nearest neighbour.
    """
    totals, squares = items.visit(_log_odds_sums, items.evidence.weights(sums), {"labels": labels})[0]
    sizes = np.bincount(labels[labels >= 0])
    means, freedom = totals / sizes[:, None], sizes - 1
    deviations = np.maximum(squares - totals * means, 0)
    divergences = np.maximum(means + means.T, TINY)
    pairs = np.arange(len(sizes)), np.where(np.eye(len(sizes)), np.inf, divergences).argmin(axis=1)
    # Where clusters differ in spread, the wider one's log odds vary more and the other's less. Hence logarithms.
    variances = deviations / np.maximum(freedom, 1)[:, None]
    logs = np.log(variances + TINY) * (freedom > 0)[:, None]
    n_known = np.maximum(np.add.outer(freedom > 0, freedom > 0, dtype=int), 1)
    ratios = np.exp((logs + logs.T) / n_known)[pairs] / divergences[pairs]
    excess = float(np.average(ratios, weights=all_sizes - 1)) if freedom.any() else np.inf
    widest = np.maximum(np.maximum(variances, variances.T), divergences * max(excess, 1))
    return Scatter(excess, divergences / np.sqrt(widest))


def _log_odds_sums(batch: Batch, weights: np.ndarray) -> tuple[np.ndarray, Arrays]:
    """Over each cluster's members: their log odds against each other cluster, and the squares."""
    sums = np.zeros((2, len(weights), len(weights)))
    for span, vectors in batch.tiles():
        is_known = batch.state["labels"][span] >= 0
        labels, scores = batch.state["labels"][span][is_known], vectors[is_known] @ weights.T
        odds = np.take_along_axis(scores, labels[:, None], 1) - scores
        sums += [sum_by_label(odds**power, labels, len(weights)) for power in (1, 2)]
    return sums, {}
