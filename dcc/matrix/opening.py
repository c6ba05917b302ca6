"""`dcc.open` and `dcc.convert`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from dcc.errors import InputError
from dcc.matrix.matrix import Matrix
from dcc.matrix.readers import long_tables, objects, zarr_stores
from dcc.matrix.readers.options import ReadOptions
from dcc.matrix.readers.text import read_text
from dcc.matrix.sources import DenseSource, Relaid, SparseSource
from dcc.matrix.triplets import transposed
from dcc.matrix.writing import write_matrix
from dcc.options import check_choice, check_integer
from dcc.storage.location import Location, PathLike
from dcc.storage.stores import check_output
from dcc.terminal import wants_progress


def open(
    X: Any,
    *,
    absent: str | None = None,
    transpose: bool = False,
    block_rows: int | None = None,
    storage_options: dict[str, Any] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    row_names: bool | None = None,
    triplets: bool | Sequence[str] | None = None,
) -> Matrix:
    """Open a matrix without loading it into memory.

    Parameters
    ----------
    X : path, URL, or a NumPy, SciPy, pandas, Zarr or Dask object
        NaN marks a missing cell.
    absent : {"zero", "missing"}, optional
        What a cell absent from sparse input means. By default zero, but missing for triplets.
    transpose : bool, default False
        Swap rows and columns.
    block_rows : int, optional
        Rows per unit of work. By default a block has about 4 million cells, or 2 million sparse entries.
    storage_options : dict, optional
        Passed to fsspec for a URL.
    separator, decimal, encoding : str, optional
        For text files. The first two are detected; the encoding is UTF-8 unless given.
    header, row_names : bool, optional
        Whether a text file's first row and first column hold names. Needed only when dcc asks.
    triplets : bool or three column names, optional
        Whether a table lists (row, column, value) entries, or which of its columns do. Usually detected.

    Examples
    --------
    >>> import dcc
    >>> dcc.open([[1, 2, 3], [4, 5, 6]]).shape
    (2, 3)
    """
    check_choice("absent", absent, (None, "zero", "missing"))
    check_choice("decimal", decimal, (None, ".", ","))
    check_integer("block_rows", block_rows, 1)
    options = ReadOptions(separator, decimal, encoding, header, row_names, triplets)
    matrix = _read(X, storage_options, options)
    if isinstance(X, str | os.PathLike):
        origin = {"X": repr(Location.of(X)), "absent": absent, "transpose": bool(transpose), **vars(options)}
        matrix = replace(matrix, origin=origin)
    elif absent or transpose:
        matrix = replace(matrix, origin=None)
    if absent is not None:
        matrix = _with_absent(matrix, absent)
    if transpose:
        matrix = _transposed(matrix)
    return matrix if block_rows is None else replace(matrix, block_rows=int(block_rows))


def convert(
    X: Any, output: PathLike, *, overwrite: bool = False, progress: bool | None = None, **options: Any
) -> Matrix:
    """Write any input of `dcc.open` as chunked Zarr, streaming, and return the stored matrix.

    `options` are those of `dcc.open`. An existing store is replaced only with `overwrite=True`, and only
    once the new one is whole.
    """
    location = Location.of(output, options.get("storage_options"))
    check_output(location, overwrite)
    matrix = open(X, **options)
    write_matrix(matrix, location, overwrite, wants_progress(progress))
    notes = tuple(note for note in matrix.notes if "dcc convert" not in note)
    return replace(zarr_stores.read_store(location), notes=notes, origin={"X": repr(location)})


def _read(X: Any, storage_options: dict[str, Any] | None, options: ReadOptions) -> Matrix:
    if isinstance(X, str | os.PathLike):
        location = Location.of(X, storage_options)
        if not location.exists():
            raise InputError(f"{location} does not exist. Check the path.")
        if location.fs.isfile(location.url):
            return read_text(location, options)
        X = location
    X = long_tables.flattened(X)
    is_frame = isinstance(X, pd.DataFrame)
    for option in options.given():
        if not (is_frame and option == "triplets"):
            raise InputError(f"{option}= does not apply to this kind of input; it describes a table.")
    if is_frame and (roles := long_tables.frame_roles(X, options.triplets)):
        return long_tables.read_long_frame(X, roles)
    return _read_object(X)


def _read_object(X: Any) -> Matrix:
    package = type(X).__module__.partition(".")[0]
    if isinstance(X, Matrix):
        return X
    if isinstance(X, Location):
        return zarr_stores.read_store(X)
    if package == "zarr":
        return zarr_stores.read_node(X)
    if package == "dask":
        return objects.read_dask_frame(X) if hasattr(X, "columns") else objects.read_dask_array(X)
    if isinstance(X, pd.DataFrame):
        return objects.read_frame(X)
    return objects.read_sparse(X) if scipy.sparse.issparse(X) else objects.read_array(X)


def _with_absent(matrix: Matrix, absent: str) -> Matrix:
    if not isinstance(matrix.source, SparseSource):
        raise InputError("absent= applies to sparse input only. In a dense matrix, mark missing cells with NaN.")
    source = replace(matrix.source, fill=0.0 if absent == "zero" else np.nan)
    return replace(matrix, source=source, absent_stated=True)


def _transposed(matrix: Matrix) -> Matrix:
    source = matrix.source
    if isinstance(source, SparseSource):
        source = transposed(source)
    elif isinstance(source.array, np.ndarray):
        source = DenseSource(source.array.T)
    else:
        source = DenseSource(Relaid(source.array, (int(matrix.bounds[1]), matrix.shape[1]), transpose=True))
    return replace(matrix, source=source, rows=matrix.columns, columns=matrix.rows, location=None, block_rows=None)
