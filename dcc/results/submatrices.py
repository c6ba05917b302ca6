"""Going back to the matrix that a fit was made from."""

import os
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import ExtraDimensionError, InputError, LogOrMatrixError
from dcc._utils.validation import present
from dcc.io.options import FittedHeadings
from dcc.matrix import matrix as lazy
from dcc.matrix.folding import Folding
from dcc.matrix.names import Categories, Names, folded, listed, spelled_as
from dcc.matrix.steps import Select, Standardize
from dcc.prepare import opening
from dcc.prepare.matrix import Matrix
from dcc.storage.location import Location


def open_like_columns(X: Any, columns: Names) -> Matrix:
    """A table with these `columns` is a matrix, and a cube is flattened as the one that had them was."""
    if columns.categories is not None:
        return _with_categories_of(X, columns)
    if columns.are_nodes and not isinstance(X, lazy.Matrix):
        # New nodes by the fitted ones are no network.
        with suppress(InputError):
            return opening.open(X, network=True)
    try:
        return opening.open(X)
    except LogOrMatrixError:
        if columns.index.isin((matrix := opening.open(X, triplets=False)).column_names).all():
            return matrix
        raise
    except ExtraDimensionError:
        if not (options := columns.stacked_index and columns.stacked_index.opened_with):
            raise
    is_one_variable = hasattr(X, "dims") and not hasattr(X, "data_vars")
    given: dict[str, Any] = {**options, "variable": None} if is_one_variable else dict(options)
    return opening.open(X, **given)


def _with_categories_of(X: Any, columns: Names) -> Matrix:
    """A table with the fit's columns, as far as it has their headings. A category that it lacks is 0 throughout."""
    fitted = present(columns.categories)
    is_table = isinstance(X, pd.DataFrame) or (isinstance(X, str | os.PathLike) and not Location.of(X).is_zarr())
    matrix = opening.open(X, categorical=FittedHeadings.of(fitted) if is_table else None)
    if matrix.steps or matrix.columns.labels is None or matrix.column_names.equals(columns.index):
        return matrix
    own = matrix.columns.categories or Categories(
        matrix.column_names.astype(str).to_numpy(), np.full(matrix.shape[1], "")
    )
    own = replace(own, headings=spelled_as(own.headings, fitted.headings))
    _check_headings(own, fitted, [annotation.heading for annotation in matrix.rows.annotations])
    ours, theirs = (pd.MultiIndex.from_arrays([side.headings, folded(side.categories)]) for side in (fitted, own))
    if len(unknown := matrix.column_names[~theirs.isin(ours) & np.isin(own.headings, fitted.headings)]):
        warnings.warn(f"The fit's table did not have {listed(unknown)}, which is left out.", stacklevel=5)
    kept = np.flatnonzero(np.isin(fitted.headings, own.headings))
    exact, firsts = theirs.get_indexer(ours[kept]), np.unique(own.headings, return_index=True)
    # Any other category of the heading has its gaps, and an infinite deviation makes the rest zeros.
    sources = np.where(exact >= 0, exact, firsts[1][np.searchsorted(firsts[0], fitted.headings[kept])])
    zeroing = Standardize("columns", np.zeros(len(kept)), np.where(exact >= 0, 1, np.inf))
    chosen = matrix.changed_by(Select("columns", sources, "those of the fit")).changed_by(zeroing)
    return replace(chosen, columns=columns.take(kept))


def _check_headings(own: Categories, fitted: Categories, set_aside: list[str]) -> None:
    lacking = [heading for heading in dict.fromkeys(fitted.headings) if heading not in own.headings]
    if len(lacking) == len(set(fitted.headings)):
        raise InputError(f"X has none of the fit's columns: {listed(lacking)}.")
    if unopened := sorted({*own.headings[own.is_number], *set_aside} & set(fitted.headings[~fitted.is_number])):
        raise InputError(
            f"The fit has categories in {listed(unopened)}. Pass the table itself, or open it with categorical=."
        )
    if lacking and (others := [heading for heading in (*own.headings, *set_aside) if heading not in fitted.headings]):
        warnings.warn(
            f"X lacks the fit's {listed(lacking)}, and has {listed(others)}, which is left out.", stacklevel=6
        )


def fitted_matrix(X: Any, rows: Names, columns: Names) -> Matrix:
    matrix = open_like_columns(X, columns)
    if matrix.shape != (rows.size, columns.size):
        raise InputError(f"The fit is of a {rows.size} x {columns.size} matrix, but this one is {matrix.shape}.")
    folded, other = Folding.of(columns), Folding.of(matrix.columns)
    for ours, theirs in ((rows, matrix.rows), (folded.columns, other.columns), (folded.layers, other.layers)):
        if ours.labels is not None and theirs.labels is not None and not ours.index.equals(theirs.index):
            raise InputError("This matrix's names, or their order, differ from those of the fit.")
    return matrix


def take(matrix: lazy.Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The cells at ascending `rows` and at `columns`, reading only the blocks that hold some."""
    for opened in matrix.opened:
        opened.check()
    cells = np.empty((len(rows), len(columns)), matrix.source.dtype)
    owners = np.searchsorted(matrix.bounds, rows, side="right") - 1
    for owner in np.unique(owners):
        block = matrix.source.read(int(matrix.bounds[owner]), int(matrix.bounds[owner + 1]))
        for place in np.flatnonzero(owners == owner):
            row = rows[place] - block.start
            cells[place] = block.dense_rows(slice(row, row + 1))[0, columns]
    return cells
