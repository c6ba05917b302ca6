"""Rows and columns that summarise a table, and are not part of it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.io.tables.column_kinds import is_total
from dcc.io.tables.signatures import SUMMARY_ROWS
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES, Names, listed
from dcc.matrix.steps import Select, gaps_as_zeros

# Totals are often rounded, or were taken before their terms were.
_TOLERANCE = 0.005
_NAMES_AT_ONCE = 2**18


def without_tool_summaries(matrix: Matrix) -> Matrix:
    for axis in AXES:
        found = _summary_names(matrix.names(axis))
        for tool, signature in SUMMARY_ROWS.items():
            if (own := found[found.isin(signature)]).nunique() > 1 and len(own) < matrix.names(axis).size:
                note = f"{tool}'s summary {axis} were set aside: {listed(own.tolist())}."
                matrix = _without(matrix, axis, own.index.to_numpy(), note)
                break
    return matrix


def _summary_names(names: Names) -> pd.Series:
    """By position. Where a table numbers its lines, the names are its first annotation."""
    found: dict[int, str] = {}
    wanted = set.union(*SUMMARY_ROWS.values())
    for labels in [own for own in (names.labels, *(one.values for one in names.annotations[:1])) if own is not None]:
        for start in range(0, names.size, _NAMES_AT_ONCE):
            some = pd.Series(labels[start : start + _NAMES_AT_ONCE], dtype=object)
            found.update(some[some.isin(wanted)].rename(start.__add__).items())
    return pd.Series(found, dtype=object)


def without_totals(matrix: Matrix) -> Matrix:
    """A last row or column called "Total" is left out if it adds up, and asked about if it does not."""
    for axis in AXES:
        names, noun = matrix.names(axis), axis[:-1]
        if names.labels is None or names.size < 3 or not is_total(last := names.labels[names.size - 1 :][0]):
            continue
        if not _adds_up(matrix, axis):
            raise InputError(
                f"the last {noun}, {last!r}, looks like a summary, but is not the sum of the others. "
                "Remove it, or rename it if it is data."
            )
        note = f"The last {noun}, {last!r}, is the sum of the others and was left out."
        matrix = _without(matrix, axis, np.array([names.size - 1]), note)
    return matrix


def _adds_up(matrix: Matrix, axis: str) -> bool:
    terms, last = (matrix[:-1], matrix[-1]) if axis == "rows" else (matrix[:, :-1], matrix[:, -1])
    along, parts = AXES.index(axis), []
    for values in (gaps_as_zeros(block.values) for block in terms.blocks()):
        parts.append([values.sum(along), np.abs(values).sum(along)])
    sums, sizes = np.sum(parts, axis=0) if axis == "rows" else np.hstack(parts)
    return not (np.abs(last.to_numpy().ravel() - sums) > _TOLERANCE * sizes).any()


def _without(matrix: Matrix, axis: str, positions: np.ndarray, note: str) -> Matrix:
    kept = np.delete(np.arange(matrix.names(axis).size), positions)
    return replace(matrix.changed_by(Select(axis, kept, note)), notes=(*matrix.notes, note))
