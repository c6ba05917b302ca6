"""Where the rows or the columns of a flattened cube lay, so that results can be put back."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dcc._utils.optional import require
from dcc.storage.records import Sliceable, record


@record("Coordinate")
class Coordinate:
    """One of xarray's coordinates, with its `values` flattened."""

    name: str
    dims: tuple[str, ...]
    values: Sliceable
    attributes: dict[str, object]
    # Whether the values are CF numbers that stand for cftime dates.
    is_encoded: bool = False


@record("Footing")
class StackedIndex:
    """Item `i` lay at flat position `kept[i]` of a grid of these `dims` and `shape`.

    The last `n_layer_dims` of them form layers. `georeference` has the cube's attributes that give its CRS.
    """

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    kept: Sliceable
    coordinates: tuple[Coordinate, ...]
    n_layer_dims: int = 0
    georeference: dict[str, str] | None = None
    # For the columns: the arguments of `dcc.open` that flatten the cube in this way.
    opened_with: Mapping[str, object] | None = None

    def loaded(self) -> "StackedIndex":
        coordinates = tuple(replace(coordinate, values=coordinate.values[:]) for coordinate in self.coordinates)
        return replace(self, kept=self.kept[:], coordinates=coordinates)

    def per_item(self, decodes: bool = False) -> list[tuple[str, np.ndarray]]:
        """Each item's coordinates. A single dimension's own are the items' names already."""
        places = dict(zip(self.dims, np.unravel_index(self.kept[:], self.shape), strict=True))
        found = {
            coordinate.name: (self.variable(coordinate).values if decodes else self._shaped(coordinate))[
                tuple(places[dim] for dim in coordinate.dims)
            ]
            for coordinate in self.coordinates
            if coordinate.dims
        }
        return [item for item in (places | found).items() if self.dims != (item[0],)]

    def spread(self, values: np.ndarray, fill: float, *more_dims: str) -> Any:
        """A DataArray of `values`, whose last axis is the items. Skipped places hold `fill`."""
        whole = np.full((*values.shape[:-1], math.prod(self.shape)), fill, values.dtype)
        whole[..., self.kept[:]] = values
        coordinates = {coordinate.name: self.variable(coordinate) for coordinate in self.coordinates}
        return require("xarray", "xarray").DataArray(
            whole.reshape(*values.shape[:-1], *self.shape),
            coordinates,
            (*more_dims, *self.dims),
            attrs=self.georeference,
        )

    def variable(self, coordinate: Coordinate) -> Any:
        """As xarray had it."""
        xarray = require("xarray", "xarray")
        variable = xarray.Variable(coordinate.dims, self._shaped(coordinate), coordinate.attributes)
        return xarray.coders.CFDatetimeCoder(True).decode(variable) if coordinate.is_encoded else variable

    def _shaped(self, coordinate: Coordinate) -> np.ndarray:
        return coordinate.values[:].reshape([self.shape[self.dims.index(dim)] for dim in coordinate.dims])
