"""Which of a cube's coordinates are east, north and time, and so which axis of a fit lies on a map."""

import re
from typing import Any

import numpy as np

from dcc.results.labelled import cube_labels
from dcc.results.result import Result

# By CF's letter for each: the usual names and standard names.
_NAMES = {
    "X": {"x", "lon", "long", "longitude", "easting", "rlon", "grid_longitude", "projection_x_coordinate"},
    "Y": {"y", "lat", "latitude", "northing", "rlat", "grid_latitude", "projection_y_coordinate"},
    "T": {"t", "time", "date", "year", "month", "week", "day", "hour"},
}
# CF conventions, 4.1 and 4.2.
_UNITS = {"X": r"degrees?_?e(ast)?", "Y": r"degrees?_?n(orth)?"}


def labels_by_axis(result: Result) -> dict[str, Any]:
    """Empty unless the fit is of a cube."""
    if not result.fit.rows.stacked_index:
        return {}
    found = {axis: cube_labels(result, axis) for axis in result.structure.axes if result.names(axis).stacked_index}
    # A dimension of one value, such as a single height, is no part of a map.
    return {axis: labels.squeeze() if labels.ndim > 2 else labels for axis, labels in found.items()}


def coordinate_along(array: Any, direction: str) -> str | None:
    """A dimension that has coordinates is preferred to another coordinate, and that to a bare dimension."""
    names = [*(dim for dim in array.dims if dim in array.coords), *array.coords, *array.dims]
    return next((name for name in names if array[name].ndim and _runs_along(array[name], direction)), None)


def _runs_along(coordinate: Any, direction: str) -> bool:
    if is_dated(coordinate):
        return direction == "T"
    for own, pattern in _UNITS.items():
        if re.fullmatch(pattern, str(coordinate.attrs.get("units")).lower()):
            return direction == own
    names = {str(coordinate.name).lower(), coordinate.attrs.get("standard_name")}
    return coordinate.attrs.get("axis") == direction or not names.isdisjoint(_NAMES[direction])


def is_dated(coordinate: Any) -> bool:
    return coordinate.dtype.kind == "M" or hasattr(coordinate.values.flat[0], "calendar")


def map_coordinates(labels: Any) -> tuple[str, str] | None:
    """The names of x and y, if the labels lie on a grid or at stations."""
    x, y, time = (coordinate_along(labels, direction) for direction in "XYT")
    if x and y:
        is_numeric = all(labels[name].dtype.kind in "iuf" for name in (x, y))
        return (
            (x, y)
            if is_numeric and labels.ndim <= 2 and set(labels.dims) == {*labels[x].dims, *labels[y].dims}
            else None
        )
    is_grid = labels.ndim == 2 and not time and all(labels[dim].dtype.kind in "iuf" for dim in labels.dims)
    return (labels.dims[1], labels.dims[0]) if is_grid else None


def map_axis(labels: dict[str, Any]) -> str | None:
    return next((axis for axis, own in labels.items() if map_coordinates(own)), None)


def time_axis(labels: dict[str, Any]) -> str | None:
    """Without a known name for time, the axis of one dimension that goes with a map."""
    on_map = map_axis(labels)
    others = {axis: own for axis, own in labels.items() if axis != on_map and own.ndim in (1, 2)}
    timed = [axis for axis, own in others.items() if coordinate_along(own, "T")]
    return next(iter(timed or [axis for axis, own in others.items() if on_map and own.ndim == 1]), None)


def without_seam(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Longitudes of a region that straddles the meridian at which they wrap around, made continuous."""
    known = np.unique(x[np.isfinite(x)])
    if len(known) < 2 or np.ptp(known) > 360 or np.any(np.abs(y) > 90):
        return x
    gaps = np.diff(known)
    return np.where(x > known[gaps.argmax()], x - 360, x) if gaps.max() > max(2 * (360 - np.ptp(known)), 30) else x
