"""xarray cubes, flattened so that some dimensions form the rows and the others the columns."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.optional import require
from dcc._utils.progress import bar
from dcc.io.options import ReadOptions
from dcc.matrix.blocks import float_type, normalised, with_gaps
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names, listed
from dcc.matrix.sources import BLOCK_CELLS, DenseSource
from dcc.matrix.stacked_index import Coordinate, StackedIndex
from dcc.storage import spill


def read_cube(cube: Any, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    """Where several dimensions form an axis, its items with no value at all are skipped. That takes two passes."""
    if hasattr(cube, "data_vars"):
        cube, options = _chosen(cube, options), replace(options, variable=None)
    options.allow("a cube", "row_dims", "column_dims")
    axes = _axes(cube, options)
    shapes = [tuple(cube.sizes[dim] for dim in dims) for dims in axes]
    check_shape(tuple(map(math.prod, shapes)))
    spill.check_room(cube.size)
    is_kept = [np.full(math.prod(shape), len(shape) == 1) for shape in shapes]
    for rows, columns, tile in _tiles(cube, axes, codes) if cube.ndim > 2 else ():
        is_observed = ~np.isnan(tile)
        is_kept[0][rows] |= is_observed.any(axis=1)
        is_kept[1][columns] |= is_observed.any(axis=0)
    kept = [np.flatnonzero(chosen) for chosen in is_kept]
    if not all(map(len, kept)):
        raise InputError("Every cell of the cube is missing.")
    values = spill.empty((len(kept[0]), len(kept[1])), float_type(cube.dtype))
    for rows, columns, tile in _tiles(cube, axes, codes):
        chosen = is_kept[0][rows], is_kept[1][columns]
        values[np.ix_(kept[0].searchsorted(rows[chosen[0]]), kept[1].searchsorted(columns[chosen[1]]))] = tile[
            np.ix_(*chosen)
        ]
    notes = tuple(
        f"Skipped {len(every) - len(chosen):,} of {len(every):,} {noun} ({', '.join(dims)}) that hold no value."
        for noun, dims, every, chosen in zip(("rows", "columns"), axes, is_kept, kept, strict=True)
        if len(chosen) < len(every)
    )
    return Matrix(DenseSource(values), _names(cube, axes[0], kept[0]), _names(cube, axes[1], kept[1]), notes=notes)


def _chosen(dataset: Any, options: ReadOptions) -> Any:
    return dataset[options.chosen("variable", [name for name, array in dataset.data_vars.items() if array.ndim > 1])]


def _valid_range(cube: Any) -> tuple[float, float]:
    """Outside it a cell is missing (CF conventions, 2.5.1). Arithmetic outdates the range, and drops the encoding."""
    attributes, encoding = cube.attrs, cube.encoding
    ends = attributes.get("valid_range", (attributes.get("valid_min", -np.inf), attributes.get("valid_max", np.inf)))
    if "dtype" not in encoding or np.shape(ends) != (2,) or np.asarray(ends).dtype.kind not in "iuf":
        return -np.inf, np.inf
    is_whole = any(np.asarray(end).dtype.kind in "iu" for end in ends)
    if np.dtype(encoding["dtype"]).kind in "iu" and not is_whole and "scale_factor" in encoding:
        # Some writers give the range of the unpacked values.
        return float(ends[0]), float(ends[1])
    stored = np.array(ends, np.float64)
    if encoding.get("_Unsigned") == "true":
        stored[np.isfinite(stored) & (stored < 0)] += 256 ** np.dtype(encoding["dtype"]).itemsize
    if np.dtype(encoding["dtype"]).kind in "iu":
        # Half a step wider, so that rounding in the unpacking cannot lose the ends.
        stored += [-0.5, 0.5]
    low, high = np.sort(stored * encoding.get("scale_factor", 1) + encoding.get("add_offset", 0))
    return float(low), float(high)


def _axes(cube: Any, options: ReadOptions) -> list[tuple[str, ...]]:
    given = [
        (dims,) if isinstance(dims, str) else tuple(dims or ()) for dims in (options.row_dims, options.column_dims)
    ]
    if not any(given) and cube.ndim == 2:
        return [cube.dims[:1], cube.dims[1:]]
    for dim in {*given[0], *given[1]} - set(cube.dims):
        raise InputError(f"There is no dimension {dim!r}. The cube has {listed(cube.dims, 20)}.")
    rest = tuple(dim for dim in cube.dims if dim not in given[0] + given[1])
    axes = [dims or rest for dims in given]
    if not all(axes) or sorted(axes[0] + axes[1]) != sorted(cube.dims):
        raise InputError(
            f"The cube has the dimensions {listed(cube.dims, 20)}. Say which form the rows with row_dims= "
            "(--row-dims), or the columns with column_dims= (--column-dims). Each axis needs its own."
        )
    return axes


def _tiles(
    cube: Any, axes: list[tuple[str, ...]], codes: tuple[float, ...]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Pieces made of whole chunks, each as a matrix with its flat row and column positions."""
    from dask.array.core import normalize_chunks

    stored = cube.chunks or tuple(cube.encoding.get("preferred_chunks", {}).get(dim, 1) for dim in cube.dims)
    sizes = normalize_chunks("auto", cube.shape, 8 * BLOCK_CELLS, np.dtype(np.float64), stored)
    cuts = [[slice(*ends) for ends in itertools.pairwise(np.cumsum([0, *lengths]).tolist())] for lengths in sizes]
    low, high = _valid_range(cube)
    with bar("flattening", cube.size, " cells") as progress:
        for piece in itertools.product(*cuts):
            where = dict(zip(cube.dims, piece, strict=True))
            rows, columns = (_flat_positions({dim: where[dim] for dim in dims}, cube.sizes) for dims in axes)
            tile = cube.variable[piece].compute().transpose(*axes[0], *axes[1]).values.reshape(len(rows), len(columns))
            tile = with_gaps(normalised(tile, float_type(cube.dtype)), codes)
            yield rows, columns, np.where((tile < low) | (tile > high), np.nan, tile)
            progress.update(tile.size)


