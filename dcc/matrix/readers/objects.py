"""NumPy, SciPy, pandas and Dask objects."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from dcc.errors import InputError
from dcc.matrix.blocks import float_type
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names, listed
from dcc.matrix.sources import BLOCK_ENTRIES, DenseSource, Relaid, SparseSource, default_block_rows
from dcc.matrix.triplets import Batch, sorted_into_rows, transposed


def read_array(values: Any) -> Matrix:
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise InputError("The rows of the matrix differ in length. Mark missing cells with NaN.") from error
    if array.ndim == 0 and array.dtype.kind == "O":
        raise InputError(f"Cannot read a matrix from {type(values).__name__}. Pass a path, an array or a DataFrame.")
    check_shape(array.shape)
    if array.dtype.kind == "O":
        return read_frame(pd.DataFrame(array))
    return Matrix.unnamed(DenseSource(array))


def read_sparse(matrix: Any) -> Matrix:
    check_shape(matrix.shape)
    if matrix.format == "csr":
        return Matrix.unnamed(SparseSource(matrix.indptr, matrix.indices, matrix.data, matrix.shape))
    if matrix.format == "csc":
        by_columns = SparseSource(matrix.indptr, matrix.indices, matrix.data, matrix.shape[::-1])
        return Matrix.unnamed(transposed(by_columns))
    entries = matrix.tocoo()

    def batches() -> Iterator[Batch]:
        for start in range(0, entries.nnz, BLOCK_ENTRIES):
            part = slice(start, start + BLOCK_ENTRIES)
            yield entries.row[part], entries.col[part], entries.data[part]

    # SciPy's own conversion would add up repeated cells without a word.
    return Matrix.unnamed(sorted_into_rows(batches, matrix.shape, float_type(matrix.dtype)))


def read_frame(frame: pd.DataFrame) -> Matrix:
    check_shape(frame.shape)
    if all(isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes):
        matrix = _read_sparse_frame(frame)
    else:
        frame = _numeric(frame)
        dtype = np.float32 if (frame.dtypes == np.float32).all() else np.float64
        matrix = read_array(frame.to_numpy(dtype, na_value=np.nan))
    return replace(matrix, rows=Names.of(frame.index), columns=Names.of(frame.columns))


def read_dask_array(array: Any) -> Matrix:
    if np.isnan(array.shape).any():
        array = array.compute_chunk_sizes()
    check_shape(array.shape)
    if scipy.sparse.issparse(array._meta):
        raise InputError("Dask arrays of sparse chunks are not supported. Store the matrix as sparse Zarr.")
    is_tall = array.chunksize[0] > 4 * default_block_rows(array.shape[1])
    return Matrix.unnamed(DenseSource(Relaid(array, array.chunksize) if is_tall else array))


def read_dask_frame(frame: Any) -> Matrix:
    _numeric(frame._meta_nonempty)
    matrix = read_dask_array(frame.astype(np.float64).to_dask_array(lengths=True))
    return replace(matrix, rows=Names.of(frame.index.compute()), columns=Names.of(frame.columns))


def _read_sparse_frame(frame: pd.DataFrame) -> Matrix:
    fills = np.unique([float(dtype.fill_value) for dtype in frame.dtypes])
    if len(fills) > 1 or not (fills[0] == 0 or np.isnan(fills[0])):
        raise InputError("The columns of a sparse DataFrame must all leave out zeros, or all leave out NaN.")
    columns = [column.array for _, column in frame.items()]
    by_columns = SparseSource(
        np.cumsum([0, *(column.npoints for column in columns)]),
        np.concatenate([column.sp_index.indices for column in columns]),
        np.concatenate([column.sp_values for column in columns]),
        frame.shape[::-1],
        float(fills[0]),
    )
    return replace(Matrix.unnamed(transposed(by_columns)), absent_stated=True)


def _numeric(frame: pd.DataFrame) -> pd.DataFrame:
    number_kinds = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
    others = [
        frame.columns[position]
        for position, dtype in enumerate(frame.dtypes)
        if dtype.kind not in "biuf" and pd.api.types.infer_dtype(frame.iloc[:, position]) not in number_kinds
    ]
    if others:
        raise InputError(
            f"These columns are not numeric: {listed(others)}. Drop them, or move names to the index with set_index."
        )
    return frame.astype("Float64") if any(frame.dtypes == "O") else frame
