"""Rows and columns that the fit did not see."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import present
from dcc.matrix.blocks import Block, SparseBlock, observed_entries
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import OTHER, Names, listed
from dcc.matrix.sources import default_block_rows
from dcc.models.bayes.likelihoods.features import Features, checked_table
from dcc.models.bayes.posterior.samples import Memberships
from dcc.models.bayes.predict import new_batches, placing
from dcc.models.bayes.predict.counts import CountPredictor
from dcc.models.bayes.predict.fitted import Fitted, known_positions
from dcc.models.bayes.predict.predictor import UNSEEN, Predictor
from dcc.prepare import opening

_BATCH_ROUNDS = 3


def place(
    fitted: Fitted, axis: str, X: Any, table: Any, predictor: Predictor, spares_known: bool = False, batches: Any = None
) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """The items' names, memberships in each of the predictor's samples, and size factors.

    With `spares_known`, an item that the model knows is left out unless `X` has it.
    """
    features, other = getattr(fitted.fit.result, axis).features, "columns" if axis == "rows" else "rows"
    if X is None and table is None:
        raise InputError(f"Give the new {axis}' entries, their features, or both.")
    if table is not None and not features.each:
        raise InputError(f"The model was fitted without {axis[:-1]} features, so it cannot use any.")
    effects = fitted.fit.result.effects
    if batches is not None and (X is None or effects is None or effects.axis != axis):
        raise InputError(f"batches= is for the entries of new {axis}, after a fit with {axis[:-1]}_batches=.")
    predictor = predictor if axis == "rows" else predictor.transposed()
    matrix = None if X is None else opening.open(fitted.result.open_new(X, axis), transpose=axis == "columns")
    names = pd.Index([]) if matrix is None else matrix.row_names
    if matrix is not None and matrix.is_log:
        # Even from 0 on, these are names and not positions.
        names = pd.Index(names.to_numpy())
    encoded = np.full((len(names), len(features.each)), np.nan, np.float32)
    if table is not None:
        table = checked_table(table, "features")
        if matrix is not None and not table.index.isin(names).any():
            raise InputError(f"The features' names ({listed(table.index, 3)}) match none of X's ({listed(names, 3)}).")
        if spares_known:
            table = table[table.index.isin(names) | (known_positions(fitted.fit, axis, table.index) < 0)]
        if matrix is None and table.empty:
            raise InputError(f"New {axis} need new names. To place known ones again, give their entries.")
        names = table.index if matrix is None else names.append(table.index.difference(names, sort=False))
        encoded = features.encode(table.reindex(names))
    memberships = placing.by_features(predictor.posterior.rows, features, encoded)
    factors = np.ones(len(names), np.float32)
    if matrix is not None:
        predictor = with_batches(fitted, axis, matrix, predictor, batches)
        for block, _, *placed in _placed_blocks(fitted, other, matrix, predictor, memberships):
            span = slice(block.start, block.start + block.shape[0])
            memberships[span], factors[span] = placed
    return names, memberships, factors


def _placed_blocks(
    fitted: Fitted, axis: str, matrix: Matrix, predictor: Predictor, prior: np.ndarray
) -> Iterator[tuple[Block, np.ndarray, np.ndarray, np.ndarray]]:
    """Each of `blocks_to_place` and its columns, with its rows' memberships and size factors."""
    for block, across in blocks_to_place(fitted, axis, matrix, predictor):
        own, effects = prior[block.start : block.start + block.shape[0]], new_batches.of_block(predictor, block, across)
        yield block, across, *placing.by_entries(predictor, block, across, own, effects)


def with_batches(fitted: Fitted, axis: str, matrix: Matrix, predictor: Predictor, given: Any) -> Predictor:
    """With the effects of the matrix's batches. A new one's are estimated in turn with its rows' clusters."""
    if predictor.effects is None or predictor.effects.axis != "rows":
        return predictor
    batches = new_batches.batches_of(matrix, given, fitted.fit.result.effects.batches, getattr(fitted.fit, axis))
    effects, is_new = new_batches.for_new_rows(predictor.effects, batches, matrix.shape[0])
    point = fitted.point_predictor(axis)
    point = replace(point if axis == "rows" else point.transposed(), effects=effects)
    prior = placing.by_features(point.posterior.rows, Features(), np.empty((matrix.shape[0], 0)))
    with warnings.catch_warnings():
        # Those of unknown columns come once, with the last placing.
        warnings.simplefilter("ignore", UserWarning)
        for _ in range(_BATCH_ROUNDS if is_new.any() else 0):
            point = new_batches.estimated(point, is_new, _placed_blocks(fitted, OTHER[axis], matrix, point, prior))
    return replace(predictor, effects=point.effects)


def blocks_to_place(
    fitted: Fitted, axis: str, matrix: Matrix, predictor: Predictor
) -> Iterator[tuple[Block, np.ndarray]]:
    """Each with its columns' positions along the fit's `axis`. Columns that the fit never saw are no evidence."""
    across, n_fitted = _columns_to_place_by(fitted, axis, matrix, predictor), len(predictor.posterior.columns.members)
    has_zeros = matrix.absent == "zero" or (fitted.fit.result.absent == "zero" and not matrix.absent_stated)
    if matrix.is_log and has_zeros and not fitted.ranks_choices:
        across[across >= n_fitted] = UNSEEN
        for block in replace(matrix, block_rows=default_block_rows(n_fitted)).blocks():
            yield _with_zeros(block, across, n_fitted), np.arange(n_fitted)
    else:
        bounded = matrix if isinstance(predictor, CountPredictor) else matrix.with_zeros_bounded()
        known = np.flatnonzero(across != UNSEEN)
        for block in bounded.blocks():
            yield ((block, across) if len(known) in (0, len(across)) else (block.take(known, "columns"), across[known]))