def _flat_positions(spans: dict[str, slice], sizes: Any) -> np.ndarray:
    places = np.ix_(*(range(span.start, span.stop) for span in spans.values()))
    return np.ravel(np.ravel_multi_index(places, [sizes[dim] for dim in spans]))


def _names(cube: Any, dims: tuple[str, ...], kept: np.ndarray) -> Names:
    found = (
        _coordinate(str(name), coordinate.variable)
        for name, coordinate in cube.coords.items()
        if set(coordinate.dims) <= set(dims)
    )
    coordinates = tuple(filter(None, found))
    names = Names.of(cube.indexes[dims[0]]) if len(dims) == 1 and dims[0] in cube.indexes else Names(len(kept))
    return replace(names, stacked_index=StackedIndex(dims, tuple(cube.sizes[dim] for dim in dims), kept, coordinates))


def _coordinate(name: str, variable: Any) -> Coordinate | None:
    """Dates of a model's calendar are kept as CF numbers. Other objects cannot be stored, so they are left out."""
    is_encoded = type(variable.values.flat[0]).__module__.startswith("cftime")
    if is_encoded:
        variable = require("xarray", "xarray").coders.CFDatetimeCoder().encode(variable.to_base_variable())
    values = variable.values.ravel()
    if values.dtype.kind not in "biufmM":
        if pd.api.types.infer_dtype(values) != "string":
            return None
        values = np.array(values.tolist(), object)
    attributes = {
        str(key): value for key, value in variable.attrs.items() if isinstance(value, str | int | float | np.number)
    }
    return Coordinate(name, variable.dims, values, attributes, is_encoded)
