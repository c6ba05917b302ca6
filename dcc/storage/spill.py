"""Arrays that move to an unnamed temporary file when they are large."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dcc._utils.errors import InputError
from dcc.storage.location import Location

IN_MEMORY_BYTES = 2**25
# Work on a value of every row goes by pieces of this many, so that its temporaries stay small.
PIECE_ITEMS = 2**18
# A table may grow dozens of columns at once.
_SPOOLED_BYTES = 2**22
# Arrow's default pool reserves gigabytes of address space, which counts against `ulimit -d`.
POOL = pa.system_memory_pool()
# Those of the fits under way. A fit has threads of its own, so they are kept for the whole process.
_SCRATCH_FOLDERS: list[str] = []


@contextmanager
def spilling_to(scratch: Location | None) -> Iterator[None]:
    """Only a local file can be mapped."""
    folders = [scratch.url] if scratch and scratch.is_local else []
    _SCRATCH_FOLDERS.extend(folders)
    try:
        yield
    finally:
        for folder in folders:
            _SCRATCH_FOLDERS.remove(folder)


def _folder() -> str:
    os.makedirs(folder := [tempfile.gettempdir(), *_SCRATCH_FOLDERS][-1], exist_ok=True)
    return folder


def check_room(size: int) -> None:
    """A mapped file that outgrows its disk kills the process without a message."""
    if size > (free := shutil.disk_usage(_folder()).free):
        advice = "Choose a scratch folder" if _SCRATCH_FOLDERS else "Set TMPDIR to a folder"
        raise InputError(
            f"This needs at least {size / 1e6:,.0f} MB in {_folder()}, where {free / 1e6:,.0f} MB are free. "
            f"{advice} with room."
        )


def empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    check_room(size)
    with tempfile.TemporaryFile(dir=_folder()) as file:
        # An unwritten file takes no room, which the next one's check would count as free.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def pieces(n_items: int) -> list[slice]:
    """There is always one."""
    return [slice(start, min(start + PIECE_ITEMS, n_items)) for start in range(0, max(n_items, 1), PIECE_ITEMS)]


def by_pieces(function: Callable[..., np.ndarray], *arrays: Any) -> np.ndarray:
    """`function(*arrays)`, for one that takes each item on its own."""
    first, *others = pieces(len(arrays[0]))
    begun = function(*(array[first] for array in arrays))
    if not others:
        return begun
    whole = empty((len(arrays[0]), *begun.shape[1:]), begun.dtype)
    whole[first] = begun
    for piece in others:
        whole[piece] = function(*(array[piece] for array in arrays))
    return whole


def detached(values: Any) -> Any:
    """An array that no longer needs its store. Long text is not turned into Python's objects."""
    if isinstance(values, np.ndarray) or len(values) <= PIECE_ITEMS:
        return values[:]
    if isinstance(values, Texts):
        return values
    if values.dtype.kind in "OUT":
        texts = GrowingTexts()
        for piece in pieces(len(values)):
            texts.extend(pa.array(values[piece].tolist(), pa.string(), memory_pool=POOL))
        return texts.finish()
    numbers = empty(values.shape, values.dtype)
    for piece in pieces(len(values)):
        numbers[piece] = values[piece]
    return numbers


class Growing:
    """A flat array whose length is known only once it is written."""

    def __init__(self, dtype: Any) -> None:
        self._dtype = np.dtype(dtype)
        self._file = tempfile.SpooledTemporaryFile(_SPOOLED_BYTES, dir=_folder())  # noqa: SIM115

    def extend(self, values: np.ndarray) -> None:
        flat = np.ascontiguousarray(values, self._dtype).reshape(-1)
        if self._file.tell() + flat.nbytes > _SPOOLED_BYTES:
            check_room(flat.nbytes + _SPOOLED_BYTES)
        self._file.write(flat.data)

    def finish(self) -> np.ndarray:
        with self._file as file:
            size = file.tell()
            file.seek(0)
            if size <= _SPOOLED_BYTES:
                return np.frombuffer(bytearray(file.read()), self._dtype)
            return np.asarray(np.memmap(file, self._dtype, "r+"))


@dataclass(frozen=True)
class Texts:
    """Strings in Arrow's layout, which become Python objects only when they are sliced."""

    offsets: np.ndarray
    content: np.ndarray
    dtype = np.dtype(object)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, items: slice | np.ndarray) -> np.ndarray:
        whole = pa.LargeStringArray.from_buffers(len(self), pa.py_buffer(self.offsets), pa.py_buffer(self.content))
        if isinstance(items, slice):
            return np.array(whole[items].to_pylist(), object)
        return np.array(pc.take(whole, items, memory_pool=POOL).to_pylist(), object)


class GrowingTexts:
    def __init__(self) -> None:
        self._offsets, self._content, self._size = Growing(np.int64), Growing(np.uint8), 0
        self._offsets.extend(np.zeros(1))

    def extend(self, texts: pa.StringArray) -> None:
        _, offsets, content = texts.buffers()
        ends = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset).astype(np.int64)
        self._offsets.extend(ends[1:] - ends[0] + self._size)
        self._content.extend(np.frombuffer(content or b"", np.uint8)[ends[0] : ends[-1]])
        self._size += int(ends[-1] - ends[0])

    def finish(self) -> Texts:
        return Texts(self._offsets.finish(), self._content.finish())
