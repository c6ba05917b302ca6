"""Arrays that move to an unnamed temporary file when they are large."""

import math
import shutil
import tempfile
from typing import Any

import numpy as np

from dcc.errors import InputError

IN_MEMORY_BYTES = 2**25


def empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    # A mapped file that outgrows its disk kills the process without a message.
    folder = tempfile.gettempdir()
    if size > shutil.disk_usage(folder).free:
        raise InputError(f"This needs {size / 1e9:.1f} GB in {folder}. Set TMPDIR to a folder with room.")
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


class Growing:
    """A flat array whose length is known only once it is written."""

    def __init__(self, dtype: Any) -> None:
        self._dtype = np.dtype(dtype)
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115

    def extend(self, values: np.ndarray) -> None:
        self._file.write(np.ascontiguousarray(values, self._dtype).reshape(-1).data)

    def finish(self) -> np.ndarray:
        with self._file as file:
            size = file.tell()
            file.seek(0)
            if size <= IN_MEMORY_BYTES:
                return np.frombuffer(bytearray(file.read()), self._dtype)
            return np.asarray(np.memmap(file, self._dtype, "r+"))
