"""All data that is given to a finished fit is opened here, and judged by what the fit knows of its own values."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.validation import present
from dcc.engine import statistics
from dcc.matrix.digest import Digest
from dcc.matrix.histogram import Histogram
from dcc.matrix.matrix import Matrix as PlainMatrix
from dcc.matrix.names import OTHER
from dcc.matrix.stages import sampled_histogram
from dcc.matrix.steps import NormalizeTotal, Select, StepError, Tfidf
from dcc.prepare.matrix import Matrix
from dcc.prepare.replaying import prepared_like, replayed
from dcc.results.fit import Fit
from dcc.results.submatrices import fitted_matrix, open_like_columns

AS_IT_IS = "dcc.open(X, prepared=True) (--prepared)"
T = TypeVar("T")
M = TypeVar("M", bound=PlainMatrix)


class OtherValuesError(InputError):
    """A matrix has the fit's shape and names, but not its values."""


def open_like_fit(X: Any, fit: Fit) -> Matrix:
    """With the categories that the fit's table had before any steps, unless `X` has had those too."""
    is_before_steps = fit.preparation and fit.preparation.columns.categories and not getattr(X, "preparation", None)
    return open_like_columns(X, present(fit.preparation).columns if is_before_steps else fit.columns)


def named_like(log: M, fit: Fit) -> M:
    """Any other matrix stays as it is, since its numbers may be positions."""
    if not log.is_log:
        return log
    return replace(log, rows=log.rows.typed_like(fit.rows), columns=log.columns.typed_like(fit.columns))


def open_new(fit: Fit, X: Any, new_axis: str | None = None, *, needs_fitted_scale: bool = True) -> Matrix:
    """`X` after the fit's steps. Its items along `new_axis` are new to the fit."""
    given, fitted = named_like(open_like_fit(X, fit), fit), fit.digest.histogram if fit.digest else None
    if fit.preparation is None:
        matrix = given
    elif given.is_prepared or (given.is_prepared is None and not given.steps and _has_fitted_values(fit, given, None)):
        known = {axis: getattr(fit, axis) for axis in OTHER if axis != new_axis}
        unnamed = [axis for axis in known if given.names(axis).labels is None]
        matrix = replace(given, **{axis: known[axis] for axis in unnamed if given.names(axis).size == known[axis].size})
    else:
        matrix = prepared_like(given, fit.preparation, new_axis, fitted)
    if needs_fitted_scale and fitted and given.is_prepared is None:
        _check_scale(
            sampled_histogram(_known_part(fit, matrix, new_axis).source),
            fitted,
            has_had_steps=len(matrix.steps) > len(given.steps),
        )
    return replace(matrix, is_prepared=True)


def _known_part(fit: Fit, matrix: Matrix, new_axis: str | None) -> Matrix:
    """Items that the fit never saw are left out later, so their scale does not matter."""
    axis = OTHER[new_axis or "rows"]
    is_known = matrix.names(axis).index.isin(getattr(fit, axis).index)
    return matrix.changed_by(Select(axis, np.flatnonzero(is_known), "known")) if is_known.any() else matrix


def _check_scale(found: Histogram, fitted: Histogram, has_had_steps: bool) -> None:
    if fitted.is_on_another_scale(found):
        raise InputError(
            f"X is on another scale than the fit's matrix: {'after the steps of the fit, ' * has_had_steps}it holds "
            f"{found}, where the fit saw {fitted}. Give values of the same kind. To use X as it is, pass {AS_IT_IS}"
            + ("; prepared=False gives it the steps." if has_had_steps else ".")
        )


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


def read_fitted(fit: Fit, X: Any, read: Callable[[Matrix, Matrix], tuple[T, Digest | None]], client: Any = None) -> T:
    """What `read` makes of `X` as it was given, and of the fit's own matrix, which may be `X` after the fit's steps.

    Unless the user vouches for the values, their digest is checked. That takes a pass, if `read` does not return it.
    """
    given = open_like_fit(X, fit)
    candidates = [given] if given.is_prepared else [replayed(given, fit.preparation), given]
    likeliest = fitted_matrix(candidates[0], fit.rows, fit.columns)
    if given.is_prepared is not None or fit.digest is None:
        return read(given, replace(likeliest, is_prepared=True))[0]
    for matrix in (own for own in dict.fromkeys(candidates) if own.shape == likeliest.shape):
        with suppress(StepError):
            found, digest = read(given, replace(fitted_matrix(matrix, fit.rows, fit.columns), is_prepared=True))
            if _is_fitted(fit.digest, digest or statistics.digest(matrix, client)):
                return found
    raise OtherValuesError(
        "X has other values than the matrix that was fitted. Give that one, from before its steps or after. "
        f"To use X as it is, pass {AS_IT_IS}" + ("; prepared=False gives it the steps." if fit.preparation else ".")
    )


def _has_fitted_values(fit: Fit, matrix: Matrix, client: Any) -> bool:
    if fit.digest is None or matrix.shape != (fit.rows.size, fit.columns.size):
        return False
    try:
        return _is_fitted(fit.digest, statistics.digest(matrix, client))
    except StepError:
        return False


def _is_fitted(fitted: Digest, found: Digest) -> bool:
    return fitted.matches(found) and fitted.n_missing in (None, found.n_missing)
