"""xarray cubes, flattened so that some dimensions form the rows and the others the columns."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError, unreadable_as
from dcc._utils.optional import require
from dcc._utils.progress import bar
from dcc.io.options import ReadOptions
from dcc.matrix.blocks import float_type, normalised, with_gaps
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names, listed
from dcc.matrix.sources import BLOCK_CELLS, DenseSource
from dcc.matrix.stacked_index import Coordinate, StackedIndex
from dcc.storage import spill
from dcc.storage.changes import Opened, watching
from dcc.storage.location import Location

_CLASSIC_MARKS = (b"CDF\x01", b"CDF\x02")
# What NetCDF puts in cells that were never written.
_NETCDF_FILL = 9.969209968386869e36


def read_cube_file(location: Location, options: ReadOptions, codes: tuple[float, ...], is_zarr: bool) -> Matrix:
    xarray = require("xarray", "xarray")
    reading: dict[str, Any] = {"engine": "zarr", "storage_options": location.options or None, "consolidated": False}
    if not is_zarr:
        require("netCDF4", "xarray")
        # netCDF4 would read the lost part of a truncated classic file as zeros.
        reading = {"engine": "scipy" if location.fs.head(location.url, 4) in _CLASSIC_MARKS else "netcdf4"}
        codes += (_NETCDF_FILL,)
    with (
        watching([Opened.at(location)]),
        unreadable_as("a cube"),
        xarray.open_dataset(location.url, decode_coords="all", decode_times=False, cache=False, **reading) as cube,
    ):
        # Units such as "months since" name no dates, and stay numbers.
        with suppress(ValueError, OverflowError):
            cube = cube.assign_coords(xarray.decode_cf(cube.coords.to_dataset()).coords)
        return read_cube(cube, options, codes)


def read_cube(cube: Any, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    """Where several dimensions form an axis, its items with no value at all are skipped. That takes two passes."""
    if hasattr(cube, "data_vars"):
        cube, options = _chosen(cube, options.variable), replace(options, variable=None)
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


def _chosen(dataset: Any, variable: str | None) -> Any:
    names = [name for name, array in dataset.data_vars.items() if array.ndim > 1]
    if variable in names or (variable is None and len(names) == 1):
        return dataset[variable or names[0]]
    advice = f"Choose one of the variables {listed(names, 20)} with variable= (--variable)."
    raise InputError(f"There is no variable {variable!r}. {advice}" if variable else advice)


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
    with bar("flattening", cube.size, " cells") as progress:
        for piece in itertools.product(*cuts):
            where = dict(zip(cube.dims, piece, strict=True))
            rows, columns = (_flat_positions({dim: where[dim] for dim in dims}, cube.sizes) for dims in axes)
            tile = cube.variable[piece].compute().transpose(*axes[0], *axes[1]).values.reshape(len(rows), len(columns))
            yield rows, columns, with_gaps(normalised(tile, float_type(cube.dtype)), codes)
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
        values = values.astype(str).astype(object)
    attributes = {
        str(key): value for key, value in variable.attrs.items() if isinstance(value, str | int | float | np.number)
    }
    return Coordinate(name, variable.dims, values, attributes, is_encoded)
