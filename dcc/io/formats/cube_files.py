"""Cubes in NetCDF files and Zarr stores."""

import math
import os
import posixpath
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import zarr
from zarr.core.group import ConsolidatedMetadata

from dcc._utils.errors import InputError, unreadable_as
from dcc._utils.optional import require
from dcc.io.formats.cube_variables import (
    Cube,
    chosen_cube,
    grid_mapping_of,
    matrices_of,
    variable_of,
    with_georeference,
)
from dcc.io.formats.cubes import read_cube
from dcc.io.formats.zarr_stores import dimensions_of
from dcc.io.options import ReadOptions
from dcc.matrix.matrix import Matrix
from dcc.storage.changes import Opened, watching
from dcc.storage.location import Location

_CLASSIC_MARKS, _CDF5_MARK = (b"CDF\x01", b"CDF\x02"), b"CDF\x05"
_DECODING: dict[str, Any] = {"decode_coords": "all", "decode_times": False}


def read_netcdf(location: Location, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    xarray = require("xarray", "xarray")
    require("netCDF4", "xarray")
    with watching([Opened.at(location)]), location.as_local() as path:
        with unreadable_as("a cube"):
            _check_whole(path)
            stored = xarray.open_groups(path, engine="netcdf4", cache=False, decode_cf=False)
        try:
            with _decoding():
                groups = {name: xarray.decode_cf(_with_grid_mappings(stored, name), **_DECODING) for name in stored}
            return read_cube(_cube(groups, options), replace(options, variable=None), codes)
        finally:
            for group in stored.values():
                group.close()


def _with_grid_mappings(groups: dict[str, Any], path: str) -> Any:
    """The group, with the mappings that it names by a path or leaves to a group above (CF conventions, 2.7)."""
    group = groups[path].copy()
    for array in list(group.data_vars.values()):
        folder, name = posixpath.split(grid_mapping_of(array))
        home = PurePosixPath(posixpath.normpath(posixpath.join(path, folder)))
        holders = [groups[str(own)] for own in (home, *home.parents) if name in groups.get(str(own), ())]
        if holders and (folder or name not in group):
            group[name] = holders[0][name].variable
            group[array.name].attrs["grid_mapping"] = name
    return group


@contextmanager
def _decoding() -> Iterator[None]:
    """xarray warns of several fill values, which it handles well."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "variable .* has multiple fill values")
        yield


def _check_whole(path: str) -> None:
    """netCDF4 would read the lost part of a truncated file as zeros, unless it is of version 4."""
    with open(path, "rb") as file:
        mark = file.read(4)
    if mark in _CLASSIC_MARKS:
        require("xarray", "xarray").open_dataset(path, engine="scipy", decode_cf=False).close()
    if mark == _CDF5_MARK and os.path.getsize(path) < (least := _cdf5_bytes(path)):
        raise InputError(f"it is truncated: it has {os.path.getsize(path):,} bytes, and describes {least:,}.")


def _cdf5_bytes(path: str) -> int:
    """Of the header and the cells, by the format's grammar. A writer may leave gaps between them."""

    def padded(value: Any) -> int:
        n_bytes = len(value.encode("ascii", "replace")) if isinstance(value, str) else np.asarray(value).nbytes
        return 8 + -(-n_bytes // 4) * 4

    def attributes(owner: Any) -> int:
        return 12 + sum(padded(name) + 4 + padded(value) for name, value in owner.__dict__.items())

    with require("netCDF4", "xarray").Dataset(path) as file:
        total = 36 + sum(padded(name) + 8 for name in file.dimensions) + attributes(file)
        for name, variable in file.variables.items():
            total += padded(name) + 28 + 8 * variable.ndim + attributes(variable)
            total += math.prod(variable.shape) * variable.dtype.itemsize
    return total


def _cube(groups: dict[str, Any], options: ReadOptions) -> Cube:
    variables = {
        f"{path}/{name}".lstrip("/"): group[name]
        for path, group in groups.items()
        for name in matrices_of(group, options)
    }
    in_root = [name for name in variables if "/" not in name]
    if isinstance(options.variable, str):
        options = replace(options, variable=options.variable.lstrip("/"))
    return chosen_cube(variables, partial(_variable, groups), options, in_root[0] if len(in_root) == 1 else None)


def _variable(groups: dict[str, Any], name: str) -> Any:
    """By its path, as in "group/name", with the coordinates of the groups above it."""
    path, _, own_name = name.rpartition("/")
    array = with_georeference(variable_of(groups[f"/{path}"], own_name), groups[f"/{path}"])
    while path:
        path = path.rpartition("/")[0]
        above = groups[f"/{path}"]
        inherited = [dim for dim in array.dims if dim in above.coords and dim not in array.coords]
        array = array.assign_coords({dim: above[dim] for dim in inherited if above.sizes[dim] == array.sizes[dim]})
    return _with_dates(array)


def read_zarr_cube(group: Any, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    xarray = require("xarray", "xarray")
    masks_fill_value = group.metadata.zarr_format == 2
    labelled = _labelled_part(group, options.variable)
    store = xarray.backends.ZarrStore(labelled, use_zarr_fill_value_as_mask=masks_fill_value)
    with _decoding():
        cube = _cube({"/": xarray.open_dataset(store, engine="store", cache=False, **_DECODING)}, options)
    matrix = read_cube(cube, replace(options, variable=None), codes)
    if masks_fill_value and any(array.encoding.get("_FillValue") == 0 for array in cube.arrays) and matrix.n_missing:
        note = (
            "Zeros were read as missing, because they are the array's fill value. If they are values, "
            "open xarray.open_zarr(path, mask_and_scale=False), or write the array with another fill value."
        )
        return replace(matrix, notes=(*matrix.notes, note))
    return matrix


def _labelled_part(group: Any, variable: Any) -> zarr.Group:
    """xarray refuses a whole group if one of its arrays does not name its dimensions, so it is shown the others."""
    # A store lists its arrays in no fixed order, and they may become layers.
    arrays = dict(sorted(group.arrays()))
    # A web server may list nothing.
    if not arrays and variable:
        asked = [name for name in ([variable] if isinstance(variable, str) else variable) if name in group]
        arrays = {name: group[name] for own in asked for name in (own, *dimensions_of(group[own])) if name in group}
    members = {name: array.metadata for name, array in arrays.items() if len(dimensions_of(array)) == array.ndim}
    metadata = replace(group.metadata, consolidated_metadata=ConsolidatedMetadata(members))
    return zarr.Group(zarr.AsyncGroup(metadata, group.store_path))


def _with_dates(cube: Any) -> Any:
    # Units such as "months since" name no dates, and stay numbers.
    with suppress(ValueError, OverflowError):
        return cube.assign_coords(require("xarray", "xarray").decode_cf(cube.coords.to_dataset()).coords)
    return cube
