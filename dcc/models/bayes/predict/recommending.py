"""Each row's best unseen columns, as tables."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.matrix.names import AXES, Names, counted, listed, positions_of
from dcc.matrix.steps import Select
from dcc.models.bayes.predict.chosen import Merged, choices_in
from dcc.models.bayes.predict.filling import Aligned
from dcc.models.bayes.predict.fitted import Fitted, as_index, known_names, known_positions
from dcc.models.bayes.predict.newcomers import extended
from dcc.models.bayes.predict.predictor import Lookup, Predictor
from dcc.models.bayes.predict.ranking import Request, best_unseen
from dcc.prepare.matrix import Matrix


def recommendations(
    fitted: Fitted, matrix: Matrix, request: Request, rows: Any, columns: Any, client: Any
) -> Iterator[pd.DataFrame]:
    names, wanted = _wanted_rows(fitted, matrix, rows)
    across = fitted.positions("columns", matrix.column_names, allow_unseen=False)
    if fitted.ranks_choices:
        fitted, matrix = _with_all_choices(fitted, matrix, names, wanted, across)
        across = np.arange(matrix.shape[1])
    positions = fitted.positions("rows", names, allow_unseen=fitted.ranks_choices)
    request = replace(request, n=request.n + fitted.fit.result.is_network, candidates=_candidates(fitted, columns))
    seen = Aligned(matrix, fitted.predictor(), positions, across)
    return _tables(fitted, seen, names, wanted, request, client, has_all_columns=columns is None)


def _with_all_choices(
    fitted: Fitted, matrix: Matrix, names: pd.Index, wanted: np.ndarray, across: np.ndarray
) -> tuple[Fitted, Matrix]:
    """What the rows chose before and since, and the model with those placed again that have chosen anything new."""
    fit = fitted.fit
    # Without names, the rows of a slice are not the fit's first ones.
    is_slice = matrix.rows.labels is None and not matrix.is_log and matrix.shape[0] != fit.rows.size
    merged = Merged.of(fit, choices_in(matrix, fit.result.counts.is_binary), None if is_slice else names, across)
    own = Names(len(names), names.to_numpy()), Names.of(known_names(fit, "columns"))
    whole = Matrix(merged, *own, absent_stated=True, is_prepared=True, is_log=True)
    has_news = merged.have_news() & np.isin(np.arange(merged.n_rows), wanted)
    if not is_slice and fit.result.counts.chosen is None:
        # An earlier release's fit kept nothing to tell old entries from new.
        has_news &= np.append(fitted.partition.rows.labels[:], -1)[fit.rows.positions(names, "row")] < 0
    if not has_news.any():
        return fitted, whole
    return extended(
        fitted, "rows", whole.changed_by(Select("rows", np.flatnonzero(has_news), "")), None, needs_names=False
    ), whole


def _tables(
    fitted: Fitted,
    seen: Aligned,
    names: pd.Index,
    wanted: np.ndarray,
    request: Request,
    client: Any,
    has_all_columns: bool,
) -> Iterator[pd.DataFrame]:
    known, n_served, is_network = known_names(fitted.fit, "columns"), 0, fitted.fit.result.is_network
    for picks in best_unseen(seen, wanted, request, client):
        table = pd.DataFrame({"row": names[picks.rows], "column": known[picks.columns], "prediction": picks.means})
        if fitted.ranks_choices:
            table["cocluster"] = _coclusters(fitted, seen.predictor, seen.rows[picks.rows], picks.columns)
        if request.explains:
            table["because"] = [known[own[own >= 0]].tolist() for own in picks.reasons]
        # No node is recommended to itself.
        is_other = (seen.rows[picks.rows] != picks.columns) | (not is_network)
        owners = picks.rows[is_other]
        ranks, table = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1, table[is_other]
        table.insert(1, "rank", ranks)
        n_served += int(np.count_nonzero(ranks == 1))
        yield table[ranks <= request.n - is_network].reset_index(drop=True)
    if n_served < len(wanted) and has_all_columns:
        warnings.warn(
            f"{counted(len(wanted) - n_served, 'row')} of X had a value in every column, which leaves nothing to "
            "recommend. If zeros mean unseen, pass dcc.open(X, missing=0), or fit a Recommender.",
            stacklevel=2,
        )


def _wanted_rows(fitted: Fitted, matrix: Matrix, rows: Any) -> tuple[pd.Index, np.ndarray]:
    """The matrix's names and then those of the wanted rows that it lacks, and the wanted positions among them."""
    names = matrix.row_names
    if rows is None:
        return names, np.arange(len(names))
    asked = as_index(rows).unique()
    wanted = positions_of(names, asked, "row")
    newcomers = asked[wanted < 0]
    known = known_positions(fitted.fit, "rows", newcomers)
    if (known < 0).any() or not len(asked):
        raise InputError(f"X and the model have no row {listed(newcomers[known < 0])}. X has {listed(names, 3)}.")
    wanted[wanted < 0] = len(names) + np.arange(len(newcomers))
    return names.append(newcomers) if len(newcomers) else names, np.sort(wanted)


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


def _coclusters(fitted: Fitted, predictor: Predictor, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The line of the summary that holds each pair. Items that were placed later are in their likeliest cluster."""
    is_occupied, labels = [], []
    for axis, positions in zip(AXES, (rows, columns), strict=True):
        is_occupied.append(fitted.occupied[axis])
        distinct, places = np.unique(positions, return_inverse=True)
        own = getattr(predictor.posterior, axis)
        likeliest = (Lookup(own, distinct).memberships(0) * is_occupied[-1]).argmax(axis=1)
        is_fitted = own.is_fitted(distinct)
        fitted_labels = fitted.labels[axis][distinct * is_fitted]
        labels.append(np.where(is_fitted & (fitted_labels >= 0), fitted_labels, likeliest)[places])
    return (np.outer(*is_occupied).cumsum().reshape(len(is_occupied[0]), -1) - 1)[tuple(labels)]


def with_reasons_as_text(table: pd.DataFrame) -> pd.DataFrame:
    """For a file, whose cells are no lists."""
    return table.assign(because=["; ".join(map(str, own)) for own in table["because"]]) if "because" in table else table
