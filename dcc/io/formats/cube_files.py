"""Cubes in NetCDF files and Zarr stores."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import zarr
from zarr.core.group import ConsolidatedMetadata

from dcc._utils.errors import unreadable_as
from dcc._utils.optional import require
from dcc.io.formats.cube_variables import Cube, chosen_cube, with_georeference
from dcc.io.formats.cubes import read_cube
from dcc.io.formats.zarr_stores import dimensions_of
from dcc.io.options import ReadOptions
from dcc.matrix.matrix import Matrix
from dcc.storage.changes import Opened, watching
from dcc.storage.location import Location

_CLASSIC_MARKS = (b"CDF\x01", b"CDF\x02")
# What NetCDF puts in cells that were never written.
_NETCDF_FILL = 9.969209968386869e36
_DECODING: dict[str, Any] = {"decode_coords": "all", "decode_times": False}


def read_netcdf(location: Location, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    xarray = require("xarray", "xarray")
    require("netCDF4", "xarray")
    with watching([Opened.at(location)]), location.as_local() as path, unreadable_as("a cube"):
        with open(path, "rb") as file:
            # netCDF4 would read the lost part of a truncated classic file as zeros.
            is_classic = file.read(4) in _CLASSIC_MARKS
        reading = {"engine": "scipy" if is_classic else "netcdf4", "cache": False, **_DECODING}
        groups = {"/": xarray.open_dataset(path, **reading)} if is_classic else xarray.open_groups(path, **reading)
        try:
            return read_cube(_cube(groups, options), replace(options, variable=None), (*codes, _NETCDF_FILL))
        finally:
            for group in groups.values():
                group.close()


def _cube(groups: dict[str, Any], options: ReadOptions) -> Cube:
    variables = {
        f"{path}/{name}".lstrip("/"): array
        for path, group in groups.items()
        for name, array in group.data_vars.items()
        if array.ndim > 1
    }
    in_root = [name for name in variables if "/" not in name]
    if isinstance(options.variable, str):
        options = replace(options, variable=options.variable.lstrip("/"))
    return chosen_cube(variables, partial(_variable, groups), options, in_root[0] if len(in_root) == 1 else None)


def _variable(groups: dict[str, Any], name: str) -> Any:
    """By its path, as in "group/name", with the coordinates of the groups above it."""
    path, _, own_name = name.rpartition("/")
    array = with_georeference(groups[f"/{path}"][own_name], groups[f"/{path}"])
    while path:
        path = path.rpartition("/")[0]
        above = groups[f"/{path}"]
        inherited = [dim for dim in array.dims if dim in above.coords and dim not in array.coords]
        array = array.assign_coords({dim: above[dim] for dim in inherited if above.sizes[dim] == array.sizes[dim]})
    return _with_dates(array)


def read_zarr_cube(group: Any, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    xarray = require("xarray", "xarray")
    masks_fill_value = group.metadata.zarr_format == 2
    with unreadable_as("a cube"):
        labelled = _labelled_part(group, options.variable)
        store = xarray.backends.ZarrStore(labelled, use_zarr_fill_value_as_mask=masks_fill_value)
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
