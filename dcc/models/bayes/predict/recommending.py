"""Each row's best unseen columns, as tables."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.matrix.names import counted, listed, positions_of
from dcc.models.bayes.data.counts import counts_of
from dcc.models.bayes.predict.filling import Aligned
from dcc.models.bayes.predict.fitted import Fitted, as_index, known_names, known_positions
from dcc.models.bayes.predict.newcomers import extended
from dcc.models.bayes.predict.ranking import Request, best_unseen
from dcc.prepare.matrix import Matrix


def recommendations(
    fitted: Fitted, matrix: Matrix, n: int, rows: Any, columns: Any, client: Any
) -> Iterator[pd.DataFrame]:
    fitted = _with_unknown_rows(fitted, matrix, rows) if fitted.ranks_choices else fitted
    seen = Aligned(
        matrix,
        fitted.predictor(),
        fitted.positions("rows", matrix.row_names, allow_unseen=fitted.ranks_choices),
        fitted.positions("columns", matrix.column_names, allow_unseen=False),
    )
    return _recommendations(fitted, seen, n, rows, columns, client)


def _with_unknown_rows(fitted: Fitted, matrix: Matrix, rows: Any) -> Fitted:
    """With the rows placed that have entries in `matrix`, and had none in the fit."""
    known = fitted.fit.rows
    positions = positions_of(known.index, matrix.row_names, "row")
    is_new = np.append(fitted.partition.rows.labels[:], -1)[positions] < 0
    # Without names, the rows of a slice are not the fit's first ones.
    is_new |= matrix.rows.labels is None and not matrix.is_log and matrix.shape[0] != known.size
    if rows is not None:
        is_new &= matrix.row_names.isin(as_index(rows))
    if is_new.any():
        is_known = known_positions(fitted.fit, "columns", matrix.column_names) >= 0
        entries = (counts_of(block, is_binary=True) for block in matrix[is_new].blocks())
        is_new[is_new] = np.concatenate([own.sums(is_known[own.indices], "rows") > 0 for own in entries])
    if not is_new.any():
        return fitted
    # `recommend` itself tells of unknown columns.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return extended(fitted, "rows", matrix[is_new], None, needs_names=False)


def _recommendations(
    fitted: Fitted, seen: Aligned, n: int, rows: Any, columns: Any, client: Any
) -> Iterator[pd.DataFrame]:
    seen, names, wanted = _with_wanted_rows(fitted, seen, rows)
    known, n_served = known_names(fitted.fit, "columns"), 0
    is_network = fitted.fit.result.is_network
    request = Request(
        n + is_network, _candidates(fitted, columns), _cocluster_numbers(fitted) if fitted.ranks_choices else None
    )
    for picks in best_unseen(seen, wanted, request, client):
        table = pd.DataFrame({"row": names[picks.rows], "column": known[picks.columns], "prediction": picks.means})
        table = table.assign(cocluster=picks.coclusters) if fitted.ranks_choices else table
        # No node is recommended to itself.
        is_other = (seen.rows[picks.rows] != picks.columns) | (not is_network)
        owners = picks.rows[is_other]
        ranks, table = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1, table[is_other]
        table.insert(1, "rank", ranks)
        n_served += int(np.count_nonzero(ranks == 1))
        yield table[ranks <= n].reset_index(drop=True)
    if n_served < len(wanted) and columns is None:
        warnings.warn(
            f"{counted(len(wanted) - n_served, 'row')} of X had a value in every column, which leaves nothing to "
            "recommend. If zeros mean unseen, pass dcc.open(X, missing=0), or fit a Recommender.",
            stacklevel=2,
        )


def _with_wanted_rows(fitted: Fitted, seen: Aligned, rows: Any) -> tuple[Aligned, pd.Index, np.ndarray]:
    """With the wanted rows that the matrix lacks after its own. Also the names of all, and the wanted positions."""
    names = seen.matrix.row_names
    if rows is None:
        return seen, names, np.arange(len(names))
    asked = as_index(rows).unique()
    wanted = positions_of(names, asked, "row")
    newcomers = asked[wanted < 0]
    known = known_positions(fitted.fit, "rows", newcomers)
    if (known < 0).any() or not len(asked):
        raise InputError(f"X and the model have no row {listed(newcomers[known < 0])}. X has {listed(names, 3)}.")
    if len(newcomers):
        wanted[wanted < 0] = len(names) + np.arange(len(newcomers))
        names, seen = names.append(newcomers), replace(seen, rows=np.append(seen.rows, known))
    return seen, names, np.sort(wanted)


def _candidates(fitted: Fitted, columns: Any) -> np.ndarray:
    if columns is None:
        return np.arange(len(fitted.fit.result.columns.factors))
    asked = as_index(list(columns) if isinstance(columns, set) else columns)
    positions = known_positions(fitted.fit, "columns", asked)
    if not (positions >= 0).any():
        known = known_names(fitted.fit, "columns")
        raise InputError(f"None of the columns {listed(asked, 3)} is among the model's ({listed(known, 3)}).")
    if (positions < 0).any():
        warnings.warn(f"Unknown columns cannot be recommended: {listed(asked[positions < 0])}.", stacklevel=2)
    return np.unique(positions[positions >= 0])


def _cocluster_numbers(fitted: Fitted) -> np.ndarray:
    """Each block's line in the summary of a grid, or -1 if it has no member."""
    is_occupied = np.outer(fitted.partition.rows.sizes > 0, fitted.partition.columns.sizes > 0)
    return np.where(is_occupied, is_occupied.cumsum().reshape(is_occupied.shape) - 1, -1)
