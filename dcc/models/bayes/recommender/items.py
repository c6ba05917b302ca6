"""What the clusters say of the columns themselves: which are alike, and which are typical of a cluster."""

import numpy as np
import pandas as pd

from dcc._utils.validation import present
from dcc.matrix.blocks import SparseBlock
from dcc.matrix.names import Names
from dcc.matrix.sources import SparseSource, blocks_of
from dcc.models.bayes.posterior.clustering import Clustering
from dcc.models.bayes.posterior.result import BayesResult, Chosen
from dcc.models.bayes.predict.predictor import Lookup
from dcc.models.labels import overlaps
from dcc.results.partition import Partition

# A column with so many choices counts half. The clusters of one with few are mostly chance.
_ENOUGH_CHOICES = 20
_TILE_CELLS = 2**23
_N_TYPICAL = 5


def most_similar(result: BayesResult, asked: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """(asked, n) positions and scores: the correlation of two columns' memberships, which is 0 for what all choose."""
    posterior, factors = present(result.posterior), result.columns.factors[:]
    every = Lookup(posterior.columns, np.arange(len(factors)))
    roots = np.hstack([np.sqrt(every.memberships(fit), dtype=np.float32) for fit in range(len(posterior.blocks))])
    roots -= roots.mean(axis=1, keepdims=True)
    roots /= np.maximum(np.linalg.norm(roots, axis=1, keepdims=True), 1e-6)
    n_entries = posterior.blocks[0, ..., 0].sum() / getattr(result.family, "dispersion", 1)
    n_choices = factors * n_entries / len(posterior.columns.members)
    weights, found = n_choices / (n_choices + _ENOUGH_CHOICES), []
    for some in np.array_split(asked, len(asked) * len(roots) // _TILE_CELLS + 1):
        scores = roots[some] @ roots.T * weights
        scores[np.arange(len(some)), some] = -np.inf
        best = np.argsort(-scores, axis=1, kind="stable")[:, : min(n, len(roots) - 1)]
        found.append((best, np.take_along_axis(scores, best, 1).clip(0)))
    places, values = map(np.concatenate, zip(*found, strict=True))
    return places, values


def count_chosen(chosen: Chosen, clustering: Clustering) -> np.ndarray:
    rows, columns = clustering.rows.labels[:], clustering.columns.labels[:]
    source = SparseSource(chosen.indptr, chosen.indices, chosen.values, (len(rows), len(columns)))
    counts = np.zeros(clustering.regions.shape)
    for block in blocks_of(source):
        assert isinstance(block, SparseBlock)
        block = block.only(block.values > 0)
        counts += overlaps(rows[block.start + block.entry_rows()], columns[block.indices], clustering.regions.shape)
    return counts


def described_blocks(result: BayesResult, partition: Partition, names: Names) -> dict[str, np.ndarray]:
    """Each block's lift over what its row and column clusters' totals predict, and its most chosen columns."""
    if (counts := present(result.counts).n_chosen) is None:
        counts = np.full(result.clustering.regions.shape, np.nan)
    lifts = counts * counts.sum() / np.maximum(np.outer(counts.sum(axis=1), counts.sum(axis=0)), 1e-30)
    memberships = partition.memberships("columns")
    amounts = pd.Series(memberships["probability"] * result.columns.factors[: names.size])
    best = (
        amounts.sort_values(ascending=False, kind="stable")
        .groupby(pd.Series(memberships["cluster"]))
        .head(_N_TYPICAL)
        .index
    )
    typical = pd.Series(names.index[best].astype(str)).groupby(memberships["cluster"][best]).agg("; ".join)
    texts = typical.reindex(range(counts.shape[1]), fill_value="").to_numpy(object)
    return {"lift": lifts, "typical_columns": np.tile(texts, (len(counts), 1))}
