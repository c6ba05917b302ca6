"""Matching the rows of several views."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Annotation, Names, comparable, counted, listed, spelled

Named = Sequence[tuple[str, Matrix]]


def matched_rows(views: Named) -> tuple[Names, list[np.ndarray]]:
    """All the rows, with every view's annotations, and the places of each view's among them.

    They are in the order of the view that has most, so that this one is read as it lies.
    """
    indexes = comparable(_row_names(views))
    rows = max(indexes, key=len)
    if all(index.equals(rows) for index in indexes):
        places = [np.arange(len(rows))] * len(views)
    else:
        check_distinct(views)
        rows = rows.append(indexes).unique()
        places = [rows.get_indexer(index) for index in indexes]
    annotations = _merged_annotations([matrix.rows for _, matrix in views], places, len(rows))
    lead = next((matrix.rows for (_, matrix), index in zip(views, indexes, strict=True) if index is rows), None)
    return replace(lead if lead and lead.index.equals(rows) else Names.of(rows), annotations=annotations), places


def check_distinct(views: Named) -> None:
    for name, matrix in views:
        count, some = matrix.rows.repeated()
        if count:
            raise InputError(
                f"The view {name!r} has more than one row named {listed(some, 5, count)}. "
                "Rows are matched by name, so give each its own."
            )


def _row_names(views: Named) -> list[pd.Index]:
    """Rows without names go by position."""
    unnamed = {name: matrix.shape[0] for name, matrix in views if _is_unnamed(matrix)}
    named = [matrix.row_names for name, matrix in views if name not in unnamed]
    sizes = set(unnamed.values())
    if not unnamed:
        return named
    if len(sizes) == 1:
        positions = pd.RangeIndex(*sizes)
        if all(spelled(index).isin(spelled(positions)).all() for index in named):
            # Such as a DataFrame, and a part of it.
            return [matrix.row_names for _, matrix in views]
        if all(len(index) == len(positions) and index.equals(named[0]) for index in named):
            return named[:1] * len(views)
    have = ", ".join(f"{name!r} has {counted(matrix.shape[0], 'row')}" for name, matrix in views)
    raise InputError(
        f"The rows of {listed(list(unnamed))} have no names, so they can only be matched by position. But the views "
        f"differ in the number or the order of their rows: {have}. Give the rows of every view names."
    )


def _is_unnamed(matrix: Matrix) -> bool:
    """AnnData names rows by their positions, as text. In a log, such numbers are names."""
    if matrix.is_log or matrix.rows.labels is None:
        return not matrix.is_log
    return matrix.rows.first(1)[0] == "0" and matrix.row_names.equals(pd.RangeIndex(matrix.shape[0]).astype(str))


def _merged_annotations(views: list[Names], places: list[np.ndarray], n_rows: int) -> tuple[Annotation, ...]:
    """Where views share a heading, a row has the value of the first that gives one."""
    merged: dict[str, pd.Series] = {}
    for names, own in zip(views, places, strict=True):
        for annotation in names.annotations:
            column = pd.Series(annotation.values[:], own)
            column, earlier = column[column != ""], merged.get(annotation.heading)
            merged[annotation.heading] = column if earlier is None else earlier.combine_first(column)
    return tuple(Annotation.of(heading, column.reindex(range(n_rows))) for heading, column in merged.items())
