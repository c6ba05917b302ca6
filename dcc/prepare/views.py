"""Opening several matrices on the same rows as one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from dcc._utils.errors import InputError
from dcc._utils.validation import present
from dcc.io.several import ViewInputs, view_inputs
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, listed
from dcc.matrix.steps import Select
from dcc.matrix.views import Positions, View
from dcc.prepare import opening
from dcc.prepare.matching import check_distinct, matched_rows


@contextmanager
def naming_faults(view: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not view:
            raise
        raise type(error)(f"In the view {view!r}: {error}") from error.__cause__


def open_views(inputs: ViewInputs, open_one: Callable[..., Matrix], options: dict[str, Any]) -> Matrix:
    views = []
    for name, (X, own_options) in inputs.each.items():
        with naming_faults(name):
            views.append((name, open_one(X, **options, **own_options)))
    check_distinct(views)
    rows, places = matched_rows(views)
    notes = [f"In {name!r}: {note}" for name, matrix in views for note in matrix.notes]
    notes += _overlap_notes(views, places, rows.size)
    parts = [_in_order(name, matrix, own, rows) for (name, matrix), own in zip(views, places, strict=True)]
    tables = [matrix.column_annotations.assign(view=name).rename(index=str) for name, matrix in views]
    columns = pd.concat([table.loc[:, ~table.columns.duplicated()] for table in tables])
    whole = Matrix.of_views(parts, inputs.described(rows), Names.of(columns.index, columns))
    return replace(whole, notes=tuple(notes))


def _in_order(name: str, matrix: Matrix, places: np.ndarray, rows: Names) -> tuple[str, Matrix, Positions]:
    """A view whose rows come in another order is read from a temporary copy."""
    if (np.diff(places) < 0).any():
        order = np.argsort(places)
        matrix, places = matrix.then(Select("rows", order, "in the order of the other views")), places[order]
    return name, matrix, None if len(places) == rows.size else places.astype(np.int32)


def _overlap_notes(views: Sequence[tuple[str, Matrix]], places: list[np.ndarray], n_rows: int) -> list[str]:
    """Rows in common are all that ties the views' clusters to each other."""
    has_row = np.zeros((len(views), n_rows), bool)
    for own, positions in zip(has_row, places, strict=True):
        own[positions] = True
    n_groups, groups = connected_components(has_row @ has_row.T)
    if n_groups > 1:
        (name, matrix), (other_name, other) = views[0], views[int(np.argmax(groups != groups[0]))]
        raise InputError(
            f"The views {name!r} and {other_name!r} have no row in common. Rows are matched by name, and theirs are "
            f"{listed(matrix.row_names, 3)} and {listed(other.row_names, 3)}. Give them the same names, "
            "or transpose a view whose columns have those."
        )
    is_shared, fewest = has_row.sum(axis=0) > 1, min(map(len, places))
    if 2 * is_shared.sum() >= fewest:
        return []
    return [f"Only {is_shared.sum():,} of the {n_rows:,} rows are in more than one view. Check that their names agree."]


def inputs_by_view(X: Any, names: Sequence[str]) -> dict[str, Any]:
    """What `X` has of a fit's views."""
    inputs = view_inputs(X)
    if inputs is None or (unknown := [name for name in inputs.each if name not in names]):
        fault = (
            "Give the data by view" if inputs is None else f"There is no view {listed(unknown)}. Give any of the fit's"
        )
        raise InputError(f"{fault}, as in {{{names[0]!r}: X}}. It has {listed(names, 10)}.")
    return {name: opening.open(own, **options) if options else own for name, (own, options) in inputs.each.items()}


def is_mixed(matrix: Matrix) -> bool:
    """Whether it is a table with both numbers and categories."""
    columns = matrix.columns.categories
    return columns is not None and len(set(columns.is_number)) > 1


def views_of(matrix: Matrix) -> tuple[View, ...]:
    """A table's numbers and its categories are two."""
    if not is_mixed(matrix):
        return matrix.views
    is_number, whole = present(matrix.columns.categories).is_number, replace(matrix, view_name=None)
    parts = {"numbers": np.flatnonzero(is_number), "categories": np.flatnonzero(~is_number)}
    return tuple(
        View(name, whole.then(Select("columns", own, f"the {name}")), None, own) for name, own in parts.items()
    )


def as_swept(matrix: Matrix) -> Matrix:
    """With the two parts of any table in its place, and under its name."""
    given = matrix.views or [View(matrix.view_name or "", matrix, None, np.arange(matrix.shape[1]))]
    parts = [(view, part) for view in given for part in views_of(view.matrix) or [None]]
    views = [
        view._replace(matrix=part.matrix, columns=view.columns[part.columns]) if part else view for view, part in parts
    ]
    return replace(Matrix.of_views([view[:3] for view in views], matrix.rows, matrix.columns), views=tuple(views))
