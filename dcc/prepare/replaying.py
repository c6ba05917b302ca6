"""Putting other data through the steps that a fit's matrix went through."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine import statistics
from dcc.matrix.blocks import SparseBlock
from dcc.matrix.histogram import Histogram
from dcc.matrix.names import OTHER, Names, counted, listed, positions_of
from dcc.matrix.sources import SparseSource
from dcc.matrix.stages import changes_values, evidence_of_later_stage
from dcc.matrix.steps import (
    NormalizeColumnTotals,
    NormalizeTotal,
    Preparation,
    Select,
    SetAbsent,
    Standardize,
    Step,
    StepError,
    Tfidf,
    Transpose,
    ValueStep,
)
from dcc.prepare.matrix import Matrix

_IF_PREPARED = "If X has been prepared as the fit's matrix was, say so with dcc.open(X, prepared=True) (--prepared)."


def replayed(matrix: Matrix, preparation: Preparation | None) -> Matrix:
    """The fit's own matrix, from any earlier stage of it. Any other is returned as it is."""
    if preparation is None:
        return matrix
    start = matrix.preparation or matrix
    is_same = (start.rows.size, start.columns.size) == (preparation.rows.size, preparation.columns.size)
    n_done = len(matrix.steps)
    if is_same and list(map(str, matrix.steps)) == list(map(str, preparation.steps[:n_done])):
        if not n_done:
            # After a selection, positions would stand in for the names that it lacks.
            unnamed = [axis for axis in OTHER if matrix.names(axis).labels is None]
            matrix = replace(matrix, **{axis: getattr(preparation, axis) for axis in unnamed})
        for step in preparation.steps[n_done:]:
            matrix = matrix.then(step)
    return matrix


def prepared_like(matrix: Matrix, preparation: Preparation, new_axis: str | None, fitted: Histogram | None) -> Matrix:
    """`matrix` after the steps that it lacks. Its items along the fit's `new_axis` are new, and are all kept."""
    n_done = _count_done(matrix, preparation)
    # Of the values before each step that is to come, and after the last. Empty once it is settled that they are due.
    stages = [*preparation.histograms[n_done:], fitted] if preparation.histograms and matrix.is_prepared is None else []
    if new_axis and is_transposed(preparation.steps):
        new_axis = OTHER[new_axis]
    if _lies_across(matrix, preparation, new_axis):
        matrix = matrix.T
    if (
        new_axis
        and matrix.is_log
        and matrix.absent == "zero"
        and any(isinstance(step, Standardize) for step in preparation.steps)
    ):
        matrix = _with_all_zeros(matrix, OTHER[new_axis], getattr(preparation, OTHER[new_axis]))
    # Where each of the matrix's items is among those that the fit's matrix had at the same step, or -1.
    places, sizes = {}, {"rows": preparation.rows.size, "columns": preparation.columns.size}
    for axis in OTHER:
        if axis == new_axis:
            places[axis] = np.full(matrix.names(axis).size, -1)
        else:
            matrix, places[axis] = _matched(matrix, axis, getattr(preparation, axis), keeps_unknown=new_axis is None)
    for step in preparation.steps:
        if isinstance(step, Transpose):
            matrix, new_axis = matrix.T, new_axis and OTHER[new_axis]
            places = {OTHER[axis]: own for axis, own in places.items()}
            sizes = {OTHER[axis]: size for axis, size in sizes.items()}
        elif isinstance(step, Select):
            matrix, places[step.axis] = _selected(matrix, step, places[step.axis], sizes[step.axis])
            sizes[step.axis] = len(step.positions)
        elif n_done:
            n_done -= 1
        else:
            if isinstance(step, NormalizeTotal | Tfidf) or (
                isinstance(step, Standardize) and step.axis == new_axis == "rows"
            ):
                _check_whole_rows(matrix, step, new_axis, sizes["columns"])
            if isinstance(step, NormalizeColumnTotals) and new_axis == "columns":
                _warn_of_absent_items(matrix, step, "rows", sizes["rows"])
            step = _adapted(step, matrix, places)
            if stages and _is_due(step, matrix, stages, matrix.names(new_axis or "rows").size):
                stages = []
            matrix, stages = matrix.then(step), stages[1:]
    return matrix


def _is_due(step: ValueStep, matrix: Matrix, stages: list[Histogram | None], n_items: int) -> bool:
    """False if the step makes no difference. An item's values go together, so chance shrinks only with the items."""
    is_past = evidence_of_later_stage(step, matrix.source, stages) > n_items**-0.5
    if not is_past:
        return changes_values(step, matrix.source)
    with suppress(StepError):
        if not changes_values(step, matrix.source):
            return False
    raise InputError(
        f"X looks as if it has had this step of the fit already: {step}. {_IF_PREPARED} "
        "If it is raw, say prepared=False (--not-prepared)."
    )


def _count_done(matrix: Matrix, preparation: Preparation) -> int:
    """How many of the steps that change values the matrix has been through."""
    ours, theirs = preparation.value_steps, matrix.preparation.value_steps if matrix.preparation else []
    if list(map(type, theirs)) != list(map(type, ours[: len(theirs)])):
        raise InputError(
            f"X went through other steps ({'; '.join(map(str, theirs))}) than the fit's matrix "
            f"({'; '.join(map(str, ours)) or 'none that change values'}). Pass X without them. {_IF_PREPARED}"
        )
    if not all(map(_has_same_statistics, ours, theirs)):
        warnings.warn("X was prepared with its own statistics. Pass it without steps to use the fit's.", stacklevel=5)
    return len(theirs)


