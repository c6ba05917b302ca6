"""NumPy's files. They are read, not mapped: a mapped file that is shortened kills the process."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc._utils.errors import InputError, unreadable_as
from dcc.io.formats.three_way import Unfolded
from dcc.io.options import ReadOptions
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.sources import DenseSource, Relaid, blocks_of, copied
from dcc.storage.changes import Opened
from dcc.storage.location import Location


@dataclass(frozen=True)
class _NpyRows:
    """The array as the file lays it out, so transposed if it is in Fortran order."""

    path: str
    header: bytes
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, selection: slice | tuple[slice, slice]) -> np.ndarray:
        rows, columns = selection if isinstance(selection, tuple) else (selection, slice(None))
        start, stop, _ = rows.indices(self.shape[0])
        width = self.shape[1]
        with open(self.path, "rb") as file:
            header = file.read(len(self.header))
            values = np.fromfile(file, self.dtype, (stop - start) * width, offset=start * width * self.dtype.itemsize)
        if header != self.header or values.size != (stop - start) * width:
            raise InputError(f"{self.path} was changed after it was opened. Open it again.")
        return values.reshape(-1, width)[:, columns]


def read_npy(location: Location, options: ReadOptions) -> Matrix:
    options.allow("a NumPy file", "layer_dims")
    with location.as_local() as path, unreadable_as("a NumPy file of numbers"):
        mapped = np.lib.format.open_memmap(path, mode="r")
    if options.layer_dims is None:
        return _read_rows(mapped, location)
    unfolded = Unfolded.of(mapped, options.layer_dims)
    if mapped.flags.c_contiguous and unfolded.order == (0, 1, 2):
        return unfolded.with_layers(_read_rows(mapped.reshape(unfolded.shape), location))
    source = DenseSource(unfolded)
    return unfolded.with_layers(Matrix.unnamed(copied(blocks_of(source), source)))


def _read_rows(mapped: Any, location: Location) -> Matrix:
    check_shape(mapped.shape)
    if not location.is_local:
        # Nobody can shorten our copy, which lasts as long as its mapping.
        return Matrix.unnamed(DenseSource(mapped))
    rows = _NpyRows(location.url, location.fs.head(location.url, mapped.offset), mapped.shape, mapped.dtype)
    if mapped.flags.c_contiguous:
        source = DenseSource(rows)
    else:
        source = DenseSource(Relaid(replace(rows, shape=mapped.shape[::-1]), (1, mapped.shape[0]), transpose=True))
    return replace(Matrix.unnamed(source), opened=(Opened.at(location),))
