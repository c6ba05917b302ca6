"""Going back to the matrix that a fit was made from."""

from typing import Any

import numpy as np

from dcc._utils.errors import ExtraDimensionError, InputError, LogOrMatrixError
from dcc.matrix import matrix as lazy
from dcc.matrix.folding import Folding
from dcc.matrix.names import Names
from dcc.prepare import opening
from dcc.prepare.matrix import Matrix


def open_like_columns(X: Any, columns: Names) -> Matrix:
    """A table with these `columns` is a matrix, and a cube is flattened as the one that had them was."""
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
