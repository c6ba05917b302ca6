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
from dcc.io.formats.cube_values import Decoded, decoded
from dcc.io.formats.cube_variables import (
    VARIABLE,
    Cube,
    Dims,
    axes_of,
    chosen_cube,
    matrices_of,
    variable_of,
    with_georeference,
)
from dcc.io.options import ReadOptions
from dcc.matrix.blocks import with_gaps
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names
from dcc.matrix.sources import BLOCK_CELLS, DenseSource
from dcc.matrix.stacked_index import Coordinate, StackedIndex
from dcc.storage import spill


def read_xarray(source: Any, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    if not hasattr(source, "data_vars"):
        return read_cube(Cube([source]), options, codes)
    variables = {name: source[name] for name in matrices_of(source, options)}
    cube = chosen_cube(variables, lambda name: with_georeference(variable_of(source, name), source), options)
    return read_cube(cube, replace(options, variable=None), codes)


def read_cube(cube: Cube, options: ReadOptions, codes: tuple[float, ...]) -> Matrix:
    """Where several dimensions form an axis, its items with no value at all are skipped. That takes two passes."""
    options.allow("a cube", "row_dims", "column_dims", "layer_dims")
    row_dims, column_dims, layer_dims = axes_of(tuple(cube.sizes), options)
    axes = [row_dims, column_dims + layer_dims]
    shape = tuple(math.prod(cube.sizes[dim] for dim in dims) for dims in axes)
    check_shape(shape)
    spill.check_room(math.prod(shape))
    layers = [decoded(array) for array in cube.arrays]
    is_kept = [np.full(size, len(dims) == 1) for size, dims in zip(shape, (row_dims, column_dims), strict=True)]
    for rows, columns, tile in _tiles(cube, layers, axes, codes) if len(row_dims + column_dims) > 2 else ():
        is_observed = ~np.isnan(tile)
        is_kept[0][rows] |= is_observed.any(axis=1)
        is_kept[1][columns] |= is_observed.any(axis=0)
    kept = [np.flatnonzero(chosen) for chosen in is_kept]
    if not all(map(len, kept)):
        raise InputError("Every cell of the cube is missing.")
    values = spill.empty((len(kept[0]), len(kept[1])), np.result_type(*(layer.fills for layer in layers)))
    for rows, columns, tile in _tiles(cube, layers, axes, codes):
        chosen = is_kept[0][rows], is_kept[1][columns]
        values[np.ix_(kept[0].searchsorted(rows[chosen[0]]), kept[1].searchsorted(columns[chosen[1]]))] = tile[
            np.ix_(*chosen)
        ]
    notes = tuple(
        f"Skipped {len(every) - len(chosen):,} of {len(every):,} {noun} ({', '.join(dims)}) that hold no value."
        for noun, dims, every, chosen in zip(("rows", "columns"), axes, is_kept, kept, strict=True)
        if len(chosen) < len(every)
    )
    reading = {"row_dims": row_dims, "column_dims": column_dims, "layer_dims": layer_dims, "variable": cube.variable}
    layout = {"n_layer_dims": len(layer_dims), "opened_with": {name: own for name, own in reading.items() if own}}
    names = _names(cube, axes[0], kept[0]), _names(cube, axes[1], kept[1], **layout)
    return Matrix(DenseSource(values), *names, notes=sum((layer.notes for layer in layers), cube.notes) + notes)


def _tiles(
    cube: Cube, layers: list[Decoded], axes: list[Dims], codes: tuple[float, ...]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Pieces made of whole chunks, each as a matrix with its flat row and column positions."""
    from dask.array.core import normalize_chunks

    first = cube.arrays[0]
    stored = first.chunks or tuple(first.encoding.get("preferred_chunks", {}).get(dim, 1) for dim in first.dims)
    sizes = normalize_chunks("auto", first.shape, 8 * BLOCK_CELLS // len(cube.arrays), np.dtype(np.float64), stored)
    cuts = [[slice(*ends) for ends in itertools.pairwise(np.cumsum([0, *lengths]).tolist())] for lengths in sizes]
    order = [list(cube.sizes).index(dim) for dim in axes[0] + axes[1]]

    with bar("flattening", math.prod(cube.sizes.values()), " cells") as progress:
        for piece in itertools.product(*cuts):
            where = dict(zip(first.dims, piece, strict=True))
            parts = [with_gaps(layer.read(where, first.dims), codes) for layer in layers]
            spans = {VARIABLE: slice(0, len(cube.arrays))} | where
            rows, columns = (_flat_positions({dim: spans[dim] for dim in dims}, cube.sizes) for dims in axes)
            tile = np.stack(parts, axis=-1) if cube.names else parts[0]
            yield rows, columns, tile.transpose(order).reshape(len(rows), len(columns))
            progress.update(tile.size)


def _flat_positions(spans: dict[str, slice], sizes: Any) -> np.ndarray:
    places = np.ix_(*(range(span.start, span.stop) for span in spans.values()))
    return np.ravel(np.ravel_multi_index(places, [sizes[dim] for dim in spans]))


def _names(cube: Cube, dims: Dims, kept: np.ndarray, **layout: Any) -> Names:
    found = (
        _coordinate(str(name), coordinate.variable)
        for name, coordinate in cube.coordinates.items()
        if set(coordinate.dims) <= set(dims)
    )
    coordinates, shape = tuple(filter(None, found)), tuple(cube.sizes[dim] for dim in dims)
    index = StackedIndex(dims, shape, kept, coordinates, georeference=cube.georeference, **layout)
    labels = _labels(cube, dims[0], coordinates) if len(dims) == 1 else None
    names = Names(len(kept)) if labels is None else Names.of(labels)
    return replace(names, stacked_index=index)


def _labels(cube: Cube, dim: str, coordinates: tuple[Coordinate, ...]) -> pd.Index | None:
    """A dimension's own coordinate, or else the only text that tells its items apart, as the names of stations do."""
    texts = {own.name: pd.Index(own.values) for own in coordinates if own.dims and own.values[:0].dtype == object}
    if dim in cube.coordinates.indexes:
        return texts.get(dim, cube.coordinates.indexes[dim])
    distinct = [text for text in texts.values() if text.is_unique]
    return distinct[0] if len(distinct) == 1 else None


def _coordinate(name: str, variable: Any) -> Coordinate | None:
    """Dates of a model's calendar are kept as CF numbers. Other objects cannot be stored, so they are left out."""
    is_encoded = type(variable.values.flat[0]).__module__.startswith("cftime")
    if is_encoded:
        # xarray reads some units, such as months, in which it cannot write.
        variable = variable.to_base_variable().copy()
        variable.encoding = {}
        variable = require("xarray", "xarray").coders.CFDatetimeCoder().encode(variable)
    values = variable.values.ravel()
    if pd.api.types.infer_dtype(values) == "bytes":
        values = np.char.strip(np.char.decode(values.astype(bytes), "utf-8", "replace"))
    if values.dtype.kind not in "biufmM":
        if pd.api.types.infer_dtype(values) != "string":
            return None
        values = np.array(values.tolist(), object)
    attributes = {
        str(key): value if isinstance(value, str) else np.asarray(value).tolist()
        for key, value in variable.attrs.items()
        if isinstance(value, str) or _is_numeric(value)
    }
    return Coordinate(name, variable.dims, values, attributes, is_encoded)


def _is_numeric(value: Any) -> bool:
    """One number or several, such as a projection's standard parallels."""
    parts = value if isinstance(value, list | tuple) else np.atleast_1d(value)
    return all(isinstance(part, int | float | np.integer | np.floating) for part in parts)
