"""Where EM for counts begins: at k-means on singular vectors, or at an earlier fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from dcc.engine.sample import ENOUGH_ITEMS
from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.blocks import by_item
from dcc.matrix.names import Names
from dcc.models.bayes.counts.algorithm import CountState
from dcc.models.bayes.data.counts import Totals
from dcc.models.bayes.data.warm_start import earlier_positions
from dcc.models.bayes.predict.predictor import Lookup
from dcc.models.start.kmeans import nearest, ranked_kmeans
from dcc.models.start.svd import Operand, truncated_svd
from dcc.results.fit import Fit

# Beyond one per cluster: the mean and the spread within large clusters take up leading vectors too.
_SPARE_VECTORS = 5
_KMEANS_TRIES = 20
# Of a first cluster's counts, the share that is spread over the others. EM never raises a count from zero.
_SPREAD = 0.1


def spectral_start(engine: Engine, totals: Totals, shape: tuple[int, int], n_fits: int) -> CountState:
    """The fits take the best few k-means of the rows. Each row cluster begins with a column cluster of its own."""
    rng, operand = engine.rng(), Operand(_root_shares, form=totals.form)
    basis = truncated_svd(engine, operand, shape[0] + _SPARE_VECTORS, rng)[0]
    fraction = ENOUGH_ITEMS / np.count_nonzero(totals.rows)
    points = np.concatenate(operand.sweep(engine, _sample_points, (basis, fraction)).statistics)
    centres = ranked_kmeans(points, shape[0], rng, max(n_fits, _KMEANS_TRIES))[:n_fits]
    counts = operand.sweep(engine, _count_by_cluster, (basis, centres, shape[0])).statistics.astype(np.float64)
    counts = (1 - _SPREAD) * counts + _SPREAD * counts.mean(axis=2, keepdims=True)
    links = np.zeros(shape)
    links[np.arange(max(shape)) % shape[0], np.arange(max(shape)) % shape[1]] = 1
    links /= links.sum(axis=1, keepdims=True)
    # Noise parts the clusters that begin alike.
    columns = counts @ links * rng.gamma(100, 1 / 100, (n_fits, totals.shape[1], shape[1]))
    return CountState(columns, counts.sum(axis=1)[..., None] * ((1 - _SPREAD) * links + _SPREAD / shape[1]))


def with_first_labels(state: CountState, labels: np.ndarray, totals: Totals) -> CountState:
    """The first fit begins with its columns in these clusters."""
    n_clusters = state.columns.shape[2]
    shares = (1 - _SPREAD) * np.eye(n_clusters)[labels % n_clusters] + _SPREAD / n_clusters
    return replace(state, columns=np.concatenate([[shares * totals.columns[:, None]], state.columns[1:]]))


def warm_start(earlier: Fit, columns: Names, totals: Totals) -> CountState:
    """A new column begins evenly in all clusters. Rows need no start: the first sweep places them."""
    posterior = earlier.result.posterior
    known = Lookup(posterior.columns, earlier_positions(earlier, "columns", columns))
    memberships = np.array([known.memberships(fit) for fit in range(len(posterior.blocks))])
    return CountState(memberships * totals.columns[:, None], posterior.blocks[..., 0])


def _root_shares(work: Work) -> Any:
    """The square roots of each row's shares, whose noise is the same for large and small ones."""
    block = work.block
    shares = block.values / block.per_value(block.sums(block.values, "rows"), "rows")
    return by_item(replace(block, values=np.sqrt(shares).astype(np.float32)), "rows")


def _directions(work: Work, basis: np.ndarray) -> np.ndarray:
    points = _root_shares(work) @ basis.astype(np.float32)
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


def _sample_points(work: Work) -> Outcome:
    basis, fraction = work.shared
    is_drawn = (work.rng().random(work.block.shape[0]) < fraction) & (np.diff(work.block.indptr) > 0)
    return Outcome([_directions(work, basis)[is_drawn]])


def _count_by_cluster(work: Work) -> Outcome:
    (basis, centres, n_clusters), block = work.shared, work.block
    points, size = _directions(work, basis), block.shape[1] * n_clusters
    cells = (block.indices * np.int64(n_clusters) + block.per_value(nearest(points, own), "rows") for own in centres)
    # Workers hold many of these at once, so they are no larger than those of a sweep.
    counts = np.array([np.bincount(own, block.values, size) for own in cells], np.float32)
    return Outcome(counts.reshape(len(centres), -1, n_clusters))
