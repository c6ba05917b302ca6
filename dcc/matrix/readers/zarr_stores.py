"""Zarr stores: ours, plain arrays, and sparse groups in AnnData's encoding."""

from dataclasses import replace
from typing import Any

import numpy as np
import zarr

from dcc.errors import InputError
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names, listed
from dcc.matrix.sources import DenseSource, Relaid, Source, SparseSource, default_block_rows
from dcc.matrix.triplets import transposed
from dcc.storage.location import Location
from dcc.storage.stores import StoredArray, header_of, member, open_node

_TINY_CHUNK_CELLS = 2**12
_MANY_CHUNKS = 2**10


def read_store(location: Location) -> Matrix:
    return _read(open_node(location), location)


def read_node(node: Any) -> Matrix:
    """An array or group that the user opened. One in a folder is opened again by absolute path."""
    if isinstance(node.store, zarr.storage.LocalStore):
        return read_store(Location.of(node.store.root / node.path))
    return _read(node, None)


def _read(node: Any, location: Location | None) -> Matrix:
    origin = str(location or "The Zarr store")
    header = header_of(node)
    if header is not None:
        return replace(_read_ours(node, header, origin), location=location, write_id=header["write_id"])
    if isinstance(node, zarr.Array):
        return _read_array(StoredArray(node, origin), location)
    encoding = node.attrs.get("encoding-type")
    if encoding == "csr_matrix":
        return replace(Matrix.unnamed(_compressed(node, origin)), location=location)
    if encoding == "csc_matrix":
        return Matrix.unnamed(transposed(_compressed(node, origin)))
    inside = sorted(node.keys())
    if len(inside) == 1:
        return _read(node[inside[0]], location and location / inside[0])
    raise InputError(
        f"{origin} is a Zarr group, not a matrix. It holds {listed(inside) or 'nothing'}: "
        "add the name of the array to the path."
    )


def _read_ours(group: Any, header: dict[str, Any], origin: str) -> Matrix:
    if header["kind"] != "matrix":
        raise InputError(f"{origin} holds a {header['kind']}, not a matrix. Open a fit with dcc.load.")
    values = member(group, "X", origin)
    source: Source = DenseSource(values)
    if header["absent"]:
        source = replace(_compressed(values.array, origin), fill=0 if header["absent"] == "zero" else np.nan)
    rows, columns = (
        Names(size, member(group, name, origin) if name in group.attrs["names"] else None)
        for size, name in zip(source.shape, ("row_names", "column_names"), strict=True)
    )
    return Matrix(source, rows, columns, block_rows=header["block_rows"], absent_stated=header["absent_stated"])


def _read_array(array: StoredArray, location: Location | None) -> Matrix:
    check_shape(array.shape)
    height, width = np.minimum(array.array.chunks, array.shape).tolist()
    advice = f"{array.origin} has chunks of {height} x {width}; `dcc convert` would make fits of it faster."
    if height > 4 * default_block_rows(array.shape[1]):
        return replace(Matrix.unnamed(DenseSource(Relaid(array, (height, width)))), notes=(advice,))
    is_slow = height * width < _TINY_CHUNK_CELLS and array.array.nchunks > _MANY_CHUNKS
    return replace(Matrix.unnamed(DenseSource(array)), location=location, notes=(advice,) * is_slow)


def _compressed(group: Any, origin: str) -> SparseSource:
    """The group's arrays as CSR; for CSC that is the transpose."""
    n_rows, n_columns = group.attrs["shape"]
    check_shape((n_rows, n_columns))
    shape = (n_rows, n_columns) if group.attrs["encoding-type"] == "csr_matrix" else (n_columns, n_rows)
    indptr, indices, values = (member(group, name, origin) for name in ("indptr", "indices", "data"))
    if len(indptr) != shape[0] + 1 or len(indices) != len(values):
        raise InputError(f"{origin} is damaged: its arrays do not match its shape, {n_rows} x {n_columns}.")
    return SparseSource(indptr, indices, values, shape)
