"""Zarr stores: ours, plain arrays, and sparse groups in AnnData's encoding."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import zarr

from dcc._utils.errors import InputError
from dcc._utils.limits import available_threads, memory_limit
from dcc.io.formats.three_way import Unfolded
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names, as_objects, listed
from dcc.matrix.sources import Banded, DenseSource, Relaid, Source, SparseSource, default_block_rows
from dcc.matrix.triplets import transposed
from dcc.storage import records
from dcc.storage.changes import Opened
from dcc.storage.location import Location
from dcc.storage.stores import StoredArray, header_of, member, open_node

_TINY_CHUNK_CELLS = 2**12
_MANY_CHUNKS = 2**10
# Of one chunk in a pass. Beyond that, a copy in other chunks costs less.
_MOST_DECODINGS = 4
_SPARSE_ARRAYS = ("indptr", "indices", "data")


def read_store(location: Location) -> Matrix:
    return replace(read_member(open_node(location), location), inputs=(location,))


def location_of(node: Any) -> Location | None:
    """The absolute path of an array or group that the user opened from a folder."""
    return Location.of(node.store.root / node.path) if isinstance(node.store, zarr.storage.LocalStore) else None


def is_variable(node: Any) -> bool:
    """Whether this is an array that xarray wrote, which names its dimensions."""
    return isinstance(node, zarr.Array) and len(dimensions_of(node)) > 1


def dimensions_of(array: Any) -> list[str]:
    names = array.attrs.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", None) or ()
    return list(filter(None, names))


def read_member(node: Any, location: Location | None, layer_dims: Any = None) -> Matrix:
    origin = str(location or "The Zarr store")
    header = header_of(node)
    if header is not None:
        return replace(_read_ours(node, header, origin), location=location, is_converted=True, opened=_opened(location))
    if isinstance(node, zarr.Array):
        return replace(read_chunked(StoredArray(node, origin), location, layer_dims), opened=_opened(location))
    if node.attrs.get("encoding-type") in ("csr_matrix", "csc_matrix"):
        matrix = _read_group(node, origin, location)
        # CSC has been copied by now.
        return replace(matrix, opened=_opened(matrix.location, *_SPARSE_ARRAYS))
    inside = sorted(node.keys())
    if len(inside) == 1:
        return read_member(node[inside[0]], location and location / inside[0], layer_dims)
    raise InputError(
        f"{origin} is a Zarr group, not a matrix. It holds {listed(inside) or 'nothing'}: "
        "add the name of the array to the path."
    )


def _opened(location: Location | None, *members: str) -> tuple[Opened, ...]:
    if location is None:
        return ()
    return tuple(Opened.at(part) for part in (location, *(location / name for name in members)))


def _read_ours(group: Any, header: dict[str, Any], origin: str) -> Matrix:
    if header["kind"] != "matrix":
        raise InputError(f"{origin} holds a {header['kind']}, not a matrix. Open a fit with dcc.load.")
    values = member(group, "X", origin)
    source: Source = DenseSource(values)
    if header["absent"]:
        source = _read_group(values.array, origin, None).source
        assert isinstance(source, SparseSource)
        source = replace(source, fill=0 if header["absent"] == "zero" else np.nan)
    described = records.decode(group.attrs.get("described", []), lambda name, _: member(group, name, origin))
    preparation = records.decode(group.attrs.get("preparation"), lambda name, lazy: _array(group, name, origin, lazy))

    def names_along(axis: int, name: str) -> Names:
        labels = member(group, name, origin) if name in group.attrs["names"] else None
        if not described:
            return Names(source.shape[axis], labels)
        own = described[axis]
        categories = own.get("categories") and own["categories"].take(slice(None))
        parts = own["annotations"], own["footing"], categories, own.get("are_nodes", False), own.get("heading")
        return Names(source.shape[axis], labels, *parts)

    return Matrix(
        source,
        names_along(0, "row_names"),
        names_along(1, "column_names"),
        block_rows=header["block_rows"],
        absent_stated=header["absent_stated"],
        counted_missing=group.attrs.get("n_missing"),
        preparation=preparation,
        lines=records.decode(group.attrs.get("lines"), lambda name, _: member(group, name, origin)),
    )


def _array(group: Any, name: str, origin: str, lazy: bool) -> Any:
    return member(group, name, origin) if lazy else as_objects(member(group, name, origin)[:])


def read_chunked(array: StoredArray, location: Location | None, layer_dims: Any = None) -> Matrix:
    unfolded = None if layer_dims is None else Unfolded.of(array, layer_dims)
    check_shape((unfolded or array).shape)
    array.check_chunks_fit()
    if unfolded:
        return unfolded.with_layers(_read_tiled(unfolded, unfolded.tile(array.array.chunks), array.origin, location))
    return _read_tiled(array, np.minimum(array.array.chunks, array.shape).tolist(), array.origin, location)


def _read_tiled(array: Any, tile: Sequence[int], origin: str, location: Location | None) -> Matrix:
    height, width = tile
    advice = f"{origin} has chunks of {height} x {width}; `dcc convert` would make fits of it faster."
    block_rows, row_bytes = default_block_rows(array.shape[1]), array.shape[1] * array.dtype.itemsize
    # The bands of all threads may take a quarter of the memory.
    n_bands = math.ceil(height / max(memory_limit() / 4 / available_threads() / row_bytes, block_rows))
    if n_bands > _MOST_DECODINGS:
        return replace(Matrix.unnamed(DenseSource(Relaid(array, (height, width)))), notes=(advice,))
    is_slow = height * width < _TINY_CHUNK_CELLS and math.prod(array.shape) > _MANY_CHUNKS * height * width
    array = Banded.of(array, height, n_bands) if block_rows % height and 8 * height > block_rows else array
    return replace(Matrix.unnamed(DenseSource(array)), location=location, notes=(advice,) if is_slow else ())


def _read_group(group: Any, origin: str, location: Location | None) -> Matrix:
    arrays = [member(group, name, origin) for name in _SPARSE_ARRAYS]
    return read_compressed(arrays, group.attrs["shape"], group.attrs["encoding-type"] == "csr_matrix", location)


def read_compressed(
    arrays: list[StoredArray], shape: Sequence[int], is_by_rows: bool, location: Location | None
) -> Matrix:
    """From `indptr`, `indices` and `data`. CSR is read in place; CSC is sorted into rows."""
    n_rows, n_columns = map(int, shape)
    check_shape((n_rows, n_columns))
    for array in arrays:
        array.check_chunks_fit()
    source = SparseSource(arrays[0], arrays[1], arrays[2], (n_rows, n_columns) if is_by_rows else (n_columns, n_rows))
    if len(source.indptr) != source.shape[0] + 1 or len(source.indices) != len(source.values):
        raise InputError(f"{arrays[0].origin} is damaged: its arrays do not match its shape, {n_rows} x {n_columns}.")
    return replace(Matrix.unnamed(source), location=location) if is_by_rows else Matrix.unnamed(transposed(source))
