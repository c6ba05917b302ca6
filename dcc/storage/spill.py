"""Arrays that move to an unnamed temporary file when they are large."""

import math
import shutil
import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dcc._utils.errors import InputError

IN_MEMORY_BYTES = 2**25
# A table may grow dozens of columns at once.
_SPOOLED_BYTES = 2**22
# Arrow's default pool reserves gigabytes of address space, which counts against `ulimit -d`.
POOL = pa.system_memory_pool()


def check_room(size: int) -> None:
    """A mapped file that outgrows its disk kills the process without a message."""
    folder = tempfile.gettempdir()
    if size > shutil.disk_usage(folder).free:
        raise InputError(f"This needs at least {size / 1e9:,.1f} GB in {folder}. Set TMPDIR to a folder with room.")


def empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    check_room(size)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


class Growing:
    """A flat array whose length is known only once it is written."""

    def __init__(self, dtype: Any) -> None:
        self._dtype = np.dtype(dtype)
        self._file = tempfile.SpooledTemporaryFile(_SPOOLED_BYTES)  # noqa: SIM115

    def extend(self, values: np.ndarray) -> None:
        flat = np.ascontiguousarray(values, self._dtype).reshape(-1)
        check_room(flat.nbytes)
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

    def __getitem__(self, items: slice) -> np.ndarray:
        whole = pa.LargeStringArray.from_buffers(len(self), pa.py_buffer(self.offsets), pa.py_buffer(self.content))
        return np.array(whole[items].to_pylist(), object)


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
