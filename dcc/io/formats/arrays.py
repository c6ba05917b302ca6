"""NumPy, SciPy and Dask objects."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from dcc._utils.errors import InputError
from dcc.io.formats.frames import read_frame
from dcc.io.options import ReadOptions
from dcc.matrix.blocks import float_type
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names, listed
from dcc.matrix.sources import DenseSource, Relaid, SparseSource, default_block_rows
from dcc.matrix.triplets import in_batches, sorted_into_rows, transposed


def read_array(values: Any) -> Matrix:
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise InputError("The rows of the matrix differ in length. Mark missing cells with NaN.") from error
    if array.ndim == 0 and array.dtype.kind == "O":
        raise InputError(f"Cannot read a matrix from {type(values).__name__}. Pass a path, an array or a DataFrame.")
    check_shape(array.shape)
    if array.dtype.kind == "O":
        return read_frame(pd.DataFrame(array), ReadOptions(triplets=False))
    return Matrix.unnamed(DenseSource(array))


def read_sparse(matrix: Any) -> Matrix:
    check_shape(matrix.shape)
    if matrix.format == "csr":
        return Matrix.unnamed(SparseSource(matrix.indptr, matrix.indices, matrix.data, matrix.shape))
    if matrix.format == "csc":
        by_columns = SparseSource(matrix.indptr, matrix.indices, matrix.data, matrix.shape[::-1])
        return Matrix.unnamed(transposed(by_columns))
    entries = matrix.tocoo()
    batches = in_batches(entries.row, entries.col, entries.data)
    # SciPy's own conversion would add up repeated cells without a word.
    return Matrix.unnamed(sorted_into_rows(batches, matrix.shape, float_type(matrix.dtype)))


def read_dask_array(array: Any) -> Matrix:
    if np.isnan(array.shape).any():
        array = array.compute_chunk_sizes()
    check_shape(array.shape)
    if scipy.sparse.issparse(array._meta):
        raise InputError("Dask arrays of sparse chunks are not supported. Store the matrix as sparse Zarr.")
    is_tall = array.chunksize[0] > 4 * default_block_rows(array.shape[1])
    return Matrix.unnamed(DenseSource(Relaid(array, array.chunksize) if is_tall else array))


def read_dask_frame(frame: Any) -> Matrix:
    if others := [heading for heading, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]:
        raise InputError(
            f"These columns are not numeric: {listed(others)}. Drop them, or move names to the index with set_index."
        )
    matrix = read_dask_array(frame.astype(np.float64).to_dask_array(lengths=True))
    return replace(matrix, rows=Names.of(frame.index.compute()), columns=Names.of(frame.columns))
