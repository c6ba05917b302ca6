"""MatrixMarket files, and the folders in which 10x Genomics puts one beside its genes and barcodes."""

import re
from collections.abc import Iterator

import numpy as np

from dcc._utils.errors import InputError
from dcc.io.formats.tenx import with_10x_names
from dcc.io.options import ReadOptions
from dcc.io.tables.cells import WHITESPACE
from dcc.io.tables.column_kinds import ColumnKinds
from dcc.io.text.layout import Layout
from dcc.io.text.lines import read_chunks, read_lines
from dcc.io.text.parsing import parse_rows
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.sources import DenseSource, RepeatedCellError
from dcc.matrix.triplets import Batch, in_batches, sorted_into_rows
from dcc.storage import spill
from dcc.storage.location import Location

_BANNER = re.compile(
    r"%%matrixmarket\s+matrix\s+(coordinate|array)\s+(real|double|(?:unsigned-)?integer|pattern)\s+"
    r"(general|(?:skew-)?symmetric)\s*"
)
_MIRROR_SIGNS = {"general": 0, "symmetric": 1, "skew-symmetric": -1}
# Rows and columns cost memory even when they are empty.
_FREE_LENGTH, _MOST_LENGTH_PER_ENTRY = 10**7, 100


def matrix_files(folder: Location) -> list[str]:
    return [name for name in folder.children() if (folder / name).suffix == "mtx" and not name.startswith(".")]


def read_matrix_market(location: Location, options: ReadOptions) -> Matrix:
    options.allow("MatrixMarket", "feature_type")
    lines = read_lines(location, None)
    if not (banner := _BANNER.fullmatch(next(lines, (1, ""))[1].lower())):
        raise InputError("line 1 is not the MatrixMarket banner of a real, integer or pattern matrix.")
    is_sparse, sign = banner[1] == "coordinate", _MIRROR_SIGNS[banner[3]]
    number, text = next((line for line in lines if not line.text.startswith("%")), (2, ""))
    if len(sizes := text.split()) != 2 + is_sparse or not all(map(str.isdecimal, sizes)):
        wanted = "rows and columns, and of entries" if is_sparse else "rows and columns"
        raise InputError(f"line {number} should give the numbers of {wanted}.")
    shape = int(sizes[0]), int(sizes[1])
    check_shape(shape)
    if sign and shape[0] != shape[1]:
        raise InputError(f"a symmetric matrix must be square, but line {number} gives {shape[0]} x {shape[1]}.")
    if is_sparse:
        n_entries = int(sizes[2])
    elif sign:
        n_entries = shape[0] * (shape[0] + sign) // 2
    else:
        n_entries = shape[0] * shape[1]
    location.check_could_hold(n_entries)
    if max(shape) > max(_FREE_LENGTH, _MOST_LENGTH_PER_ENTRY * n_entries):
        raise InputError(f"line {number} claims {shape[0]:,} x {shape[1]:,} for {n_entries:,} entries. Correct it.")
    headings = ["row", "column"] if is_sparse else []
    if banner[2] != "pattern":
        headings.append("value")
    layout = Layout(WHITESPACE, None, number + 1, headings, ColumnKinds(list(range(len(headings)))))
    chunks = (rows.values for rows in parse_rows(read_chunks(location, None), layout))
    dtype = np.dtype(np.float32 if banner[2] == "pattern" else np.float64)
    counted = _counted(chunks, n_entries)
    matrix = _sparse(counted, shape, sign, dtype) if is_sparse else _dense(counted, shape, sign)
    return with_10x_names(matrix, location, options)


def _counted(chunks: Iterator[np.ndarray], n_entries: int) -> Iterator[np.ndarray]:
    found = 0
    for chunk in chunks:
        found += len(chunk)
        yield chunk
    if found != n_entries:
        raise InputError(f"the header gives {n_entries:,} entries, but {found:,} follow. Is the file truncated?")


def _sparse(chunks: Iterator[np.ndarray], shape: tuple[int, int], sign: int, dtype: np.dtype) -> Matrix:
    growing = spill.Growing(np.int32), spill.Growing(np.int32), spill.Growing(dtype)
    for chunk in chunks:
        places = chunk[:, :2]
        if not (is_inside := (places >= 1) & (places <= shape) & (places == np.floor(places))).all():
            row, column = places[np.argmin(is_inside.all(axis=1))]
            raise InputError(f"row {row:g}, column {column:g} is outside the matrix, which counts from 1 to {shape}.")
        rows, columns = (places - 1).T
        values = chunk[:, 2] if chunk.shape[1] == 3 else np.ones(len(chunk))
        parts: list[Batch] = [(rows, columns, values)]
        if sign:
            parts.append((columns[rows != columns], rows[rows != columns], sign * values[rows != columns]))
        for part in parts:
            for array, new in zip(growing, part, strict=True):
                array.extend(new)
    try:
        return Matrix.unnamed(sorted_into_rows(in_batches(*(array.finish() for array in growing)), shape, dtype))
    except RepeatedCellError as error:
        raise RepeatedCellError(error.args[0] + 1, error.args[1] + 1) from None


def _dense(chunks: Iterator[np.ndarray], shape: tuple[int, int], sign: int) -> Matrix:
    """Values run down the columns. A symmetric matrix lists only its lower triangle."""
    growing = spill.Growing(np.float64)
    for chunk in chunks:
        growing.extend(chunk)
    values = growing.finish()
    if not sign:
        return Matrix.unnamed(DenseSource(values.reshape(shape, order="F")))
    array = spill.empty(shape, np.float64)
    for column in range(shape[1]):
        first = column + (sign < 0)
        below, values = np.split(values, [shape[0] - first])
        array[column, column] = 0
        array[first:, column], array[column, first:] = below, sign * below
    return Matrix.unnamed(DenseSource(array))
