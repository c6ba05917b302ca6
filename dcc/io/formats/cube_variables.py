"""Which variables of a Dataset are read, and which of their dimensions form each axis."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from dcc._utils.errors import ExtraDimensionError, InputError
from dcc.io.options import ReadOptions
from dcc.matrix.names import listed

# As xarray names the dimension along which it stacks variables.
VARIABLE = "variable"
Dims = tuple[str, ...]


@dataclass(frozen=True)
class Cube:
    """One DataArray, or several with the same dimensions, stacked along a last one that has their `names`."""

    arrays: list[Any]
    names: list[str] | None = None
    notes: tuple[str, ...] = ()

    @property
    def sizes(self) -> dict[str, int]:
        return dict(self.arrays[0].sizes) | ({VARIABLE: len(self.names)} if self.names else {})

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*(array.dtype for array in self.arrays))

    @property
    def coordinates(self) -> Any:
        return self.arrays[0].coords.assign({VARIABLE: self.names} if self.names else {})

    @property
    def georeference(self) -> dict[str, str]:
        """CF's `grid_mapping`, which names a coordinate, or the `crs` that older tools write."""
        array = self.arrays[0]
        if (mapping := _grid_mapping(array)) in array.coords:
            return {"grid_mapping": mapping}
        return {"crs": str(array.attrs["crs"])} if "crs" in array.attrs else {}


def with_georeference(array: Any, dataset: Any) -> Any:
    """A Dataset may hold the CRS of its variables."""
    if (mapping := _grid_mapping(array)) in dataset.variables:
        # Only its attributes matter, and some writers give it a value that cannot be stored.
        return array.assign_coords({mapping: ((), np.int32(0), dataset[mapping].attrs)})
    return array.assign_attrs(crs=array.attrs.get("crs", dataset.attrs["crs"])) if "crs" in dataset.attrs else array


def _grid_mapping(array: Any) -> str:
    return str((array.encoding | array.attrs).get("grid_mapping", "spatial_ref")).partition(":")[0]


def chosen_cube(
    dims_of: dict[str, Dims], array_of: Callable[[str], Any], options: ReadOptions, default: str | None = None
) -> Cube:
    """From the variables that `dims_of` lists. `default` is the one to read if none is asked for."""
    named = {dim for dims in _given(options) for dim in dims}
    is_several = not isinstance(options.variable or default, str) and len(dims_of) > 1
    is_stacked = (VARIABLE in named and not any(VARIABLE in dims for dims in dims_of.values())) or (
        is_several and -1 in named
    )
    if is_several and not is_stacked:
        _check_known(sorted(named, key=str), (*dict.fromkeys(chain(*dims_of.values())), VARIABLE))
        raise ExtraDimensionError(
            f"There are several matrices. Choose one of {listed(list(dims_of), 20)} with variable= (--variable). "
            f"For Triclustering, layer_dims={VARIABLE!r} (--layer-dims) makes them the layers."
        )
    if not is_stacked or not dims_of:
        return Cube([array_of(options.chosen("variable", list(dims_of), default))])
    asked = [options.variable] if isinstance(options.variable, str) else list(options.variable or ())
    names = [ReadOptions(variable=name).chosen("variable", list(dims_of)) for name in asked] or list(dims_of)
    dims = max((dims_of[name] for name in names), key=lambda dims: (len(named.intersection(dims)), len(dims)))
    others = [name for name in names if set(dims_of[name]) != set(dims)]
    if others and asked:
        raise InputError(f"Variables must share the dimensions {listed(dims, 20)}, but {listed(others)} has others.")
    notes = (f"Left out {listed(others)}, whose dimensions are not {listed(dims, 20)}.",) if others else ()
    names = [name for name in names if name not in others]
    return Cube([array_of(name) for name in names], names, notes)


def axes_of(dims: Dims, options: ReadOptions) -> list[Dims]:
    """The dimensions that form the rows, the columns and the layers."""
    rows, columns, layers = (tuple(_name_of(dim, dims) for dim in given) for given in _given(options))
    named, has = rows + columns + layers, f"The cube has the dimensions {listed(dims, 20)}."
    _check_known(named, dims)
    if repeated := [dim for dim in dims if named.count(dim) > 1]:
        raise InputError(f"{listed(repeated)} is given more than once. {has} Each axis needs its own.")
    rest = tuple(dim for dim in dims if dim not in named)
    if rows and columns and rest:
        raise InputError(
            f"{listed(rest)} is left over. {has} Add it to row_dims=, column_dims= or layer_dims=, or select from it."
        )
    if not rows and not columns and len(rest) == 2:
        return [rest[:1], rest[1:], layers]
    if not (rows or columns) or not (rest or (rows and columns)):
        raise (InputError if named else ExtraDimensionError)(
            f"{has} Say which form the rows with row_dims= (--row-dims), or the columns with column_dims= "
            "(--column-dims). Each axis needs its own."
        )
    return [rows or rest, columns or rest, layers]


def _check_known(named: Iterable[Any], dims: Dims) -> None:
    if unknown := [dim for dim in named if _name_of(dim, dims) not in dims]:
        raise InputError(f"There is no dimension {listed(unknown)}. The cube has {listed(dims, 20)}.")


def _given(options: ReadOptions) -> list[tuple[Any, ...]]:
    every: tuple[Any, ...] = options.row_dims, options.column_dims, options.layer_dims
    return [() if dims is None else (dims,) if isinstance(dims, str | Integral) else tuple(dims) for dims in every]


def _name_of(dim: Any, dims: Dims) -> str:
    is_position = isinstance(dim, int) and dim not in dims and -len(dims) <= dim < len(dims)
    return dims[dim] if is_position else dim
