"""Damping the outlying values of data with heavy tails."""

import numpy as np

from dcc._numba.jit import kernel
from dcc.models.bayes.likelihoods.family import Cells

# In standard deviations of the matrix: where damping sets in, and how far values beyond that still move.
_DAMPED_FROM, _DAMPED_SCALE = 2.0, 0.25


def damped(values: np.ndarray, centre: float = 0.0, scale: float = 1.0) -> np.ndarray:
    """Ordinary values as they are. Outlying ones keep their order, but grow only as a logarithm."""
    found = np.array(values, order="C")
    _damp_in_place(found.reshape(-1), centre, scale)
    return found


@kernel
def damp(value: float) -> float:
    excess = abs(value) - _DAMPED_FROM
    return np.sign(value) * (_DAMPED_FROM + _DAMPED_SCALE * np.log1p(excess / _DAMPED_SCALE)) if excess > 0 else value


@kernel
def _damp_in_place(values: np.ndarray, centre: float, scale: float) -> None:
    for place in range(len(values)):
        if abs(values[place] - centre) > _DAMPED_FROM * scale:
            values[place] = centre + scale * damp((values[place] - centre) / scale)


@kernel
def add_damped(
    cells: Cells, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, sums: np.ndarray
) -> None:
    """As `Family.add_entries`, for the last two statistics of `HeavyTailed`."""
    indptr, columns, values, _, _, zero = cells
    blank = damp(zero) if zero == zero else 0.0
    for place in range(len(rows)):
        row, target = rows[place], sums[row_groups[place]]
        for entry in range(indptr[row], indptr[row + 1]):
            value = np.float64(values[entry])
            group, kept = column_groups[columns[entry]], damp(value) if value == value else 0.0
            target[group, 3] += kept - blank
            target[group, 4] += kept * kept - blank * blank
