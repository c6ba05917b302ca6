"""A cube's labels as a CF dataset, which GIS tools can place on a map."""

import warnings
from typing import Any

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.optional import require
from dcc.analysis import geography
from dcc.results.labelled import to_xarray
from dcc.results.result import Result


def labels_dataset(result: Result) -> Any:
    """A variable per axis, such as `row_cluster`."""
    if not (labels := geography.labels_by_axis(result)):
        raise InputError("NetCDF is for the fit of a cube. End the name in .csv or .gmt.")
    variables = {}
    for axis, own in labels.items():
        array = to_xarray(result, axis)
        if (names := geography.map_coordinates(own)) and set(names) == set(own.dims):
            array = _as_raster(array, *names)
        variables[f"{axis[:-1]}_{array.name}"] = array
    source = f"dcc, {result.model}"
    return require("xarray", "xarray").Dataset(variables, attrs={"Conventions": "CF-1.8", "source": source})


def _as_raster(array: Any, x: str, y: str) -> Any:
    """GDAL wants y before x, both marked as such, and the CRS as a grid mapping."""
    array, marks = array.transpose(..., y, x), {"X": {"axis": "X"}, "Y": {"axis": "Y"}}
    if "crs" in array.attrs and (crs := _parsed(array.attrs["crs"])):
        marks |= {own["axis"]: own for own in crs.cs_to_cf()}
        array = array.assign_coords(spatial_ref=((), np.int32(0), crs.to_cf())).assign_attrs(grid_mapping="spatial_ref")
    named = {name: direction for name, direction in ((x, "X"), (y, "Y")) if name in array.coords}
    if len(named) == 2 and (mapping := array.attrs.get("grid_mapping")) in array.coords:
        # GDAL would prefer it to the coordinates, though cropping or coarsening leaves it as it was.
        attributes = {name: value for name, value in array[mapping].attrs.items() if name != "GeoTransform"}
        array = array.assign_coords({mapping: ((), array[mapping].values, attributes)})
    return array.assign_coords(
        {name: array[name].assign_attrs(marks[direction] | array[name].attrs) for name, direction in named.items()}
    )


def _parsed(text: str) -> Any:
    pyproj = require("pyproj", "xarray")
    try:
        # PROJ warns of this old spelling, which many cubes have.
        return pyproj.CRS(text.removeprefix("+init="))
    except pyproj.exceptions.CRSError:
        warnings.warn(f"The CRS {text!r} is not understood, so GIS tools will not place the labels.", stacklevel=2)
        return None
