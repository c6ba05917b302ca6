"""Cubes in NetCDF files and Zarr stores."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import zarr
from zarr.core.group import ConsolidatedMetadata

from dcc._utils.errors import unreadable_as
from dcc._utils.optional import require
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
            cube = _variable(groups, options)
            return read_cube(_with_dates(cube), replace(options, variable=None), (*codes, _NETCDF_FILL))
        finally:
            for group in groups.values():
                group.close()


def _variable(groups: dict[str, Any], options: ReadOptions) -> Any:
    """By its path, as in "group/name", with the coordinates of the groups above it."""
    cubes = {
        f"{path}/{name}".lstrip("/"): array
        for path, group in groups.items()
        for name, array in group.data_vars.items()
        if array.ndim > 1
    }
    in_root = [name for name in cubes if "/" not in name]
    options = replace(options, variable=options.variable and options.variable.lstrip("/"))
    name = options.chosen("variable", list(cubes), default=in_root[0] if len(in_root) == 1 else None)
    cube, path = cubes[name], name.rpartition("/")[0]
    while path:
        path = path.rpartition("/")[0]
        above = groups[f"/{path}"]
        inherited = [dim for dim in cube.dims if dim in above.coords and dim not in cube.coords]
        cube = cube.assign_coords({dim: above[dim] for dim in inherited if above.sizes[dim] == cube.sizes[dim]})
    return cube


def read_zarr_cube(group: Any, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    xarray = require("xarray", "xarray")
    masks_fill_value = group.metadata.zarr_format == 2
    with unreadable_as("a cube"):
        labelled = _labelled_part(group, options.variable)
        store = xarray.backends.ZarrStore(labelled, use_zarr_fill_value_as_mask=masks_fill_value)
        cube = _variable({"/": xarray.open_dataset(store, engine="store", cache=False, **_DECODING)}, options)
        matrix = read_cube(_with_dates(cube), replace(options, variable=None), codes)
    if masks_fill_value and cube.encoding.get("_FillValue") == 0 and matrix.n_missing:
        note = (
            "Zeros were read as missing, because they are the array's fill value. If they are values, "
            "open xarray.open_zarr(path, mask_and_scale=False), or write the array with another fill value."
        )
        return replace(matrix, notes=(*matrix.notes, note))
    return matrix


def _labelled_part(group: Any, variable: str | None) -> zarr.Group:
    """xarray refuses a whole group if one of its arrays does not name its dimensions, so it is shown the others."""
    arrays = dict(group.arrays())
    # A web server may list nothing.
    if not arrays and variable in group:
        arrays = {name: group[name] for name in (variable, *dimensions_of(group[variable])) if name in group}
    members = {name: array.metadata for name, array in arrays.items() if len(dimensions_of(array)) == array.ndim}
    metadata = replace(group.metadata, consolidated_metadata=ConsolidatedMetadata(members))
    return zarr.Group(zarr.AsyncGroup(metadata, group.store_path))


def _with_dates(cube: Any) -> Any:
    # Units such as "months since" name no dates, and stay numbers.
    with suppress(ValueError, OverflowError):
        return cube.assign_coords(require("xarray", "xarray").decode_cf(cube.coords.to_dataset()).coords)
    return cube
