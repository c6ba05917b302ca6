"""HDF5 files, whose arrays stay in them until they are read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError, unreadable_as
from dcc._utils.optional import require
from dcc.io.formats.zarr_stores import read_chunked, read_compressed
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import default_block_rows
from dcc.storage.location import Location
from dcc.storage.stores import StoredArray


@dataclass(frozen=True)
class _Hdf5Array:
    """Opens its file for each read, so that workers can too, and the user stays free to write results to it."""

    location: Location
    path: str
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]
    stamp: str

    def __getitem__(self, selection: Any) -> np.ndarray:
        if self.location.stamp != self.stamp:
            raise InputError(f"{self.location} was changed after it was opened. Open it again.")
        with _opened(self.location) as file:
            return file[self.path][selection]


@dataclass(frozen=True)
class Hdf5:
    """An open file. The matrices that it gives outlive it."""

    root: Any
    location: Location
    stamp: str

    def dense(self, dataset: Any) -> Matrix:
        return read_chunked(self._lazy(dataset), self.location)

    def sparse(self, datasets: list[Any], shape: Any, is_by_rows: bool = True) -> Matrix:
        """From `indptr`, `indices` and `data`."""
        return read_compressed(list(map(self._lazy, datasets)), shape, is_by_rows, self.location)

    def _lazy(self, dataset: Any) -> StoredArray:
        chunks = dataset.chunks or (default_block_rows(dataset.shape[-1] or 1), *dataset.shape[1:])
        array = _Hdf5Array(self.location, dataset.name, dataset.shape, dataset.dtype, chunks, self.stamp)
        return StoredArray(array, str(self.location))


@contextmanager
def open_hdf5(location: Location, kind: str) -> Iterator[Hdf5]:
    stamp = location.stamp
    with _opened(location, kind) as root:
        try:
            yield Hdf5(root, location, stamp)
        except KeyError as error:
            raise InputError(f"it is HDF5, but lacks a part of {kind} ({error}).") from error


@contextmanager
def _opened(location: Location, kind: str = "HDF5") -> Iterator[Any]:
    h5py = require("h5py", "anndata")
    _register_compressions()
    with location.open() as raw:
        with unreadable_as(kind):
            root = h5py.File(raw)
        try:
            with root:
                yield root
        except OSError as error:
            if re.search("plugin|filter", str(error)):
                require("hdf5plugin", "anndata")
            raise


@cache
def _register_compressions() -> None:
    """Such as zstd. netCDF4 offers its own to every HDF5 library in the process, though they work only with its own."""
    with suppress(ImportError):
        import_module("hdf5plugin").register(force=True)


def table_of(group: Any, size: int) -> pd.DataFrame:
    """The members of a group that have one value per item."""
    members = {name: member for name, member in group.items() if getattr(member, "shape", None) == (size,)}
    columns = {name: own.asstr("utf-8")[:] if own.dtype.kind in "OS" else own[:] for name, own in members.items()}
    return pd.DataFrame(columns, range(size))