def _has_same_statistics(ours: ValueStep, theirs: ValueStep) -> bool:
    if isinstance(ours, Standardize) and isinstance(theirs, Standardize) and ours.axis == theirs.axis == "rows":
        return True
    if isinstance(ours, NormalizeColumnTotals) and isinstance(theirs, NormalizeColumnTotals):
        return ours.total == theirs.total
    return isinstance(ours, SetAbsent) or all(map(np.array_equal, vars(ours).values(), vars(theirs).values()))


def is_transposed(steps: tuple[Step, ...]) -> bool:
    return sum(isinstance(step, Transpose) for step in steps) % 2 == 1


def _lies_across(matrix: Matrix, preparation: Preparation, new_axis: str | None) -> bool:
    """Where the steps transpose, the matrix may lie as the fit's did before them, or after."""
    axis = OTHER[new_axis or "rows"]
    known = getattr(preparation, axis)
    if not is_transposed(preparation.steps):
        return False
    if known.labels is not None and matrix.names(OTHER[axis]).labels is not None:
        along, across = (matrix.names(side).index.isin(known.index).sum() for side in (axis, OTHER[axis]))
        if along != across:
            return across > along
    return is_transposed(matrix.steps) or matrix.names(axis).size != known.size == matrix.names(OTHER[axis]).size


def _with_all_zeros(log: Matrix, axis: str, known: Names) -> Matrix:
    """With the `known` items that the log never mentions. Standardising makes something of their zeros."""
    if axis == "rows":
        return _with_all_zeros(log.T, "columns", known).T
    names = Names.of(log.column_names.append(known.index.difference(log.column_names, sort=False)))
    entries = cast(SparseBlock, log.source.read(0, log.shape[0]))
    source = SparseSource(entries.indptr, entries.indices, entries.values, (log.shape[0], names.size))
    return replace(log, source=source, columns=names, location=None, counted_missing=None)


def _matched(matrix: Matrix, axis: str, known: Names, keeps_unknown: bool) -> tuple[Matrix, np.ndarray]:
    """By name, or by position if either side has none."""
    names = matrix.names(axis)
    is_cut = any(isinstance(step, Select) for step in matrix.steps)
    has_other_names = known.labels is None and names.index.dtype.kind not in "iu"
    if (names.labels is None or has_other_names) and names.size == known.size:
        return (matrix if keeps_unknown else replace(matrix, **{axis: known})), np.arange(known.size)  # type: ignore[arg-type]
    if names.labels is None and not (is_cut or keeps_unknown or matrix.is_log):
        raise InputError(
            f"X has {counted(names.size, axis[:-1])} without names, and the fit's matrix had {known.size:,} "
            f"before its steps. Give X all of those, or their names. {_IF_PREPARED}"
        )
    places = positions_of(known.index, names.index, axis[:-1])
    if keeps_unknown or (places >= 0).all():
        return matrix, places
    if (places < 0).all():
        raise InputError(
            f"None of X's {axis} ({listed(names.index, 3)}) is among those of the fit's matrix "
            f"({listed(known.index, 3)})."
        )
    warnings.warn(f"Unknown {axis} are left out: {listed(names.index[places < 0])}.", stacklevel=5)
    return matrix.then(Select(axis, np.flatnonzero(places >= 0), "those of the fit")), places[places >= 0]


def _selected(matrix: Matrix, step: Select, places: np.ndarray, size: int) -> tuple[Matrix, np.ndarray]:
    new_places = np.full(size + 1, -1)
    new_places[step.positions] = np.arange(len(step.positions))
    kept = np.flatnonzero((places < 0) | (new_places[places] >= 0))
    if matrix.names(step.axis).labels is None and (places >= 0).all():
        # Without names, only the order says which item is which.
        kept = kept[np.argsort(new_places[places[kept]])]
    if not len(kept):
        raise InputError(f"X has none of the {step.axis} that the fit's steps kept ({step.reason}).")
    return matrix.then(replace(step, positions=kept)), new_places[places[kept]]


def _check_whole_rows(matrix: Matrix, step: ValueStep, new_axis: str | None, n_columns: int) -> None:
    """These steps scale a row by all of its values."""
    if new_axis == "columns":
        raise InputError(f"This step of the fit cannot be applied to new columns: {step}. {_IF_PREPARED}")
    _warn_of_absent_items(matrix, step, "columns", n_columns)


def _warn_of_absent_items(matrix: Matrix, step: ValueStep, axis: str, n_fitted: int) -> None:
    if (size := matrix.names(axis).size) < n_fitted and not matrix.is_log:
        warnings.warn(
            f"X has {size:,} of the {n_fitted:,} {axis} that this step of the fit saw: {step}. "
            f"{OTHER[axis].title()} are scaled without the others. {_IF_PREPARED}",
            stacklevel=6,
        )


def _adapted(step: ValueStep, matrix: Matrix, places: dict[str, np.ndarray]) -> ValueStep:
    """With the fit's statistics for the items that it knows. Any others are standardised by their own."""
    if isinstance(step, Tfidf):
        return Tfidf(np.append(step.weights, 0)[places["columns"]])
    if isinstance(step, NormalizeColumnTotals):
        is_new = places["columns"] < 0
        own_totals = statistics.totals(matrix, "columns", None) if is_new.any() else 0
        return replace(step, totals=np.where(is_new, own_totals, step.totals[places["columns"]]))
    if not isinstance(step, Standardize):
        return step
    known = places[step.axis]
    means, deviations = step.means[known], step.deviations[known]
    if (is_new := known < 0).any():
        own = matrix.standardize(step.axis).steps[-1]
        assert isinstance(own, Standardize)
        means, deviations = np.where(is_new, own.means, means), np.where(is_new, own.deviations, deviations)
    return Standardize(step.axis, means, deviations)
