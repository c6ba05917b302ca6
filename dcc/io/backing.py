"""The files and stores behind an input, found without reading it, so that no output can take their place."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import zarr

from dcc._utils.errors import InputError
from dcc.io.formats import matrix_market, tenx, zarr_stores
from dcc.io.several import is_by_name
from dcc.matrix.matrix import Matrix
from dcc.storage.location import Location
from dcc.storage.stores import open_node


def inputs_of(X: Any, storage_options: dict[str, Any] | None = None) -> tuple[Location, ...]:
    if isinstance(X, Matrix):
        return X.inputs
    if is_by_name(X):
        return tuple(place for own in X.values() for place in inputs_of(own, storage_options))
    is_path = isinstance(X, str | os.PathLike)
    places = [Location.of(X, storage_options)] if is_path else backing_of(X)
    return tuple(part for place in places for part in _read_with(place.container))


def backing_of(X: Any) -> Iterator[Location]:
    """What an object reads its values from, as far as it shows."""
    package = type(X).__module__.partition(".")[0]
    if isinstance(X, np.ndarray):
        while not isinstance(X, np.memmap) and isinstance(X.base, np.ndarray):
            X = X.base
        if isinstance(X, np.memmap) and isinstance(X.filename, str | os.PathLike):
            yield Location.of(X.filename)
    elif isinstance(X, zarr.Array | zarr.Group):
        if location := zarr_stores.location_of(X):
            yield location
        elif isinstance(X.store, zarr.storage.FsspecStore):
            yield Location.of(X.store.fs.unstrip_protocol(f"{X.store.path}/{X.path}"), _options_of(X.store.fs))
    elif package == "dask" and hasattr(X, "chunks"):
        # The arrays that a graph starts from are layers of their own.
        for layer in X.dask.layers.values():
            for task in layer.values() if len(layer) == 1 else ():
                yield from backing_of(getattr(task, "value", task))
    elif package == "xarray":
        yield from _xarray_backing(X)
    elif package == "mudata" and X.isbacked:
        yield Location.of(X.filename)
    elif package == "anndata" and hasattr(X, "layers"):
        if X.isbacked:
            yield Location.of(X.filename)
        else:
            for values in (X.X, *X.layers.values()):
                yield from backing_of(values)


def _xarray_backing(X: Any) -> Iterator[Location]:
    if isinstance(source := getattr(X, "encoding", {}).get("source"), str):
        yield Location.of(source)
    elif hasattr(X, "data_vars"):
        for variable in X.data_vars.values():
            yield from backing_of(variable)
    else:
        # A variable of a Zarr store names no source, but wraps the store's array several times over.
        for name in ("_variable", "_data", "array", "_array"):
            if hasattr(X, name):
                yield from backing_of(getattr(X, name))
                return


def _options_of(fs: Any) -> dict[str, Any]:
    """Zarr makes a file system asynchronous, and wraps one that cannot be."""
    options = getattr(fs, "sync_fs", fs).storage_options
    return {name: value for name, value in options.items() if name != "asynchronous"}


def _read_with(location: Location) -> list[Location]:
    """A variable is read with its cube's coordinates, and a 10x matrix with its genes and barcodes."""
    if location.is_zarr():
        with suppress(InputError):
            if location.parent.is_zarr() and zarr_stores.is_variable(open_node(location)):
                return [location.parent]
        return [location]
    matrices = [location / name for name in matrix_market.matrix_files(location)] or [location]
    return [*matrices, *(table for matrix in matrices for table in tenx.name_files(matrix).values())]
