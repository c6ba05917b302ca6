"""Loops over a sparse block's entries. Preparing counts is little else, and SciPy would copy them several times.

Unsigned indices spare numba's test for negative ones.
"""

import numpy as np

from dcc._numba.jit import kernel

Csr = tuple[np.ndarray, np.ndarray, np.ndarray]


@kernel
def add_by_row(indptr: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        total = 0.0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += values[entry]
        sums[row] += total


@kernel
def add_by_column(indices: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for entry in range(len(indices)):
        sums[np.uint32(indices[entry])] += values[entry]


@kernel
def fill_by_column(indices: np.ndarray, numbers: np.ndarray, values: np.ndarray) -> None:
    for entry in range(len(indices)):
        values[entry] = numbers[np.uint32(indices[entry])]


@kernel
def keep_columns(rows: Csr, places: np.ndarray, kept: Csr) -> None:
    """Each column goes to its place, or is left out if that is -1."""
    (indptr, indices, values), (new_indptr, new_indices, new_values), n_kept = rows, kept, np.uint64(0)
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            place = places[np.uint32(indices[entry])]
            new_indices[n_kept], new_values[n_kept] = place, values[entry]
            n_kept += np.uint64(place >= 0)
        new_indptr[row + 1] = n_kept
