"""Each row's best unseen columns, a part of the rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from dcc.engine.streaming import streamed
from dcc.matrix.blocks import Block, DenseBlock, SparseBlock
from dcc.models.bayes.predict.counts import CountPredictor
from dcc.models.bayes.predict.filling import Aligned
from dcc.models.bayes.predict.predictor import Lookup, Predictor, RowPart

_TILE_CELLS = 2**23
_PART_CELLS = 2**29
_MOST_PART_ROWS = 2**14
# Scores are searched in groups of this many, by their maxima.
_GROUP = 32


@dataclass(frozen=True)
class Request:
    """`candidates` are positions in the fit. Any `coclusters` number the first sample's blocks, or are -1."""

    n: int
    candidates: np.ndarray
    coclusters: np.ndarray | None


class Picks(NamedTuple):
    """Flat arrays. `rows` are positions in the matrix, and `columns` in the fit."""

    rows: np.ndarray
    columns: np.ndarray
    means: np.ndarray
    coclusters: np.ndarray


def best_unseen(seen: Aligned, wanted: np.ndarray, request: Request, client: Any) -> Iterator[Picks]:
    """For the ascending `wanted` rows of the matrix. Those past its last row have seen nothing."""
    places = np.full(len(seen.predictor.column_factors) + 1, -1)
    places[request.candidates] = np.arange(len(request.candidates))
    height = int(np.clip(_PART_CELLS // len(request.candidates), 1, _MOST_PART_ROWS))

    def parts() -> Iterator[tuple[np.ndarray, RowPart, Any]]:
        bounds = seen.matrix.bounds
        owners = np.searchsorted(bounds, wanted, side="right") - 1
        for rows in np.split(wanted, np.flatnonzero(np.diff(owners)) + 1):
            cells = scipy.sparse.csr_array((len(rows), len(request.candidates)), dtype=bool)
            if rows[0] < bounds[-1]:
                block = seen.matrix.source.read(int(rows[0]), int(rows[-1]) + 1).take(rows - rows[0], "rows")
                in_rows, in_columns = _seen_cells(block, seen.predictor)
                candidates = places[seen.columns[in_columns]]
                pairs = in_rows[candidates >= 0], candidates[candidates >= 0]
                cells = scipy.sparse.csr_array((np.ones(len(pairs[0]), bool), pairs), shape=cells.shape)
            for start in range(0, len(rows), height):
                some = rows[start : start + height]
                yield some, seen.predictor.part_for(seen.rows[some]), cells[start : start + height]

    return streamed(_rank, (seen.predictor.without_rows(), request), parts(), client)


def _seen_cells(block: Block, predictor: Predictor) -> tuple[np.ndarray, np.ndarray]:
    """To the model of counts a zero is unseen. To others, only if zeros fill the rest of a row, as with clicks."""
    is_observed, is_of_counts = ~np.isnan(block.values), isinstance(predictor, CountPredictor)
    if isinstance(block, SparseBlock):
        is_seen = is_observed & (block.values != 0) if is_of_counts or block.fill == 0 else is_observed
        return block.entry_rows()[is_seen], block.indices[is_seen]
    assert isinstance(block, DenseBlock)
    is_filled = (predictor.family.name == "bernoulli") & is_observed.all(axis=1, keepdims=True)
    rows, columns = np.nonzero(is_observed & ~((is_of_counts | is_filled) & (block.values == 0)))
    return rows, columns


def _rank(shared: tuple[Predictor, Request], part: tuple[np.ndarray, RowPart, Any]) -> Picks:
    (predictor, request), (rows, own, seen) = shared, part
    predictor, n_candidates = predictor.with_part(own), len(request.candidates)
    padded = np.pad(request.candidates, (0, -n_candidates % _GROUP), mode="edge")
    means_of, height, found = predictor.row_means(padded), max(_TILE_CELLS // len(padded), 1), []
    for start in range(0, len(rows), height):
        means = means_of(own.rows[start : start + height])
        means[:, n_candidates:] = means[seen[start : start + height].nonzero()] = -np.inf
        places, columns, values = _top_of(means, request.n)
        found.append((start + places, padded[columns], values))
    places, columns, values = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
    if request.coclusters is None:
        return Picks(rows[places], columns, values, np.empty(0))
    return Picks(rows[places], columns, values, _reasons(predictor, own.rows[places], columns, request.coclusters))


def _top_of(means: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best `n` of a row lie in its `n` groups with the highest maxima, which are quick to find."""
    grouped = means.reshape(len(means), _GROUP, -1)
    groups = _largest(grouped.max(axis=1), n)
    columns = (np.arange(_GROUP)[:, None] * grouped.shape[2] + groups[:, None]).reshape(len(means), -1)
    best = np.take_along_axis(columns, _largest(np.take_along_axis(means, columns, 1), n), 1)
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(means, best, 1), axis=1, kind="stable"), 1)
    values = np.take_along_axis(means, best, 1)
    is_unseen = values > -np.inf
    return np.nonzero(is_unseen)[0], best[is_unseen], values[is_unseen]


def _largest(values: np.ndarray, n: int) -> np.ndarray:
    """Their places in each row, ascending."""
    return np.sort(np.argpartition(-values, min(n, values.shape[1]) - 1, axis=1)[:, :n], axis=1)


def _reasons(predictor: Predictor, rows: np.ndarray, columns: np.ndarray, coclusters: np.ndarray) -> np.ndarray:
    """The co-cluster that gives each pair the most of its mean."""
    posterior, (used, lines) = predictor.posterior, np.unique(columns, return_inverse=True)
    means = np.where(coclusters >= 0, predictor.family.mean(posterior.blocks[0]), -1)
    by_block = Lookup(posterior.columns, used).memberships(0)[:, None] * means
    by_row_cluster = Lookup(posterior.rows, rows).memberships(0) * by_block.max(axis=2)[lines]
    row_clusters = by_row_cluster.argmax(axis=1)
    return coclusters[row_clusters, by_block.argmax(axis=2)[lines, row_clusters]]
