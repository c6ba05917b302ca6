"""Reading a local Zarr chunk straight from its file. Zarr's own pipeline copies it twice more."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr
from numcodecs import blosc
from numcodecs.checksum32 import CRC32C


@dataclass(frozen=True)
class ChunkFiles:
    """Of a two-dimensional array in the layout that we write: chunks of whole rows, Blosc, then CRC32C."""

    folder: str
    chunk_shape: tuple[int, int]
    n_rows: int
    dtype: np.dtype

    @classmethod
    def of(cls, array: Any, store: Any) -> "ChunkFiles | None":
        if not isinstance(store, zarr.storage.LocalStore) or array.ndim != 2 or array.chunks[1] != array.shape[1]:
            return None
        codecs = [codec.to_dict() for codec in getattr(array.metadata, "codecs", ())]
        is_ours = [codec["name"] for codec in codecs] == ["bytes", "blosc", "crc32c"] and np.little_endian
        if not is_ours or codecs[0].get("configuration") != {"endian": "little"}:
            return None
        return cls(str(store.root / array.path / "c"), array.chunks, array.shape[0], array.dtype)

    def read(self, rows: slice) -> np.ndarray | None:
        """None unless `rows` are one chunk, and its file is there."""
        start, stop, step = rows.indices(self.n_rows)
        number, height = start // self.chunk_shape[0], self.chunk_shape[0]
        if (start, stop, step) != (number * height, min(start + height, self.n_rows), 1):
            return None
        try:
            content = np.fromfile(f"{self.folder}/{number}/0", np.uint8)
        except FileNotFoundError:
            return None
        _prefetch(f"{self.folder}/{number + 1}/0")
        chunk, packed = np.empty(self.chunk_shape, self.dtype), content[:-4]
        if len(packed) < 16 or CRC32C.checksum(packed) != int.from_bytes(content[-4:].tobytes(), "little"):
            raise ValueError(f"chunk {number} fails its checksum")
        # Blosc's header gives the sizes after and before decoding.
        if packed[4:16].view("<u4")[::2].tolist() != [chunk.nbytes, len(packed)]:
            raise ValueError(f"chunk {number} has the wrong size")
        blosc.decompress(packed, chunk)
        return chunk[: stop - start]


def _prefetch(path: str) -> None:
    """Have the disk fetch the next chunk while this one is worked on."""
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)