def _columns_to_place_by(fitted: Fitted, axis: str, matrix: Matrix, predictor: Predictor) -> np.ndarray:
    """The position along the fit's `axis` of each of the matrix's columns, as far as the predictor knows them."""
    positions = fitted.positions(axis, matrix.column_names, allow_unseen=False, fate="left out")
    if predictor.posterior.columns.placed is None:
        positions[positions >= len(predictor.posterior.columns.members)] = UNSEEN
    return positions


def placed_table(fitted: Fitted, axis: str, X: Any, features: Any, batches: Any) -> pd.DataFrame:
    names, memberships, _ = place(fitted, axis, X, features, fitted.point_predictor(axis), batches=batches)
    return fitted.membership_table(axis, memberships[:, 0], names)


def extended(fitted: Fitted, axis: str, X: Any, features: Any, needs_names: bool = True) -> Fitted:
    result = fitted.fit.result
    if axis == "columns" and result.units:
        raise InputError("The columns are in different units, so new ones cannot be predicted. Fit again with them.")
    if result.effects and result.effects.axis != axis:
        raise InputError(f"The batches' effects on new {axis} are unknown, so those cannot be predicted. Fit again.")
    names, memberships, new_factors = place(fitted, axis, X, features, fitted.predictor(), spares_known=True)
    if names.has_duplicates:
        raise InputError(f"More than one of the new {axis} is named {listed(names[names.duplicated()])}.")
    known, model, members = getattr(fitted.fit, axis), getattr(result, axis), getattr(result.posterior, axis)
    positions = known.positions(names, axis[:-1])
    is_new = positions < 0
    if needs_names and not is_new.all() and isinstance(names, pd.RangeIndex):
        raise InputError(f"New {axis} need new names. Without any, they would replace the fit's first {axis}.")
    stays = ~model.added.index.isin(names)
    factors = np.concatenate([model.factors[:][np.append(np.ones(known.size, bool), stays)], new_factors[is_new]])
    factors[positions[~is_new]] = new_factors[~is_new]
    added, placed = names[is_new], memberships[is_new]
    if stays.any():
        added, placed = model.added.index[stays].append(added), np.concatenate([members.placed[:][stays], placed])
    members = _placed_again(
        replace(members, placed=placed if len(placed) else None), positions[~is_new], memberships[~is_new]
    )
    changes = {axis: replace(model, factors=factors, added=Names.of(added))}
    result = replace(result, posterior=replace(result.posterior, **{axis: members}), **changes)
    # The co-clusters stay as they are.
    return Fitted(replace(fitted.result, fit=replace(fitted.fit, result=result)))


def _placed_again(axis: Memberships, positions: np.ndarray, memberships: np.ndarray) -> Memberships:
    if not len(positions):
        return axis
    if axis.replaced is not None:
        positions, memberships = (
            np.append(positions, axis.replaced),
            np.concatenate([memberships, present(axis.replacements)[:]]),
        )
    replaced, latest = np.unique(positions, return_index=True)
    return replace(axis, replaced=replaced, replacements=memberships[latest])


def _with_zeros(block: Block, positions: np.ndarray, n_columns: int) -> SparseBlock:
    """A log's block over all of the fit's columns, of which it lists only some."""
    assert isinstance(block, SparseBlock)
    known = block.only(positions[block.indices] >= 0)
    return replace(known, indices=positions[known.indices].astype(np.int32), n_columns=n_columns, fill=0.0)


def with_fitted_columns(fitted: Fitted, X: Any) -> Matrix:
    matrix, known = fitted.result.open_new(X, "rows"), fitted.fit.columns
    has_other_names = known.labels is None and matrix.column_names.dtype.kind not in "iu"
    if (matrix.columns.labels is not None or matrix.is_log) and not has_other_names:
        return matrix
    if matrix.shape[1] != known.size:
        raise InputError(
            f"X has {matrix.shape[1]} features, but {fitted.result.model} is expecting {known.size} features as "
            "input. Give it the fitted columns in their order, or name the columns of both."
        )
    return replace(matrix, columns=known)


def finest_memberships(fitted: Fitted, X: Any, batches: Any = None) -> np.ndarray:
    predictor = fitted.point_predictor("rows")
    return place(fitted, "rows", with_fitted_columns(fitted, X), None, predictor, batches=batches)[1][:, 0]


def mean_log_probability(fitted: Fitted, X: Any) -> float:
    predictor, matrix = fitted.point_predictor("rows"), with_fitted_columns(fitted, X)
    predictor, total, count = with_batches(fitted, "rows", matrix, predictor, None), 0.0, 0
    for block, columns in blocks_to_place(fitted, "columns", matrix.with_zeros_bounded(), predictor):
        entries = observed_entries(block)
        total += placing.completion_log_likelihood(predictor, entries, columns)
        count += len(entries.values)
    if not count:
        raise InputError("The matrix has no observed cell to score.")
    return total / count
