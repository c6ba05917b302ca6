"""HDF5 files, whose arrays stay in them until they are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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
        with self.location.open() as raw, require("h5py", "anndata").File(raw) as file:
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
    h5py, stamp = require("h5py", "anndata"), location.stamp
    with unreadable_as(kind), location.open() as raw, h5py.File(raw) as root:
        yield Hdf5(root, location, stamp)


def table_of(group: Any, size: int) -> pd.DataFrame:
    """The members of a group that have one value per item."""
    members = {name: member for name, member in group.items() if getattr(member, "shape", None) == (size,)}
    columns = {name: own.asstr("utf-8")[:] if own.dtype.kind in "OS" else own[:] for name, own in members.items()}
    return pd.DataFrame(columns, range(size))
