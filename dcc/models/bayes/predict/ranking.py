"""Each row's best unseen columns, a part of the rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pandas as pd
import scipy.sparse

from dcc.engine.streaming import streamed
from dcc.matrix.blocks import Block, SparseBlock
from dcc.models.bayes.predict.counts import CountPredictor
from dcc.models.bayes.predict.filling import Aligned
from dcc.models.bayes.predict.predictor import Lookup, Predictor, RowPart

_TILE_CELLS = 2**23
_PART_CELLS = 2**29
_MOST_PART_ROWS = 2**14
# Scores are searched in groups of this many, by their maxima.
_GROUP = 32
# What a row's own repeats weigh, beside all that the clusters expect of it.
_OWN_WEIGHT = 0.5
_N_REASONS = 3


@dataclass(frozen=True)
class Request:
    """`candidates` are positions in the fit. With a `trend`, which has a factor for each, repeats follow it in part."""

    n: int
    includes_seen: bool = False
    explains: bool = False
    candidates: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    trend: np.ndarray | None = None


class Picks(NamedTuple):
    """Flat arrays. `rows` are positions in the matrix, and `columns` and `reasons` in the fit, or -1."""

    rows: np.ndarray
    columns: np.ndarray
    means: np.ndarray
    reasons: np.ndarray


def best_unseen(seen: Aligned, wanted: np.ndarray, request: Request, client: Any) -> Iterator[Picks]:
    """For the ascending `wanted` rows of the matrix. Those past its last row have seen nothing."""
    n_known, height = (
        len(seen.predictor.column_factors),
        int(np.clip(_PART_CELLS // len(request.candidates), 1, _MOST_PART_ROWS)),
    )

    def parts() -> Iterator[tuple[np.ndarray, RowPart, Any]]:
        bounds = seen.matrix.bounds
        owners = np.searchsorted(bounds, wanted, side="right") - 1
        for rows in np.split(wanted, np.flatnonzero(np.diff(owners)) + 1):
            cells = scipy.sparse.csr_array((len(rows), n_known), dtype=np.float32)
            if rows[0] < bounds[-1]:
                block = seen.matrix.source.read(int(rows[0]), int(rows[-1]) + 1).take(rows - rows[0], "rows")
                in_rows, in_columns, amounts = _seen_cells(block, seen.predictor)
                is_known = (columns := seen.columns[in_columns]) >= 0
                cells = scipy.sparse.csr_array((amounts[is_known], (in_rows[is_known], columns[is_known])), cells.shape)
            for start in range(0, len(rows), height):
                some = rows[start : start + height]
                yield some, seen.predictor.part_for(seen.rows[some]), cells[start : start + height]

    return streamed(_rank, (seen.predictor.without_rows(), request), parts(), client)


def _seen_cells(block: Block, predictor: Predictor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """To the model of counts a zero is unseen. To others, only if zeros fill the rest of a row, as with clicks.

    The last array has a recommender's signed amounts, and otherwise ones.
    """
    is_observed, is_of_counts = ~np.isnan(block.values), isinstance(predictor, CountPredictor)
    if isinstance(block, SparseBlock):
        is_seen = is_observed & (block.values != 0) if is_of_counts or block.fill == 0 else is_observed
        amounts = block.values[is_seen] if _ranks_choices(predictor) else np.ones(is_seen.sum(), np.float32)
        return block.entry_rows()[is_seen], block.indices[is_seen], amounts
    is_filled = (predictor.family.name == "bernoulli") & is_observed.all(axis=1, keepdims=True)
    rows, columns = np.nonzero(is_observed & ~((is_of_counts | is_filled) & (block.values == 0)))
    return rows, columns, np.ones(len(rows), np.float32)


def _ranks_choices(predictor: Predictor) -> TypeGuard[CountPredictor]:
    return isinstance(predictor, CountPredictor) and predictor.gaps_are_zeros


def _rank(shared: tuple[Predictor, Request], part: tuple[np.ndarray, RowPart, Any]) -> Picks:
    (predictor, request), (rows, own, seen) = shared, part
    predictor, n_candidates = predictor.with_part(own), len(request.candidates)
    barred = (seen < 0 if request.includes_seen else seen)[:, request.candidates]
    repeats = _repeats(predictor, seen, request.trend)[:, request.candidates] if request.includes_seen else None
    padded = np.pad(request.candidates, (0, -n_candidates % _GROUP), mode="edge")
    means_of, height, found = predictor.row_means(padded), max(_TILE_CELLS // len(padded), 1), []
    for start in range(0, len(rows), height):
        means = means_of(own.rows[tile := slice(start, start + height)])
        if repeats is not None:
            means[:, :n_candidates] += repeats[tile].toarray()
        means[:, n_candidates:] = means[barred[tile].nonzero()] = -np.inf
        places, columns, values = _top_of(means, request.n)
        found.append((start + places, padded[columns], values))
    places, columns, values = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
    if not (request.explains and _ranks_choices(predictor)):
        return Picks(rows[places], columns, values, np.empty(0))
    return Picks(rows[places], columns, values, _reasons(predictor, own.rows, seen.maximum(0), places, columns))


def _repeats(predictor: Predictor, seen: Any, trend: np.ndarray | None) -> Any:
    """What a recommender adds for a row's own choices: their shares of its total."""
    if not _ranks_choices(predictor):
        return seen * 0
    chosen = seen.maximum(0)
    totals = (chosen.sign() if predictor.model.is_binary else chosen).sum(axis=1)
    if trend is not None:
        chosen = chosen.multiply(np.sqrt(np.pad(trend, (0, seen.shape[1] - len(trend)), constant_values=1)))
    return chosen.multiply((_OWN_WEIGHT * totals / np.maximum(chosen.sum(axis=1), 1e-30))[:, None]).tocsr()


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


def _reasons(
    predictor: CountPredictor, rows: np.ndarray, chosen: Any, places: np.ndarray, picks: np.ndarray
) -> np.ndarray:
    """For each pick, the columns of its row that add most to it: each is shared out among the row's clusters."""
    used = np.union1d(chosen.indices, picks)
    rates, reasons = predictor.rates(used).astype(np.float32), np.full((len(picks), _N_REASONS), -1)
    lookup = Lookup(predictor.posterior.rows, rows)
    memberships = np.stack([lookup.memberships(fit) for fit in range(rates.shape[1])], axis=1)
    for place, own in pd.Series(places).groupby(places).indices.items():
        span = slice(*chosen.indptr[place : place + 2])
        columns, amounts = chosen.indices[span], 1 if predictor.model.is_binary else chosen.data[span]
        shares = rates[np.searchsorted(used, columns)] * memberships[place]
        shares /= shares.sum(axis=2, keepdims=True)
        added = np.tensordot(rates[np.searchsorted(used, picks[own])], shares, ((1, 2), (1, 2))) * amounts
        # A repeat is its own first reason.
        added[picks[own, None] == columns] = np.inf
        best = np.argsort(-added, axis=1, kind="stable")[:, :_N_REASONS]
        reasons[own, : best.shape[1]] = columns[best]
    return reasons
