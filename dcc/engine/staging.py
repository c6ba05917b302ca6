"""Copies of an input that cannot be swept where it is."""

from collections.abc import Callable
from dataclasses import replace

from dcc.io.formats.zarr_stores import read_store
from dcc.io.writing import write_matrix
from dcc.matrix import derived
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names
from dcc.matrix.views import with_matrices
from dcc.storage.location import Location
from dcc.storage.ownership import Output


def is_unreachable(matrix: Matrix) -> bool:
    """Whether only this process can read it."""
    return matrix.location is None


def is_of_dask(matrix: Matrix) -> bool:
    *_, first = derived.layers(matrix.source)
    return hasattr(getattr(first, "array", None), "dask")


def staged_if(needs_copy: Callable[[Matrix], bool], matrix: Matrix, folder: Location, name: str = "input") -> Matrix:
    """The matrix, or each of its views, read from a copy in `folder` if it needs one."""
    if matrix.views:
        views = enumerate(matrix.views)
        return with_matrices(matrix, [staged_if(needs_copy, view.matrix, folder, f"{name}-{n}") for n, view in views])
    if not needs_copy(matrix):
        return matrix
    location = folder / f"{name}.zarr"
    unnamed = replace(matrix, rows=Names(matrix.shape[0]), columns=Names(matrix.shape[1]), preparation=None, lines=None)
    write_matrix(unnamed, Output.claim(location, inputs=matrix.inputs, overwrite=True))
    copy = read_store(location)
    return replace(matrix, source=copy.source, location=location, opened=copy.opened)
