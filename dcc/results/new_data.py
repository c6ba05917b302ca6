"""Opening data for a finished fit."""

import warnings
from dataclasses import replace
from typing import Any

from dcc.io import opening
from dcc.io.submatrices import open_like_columns
from dcc.matrix.fingerprint import fingerprint
from dcc.matrix.matrix import Matrix
from dcc.matrix.replaying import OTHER, prepared_like, replayed
from dcc.matrix.steps import NormalizeTotal, Tfidf
from dcc.results.fit import Fit


def open_like(fit: Fit, X: Any, new_axis: str | None = None) -> Matrix:
    """`X` after the fit's steps. Its items along `new_axis` are new to the fit."""
    matrix = opening.open(X)
    if fit.preparation is None:
        return matrix
    if not (matrix.is_prepared or _holds_fitted_values(fit, matrix)):
        return replace(prepared_like(matrix, fit.preparation, new_axis), is_prepared=True)
    fitted = {axis: getattr(fit, axis) for axis in OTHER if axis != new_axis}
    unnamed = [axis for axis in fitted if matrix.names(axis).labels is None]
    named = {axis: fitted[axis] for axis in unnamed if matrix.names(axis).size == fitted[axis].size}
    return replace(matrix, **named, is_prepared=True)


def warn_of_row_totals(fit: Fit, held_out: Matrix) -> None:
    """Held-out cells are a part of each row, so their own total is not the one that the fit divided by."""
    ours, theirs = (
        [step for step in steps if isinstance(step, NormalizeTotal | Tfidf)]
        for steps in (fit.preparation.steps if fit.preparation else (), held_out.steps)
    )
    if len(ours) > len(theirs) and not held_out.is_prepared and held_out.n_missing:
        warnings.warn(
            f"This step of the fit sees only the held-out part of each row, which distorts the score: {ours[-1]}. "
            "Prepare the matrix first, and then split it with dcc.holdout.",
            stacklevel=3,
        )


def open_like_fitted(fit: Fit, X: Any) -> Matrix:
    """The fit's own matrix, given from before its steps or after."""
    matrix = open_like_columns(X, fit.columns)
    return replayed(matrix, fit.preparation) if fit.preparation and not _holds_fitted_values(fit, matrix) else matrix


def _holds_fitted_values(fit: Fit, matrix: Matrix) -> bool:
    """As an array or a DataFrame, the fit's own matrix has no record of its steps."""
    is_candidate = not matrix.steps and matrix.shape == (fit.rows.size, fit.columns.size)
    return is_candidate and fingerprint(matrix.blocks()) == fit.provenance.fingerprint
