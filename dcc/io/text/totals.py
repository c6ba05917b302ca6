"""The row or column of totals with which a spreadsheet often ends."""

from dataclasses import replace

import numpy as np

from dcc._utils.errors import InputError
from dcc.io.tables.column_kinds import is_total
from dcc.matrix.blocks import tiles
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names
from dcc.matrix.sources import DenseSource

# Totals are often rounded, or were taken before their terms were.
_TOLERANCE = 0.005


def without_totals(matrix: Matrix) -> Matrix:
    """A last row or column called "Total" is left out if it adds up, and asked about if it does not."""
    assert isinstance(matrix.source, DenseSource)
    values, axes, notes = matrix.source.array, [matrix.rows, matrix.columns], matrix.notes
    for axis, noun in enumerate(("row", "column")):
        names = axes[axis]
        if names.labels is None or names.size < 3 or not is_total(last := names.labels[names.size - 1 :][0]):
            continue
        terms, totals = np.split(np.moveaxis(values, axis, 0), [-1])
        if not _adds_up(terms, totals[0]):
            raise InputError(
                f"the last {noun}, {last!r}, looks like a summary, but is not the sum of the others. "
                "Remove it, or rename it if it is data."
            )
        values, axes[axis] = np.moveaxis(terms, 0, axis), _without_last(names)
        notes += (f"The last {noun}, {last!r}, is the sum of the others and was left out.",)
    return Matrix(DenseSource(values), axes[0], axes[1], notes=notes)


def _adds_up(terms: np.ndarray, totals: np.ndarray) -> bool:
    sums, sizes = np.zeros((2, len(totals)))
    for rows in tiles(*terms.shape):
        sums += np.nansum(terms[rows], axis=0)
        sizes += np.nansum(np.abs(terms[rows]), axis=0)
    return not (np.abs(totals - sums) > _TOLERANCE * sizes).any()


def _without_last(names: Names) -> Names:
    return Names(
        names.size - 1,
        names.labels[:-1],
        tuple(replace(annotation, values=annotation.values[:-1]) for annotation in names.annotations),
    )
