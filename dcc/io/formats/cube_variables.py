"""Which variables of a Dataset are read, and which of their dimensions form each axis."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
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
    # What `variable=` must be to choose these again.
    variable: str | list[str] | None = None

    def __post_init__(self) -> None:
        first = self.arrays[0]
        for name, array in zip(self.names or (), self.arrays, strict=False):
            if differing := [dim for dim in first.dims if not array[dim].variable.equals(first[dim].variable)]:
                raise InputError(
                    f"{name!r} differs from the first variable along {listed(differing)}, so they cannot be layers. "
                    "Put them on one grid, or choose others with variable=."
                )

    @property
    def sizes(self) -> dict[str, int]:
        return dict(self.arrays[0].sizes) | ({VARIABLE: len(self.names)} if self.names else {})

    @property
    def coordinates(self) -> Any:
        return self.arrays[0].coords.assign({VARIABLE: self.names} if self.names else {})

    @property
    def georeference(self) -> dict[str, str]:
        """CF's `grid_mapping`, which names a coordinate, or the `crs` that older tools write."""
        array = self.arrays[0]
        if (mapping := grid_mapping_of(array)) in array.coords:
            return {"grid_mapping": mapping}
        return {"crs": str(array.attrs["crs"])} if "crs" in array.attrs else {}


def matrices_of(dataset: Any, options: ReadOptions) -> list[Any]:
    """A variable that another refers to, as the sea level of a vertical coordinate, is read only when asked for."""
    asked = [str(name).rpartition("/")[2] for name in np.ravel(options.variable or ())]
    names = [*dataset.data_vars, *(name for name in dataset.coords if name in asked)]
    return [name for name in names if dataset[name].ndim > 1]


def variable_of(dataset: Any, name: Any) -> Any:
    return dataset[name].drop_vars([name], errors="ignore")


def with_georeference(array: Any, dataset: Any) -> Any:
    """A Dataset may hold the CRS of its variables."""
    if (mapping := grid_mapping_of(array)) in dataset.variables:
        # Only its attributes matter, and some writers give it a value that cannot be stored.
        return array.assign_coords({mapping: ((), np.int32(0), dataset[mapping].attrs)})
    return array.assign_attrs(crs=array.attrs.get("crs", dataset.attrs["crs"])) if "crs" in dataset.attrs else array


def grid_mapping_of(array: Any) -> str:
    return str((array.encoding | array.attrs).get("grid_mapping", "spatial_ref")).partition(":")[0]


def chosen_cube(
    variables: dict[str, Any], array_of: Callable[[str], Any], options: ReadOptions, default: str | None = None
) -> Cube:
    """`array_of` gives one of `variables` ready to read. `default` is the one to read if none is asked for."""
    named = {dim for dims in _given(options) for dim in dims}
    dims = tuple(dict.fromkeys(dim for array in variables.values() for dim in array.dims))
    is_several = not isinstance(options.variable or default, str) and len(variables) > 1
    if variables and ((VARIABLE in named and VARIABLE not in dims) or (is_several and -1 in named)):
        names, notes = _stackable(variables, named, options.variable)
        return Cube([array_of(name) for name in names], names, notes, names)
    if is_several:
        _check_known(sorted(named, key=str), (*dims, VARIABLE))
        raise ExtraDimensionError(
            f"There are several matrices. Choose one of {listed(list(variables), 20)} with variable= (--variable). "
            f"For Triclustering, layer_dims={VARIABLE!r} (--layer-dims) makes them the layers."
        )
    name = options.chosen("variable", list(variables), default)
    return Cube([array_of(name)], variable=name)


def _stackable(variables: dict[str, Any], named: set[Any], asked: Any) -> tuple[list[str], tuple[str, ...]]:
    """The numeric variables with the commonest dimensions that include the `named`, and a note of the others."""
    asked = [asked] if isinstance(asked, str) else list(asked or ())
    names = [ReadOptions(variable=name).chosen("variable", list(variables)) for name in asked] or list(variables)
    dims_of = {name: frozenset(variables[name].dims) for name in names if _holds_numbers(variables[name])}
    counts = Counter(dims_of.values())
    usual = max(counts, key=lambda dims: (len(named & dims), len(dims) > 2, counts[dims], len(dims)), default=None)
    kept = [name for name, dims in dims_of.items() if dims == usual]
    others = listed([name for name in names if name not in kept])
    if not kept or (others and asked):
        raise InputError(f"Layers must be numbers with the same dimensions, but {others} is not. Change variable=.")
    return kept, (f"Left out {others}: layers must be numbers with the same dimensions.",) if others else ()


def _holds_numbers(array: Any) -> bool:
    """Dates in a file are numbers, with units such as "days since 2000"."""
    return array.dtype.kind in "biuf" and " since " not in str(array.attrs.get("units"))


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
