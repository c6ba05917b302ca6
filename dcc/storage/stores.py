"""Zarr stores that are versioned, checksummed, and either whole or refused."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from json import JSONDecodeError
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.core.sync import sync
from zarr.storage import WrapperStore

from dcc._utils.errors import InputError
from dcc._utils.limits import memory_limit
from dcc.storage.location import Location
from dcc.storage.ownership import Output
from dcc.storage.zarr_urls import zarr_store

FORMAT_VERSION = 9
_METADATA_FILES = {"zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"}
_CHUNK_BYTES = 2**22


class _EveryChunkPresent(WrapperStore):
    """Zarr reads a lost chunk as the fill value. We write every chunk, so a lost one is damage."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        content = await super().get(key, prototype, byte_range)
        if content is None and key.rpartition("/")[2] not in _METADATA_FILES:
            raise OSError(f"chunk {key} is missing")
        return content


@dataclass(frozen=True)
class StoredArray:
    """A Zarr array whose faults name its store."""

    array: Any
    origin: str

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, selection: Any) -> np.ndarray:
        try:
            return self.array[selection]
        except InputError:
            raise
        except MemoryError as error:
            raise InputError(f"Memory ran out while {self.origin} was read. {self._chunk_advice}") from error
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"{self.origin} is damaged or unreadable ({error}). Write it again.") from error

    def check_chunks_fit(self) -> None:
        # Zarr decodes a chunk whole, and copies it once.
        if 2 * self._chunk_bytes > (limit := memory_limit()):
            raise InputError(f"{self.origin} cannot be read in {limit / 1e9:.2f} GB of memory. {self._chunk_advice}")

    @property
    def _chunk_bytes(self) -> int:
        return math.prod(self.array.chunks) * self.dtype.itemsize

    @property
    def _chunk_advice(self) -> str:
        return (
            f"Its chunks hold {self._chunk_bytes / 1e9:.2f} GB each, and are decoded whole. "
            "Write it in smaller chunks, or use more memory."
        )


def open_node(location: Location) -> Any:
    """Open any Zarr array or group for reading."""
    if not location.exists():
        raise InputError(f"{location} does not exist. Check the path.")
    if not location.is_zarr():
        raise InputError(f"{location} is not a Zarr store, or it was never completely written.")
    store = zarr_store(location, read_only=True)
    try:
        node = zarr.open(store, mode="r")
        header = header_of(node)
    except (OSError, JSONDecodeError, UnicodeError, KeyError, RecursionError) as error:
        raise InputError(f"{location} is damaged or unreadable ({error}).") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"Zarr {zarr.__version__} does not understand the description of {location}: {error}"
        ) from error
    if header is None:
        return node
    if not header.get("complete"):
        raise InputError(f"{location} was never completely written. Write it again.")
    check_version(header, location)
    return zarr.open_group(_EveryChunkPresent(store), mode="r")


def header_of(node: Any) -> dict[str, Any] | None:
    """The attributes that mark a store as ours."""
    return node.attrs.get("dcc")


def kind_of(location: Location) -> str | None:
    """What a store of ours holds: "matrix" or "fit". None for anything else."""
    return (header_of(open_node(location)) or {}).get("kind") if location.is_zarr() else None


def check_write_id(location: Location, write_id: str) -> None:
    if (header_of(open_node(location)) or {}).get("write_id") != write_id:
        raise InputError(f"{location} was replaced after it was opened. Open it again.")


def check_version(header: dict[str, Any], location: Location) -> None:
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{location} has format version {header['format_version']}, and this dcc reads up to "
            f"{FORMAT_VERSION}. Upgrade dcc."
        )


def member(group: Any, name: str, origin: object) -> StoredArray:
    try:
        return StoredArray(group[name], str(origin))
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{origin} is damaged: its array {name!r} is unreadable. Write it again.") from error


@contextmanager
def new_store(output: Output, kind: str, **header: Any) -> Iterator[Any]:
    """A group to fill. It takes the output's place only once it is whole."""
    header = {"kind": kind, "format_version": FORMAT_VERSION, "write_id": output.write_id, **header}
    with output.building() as draft:
        try:
            group = zarr.create_group(zarr_store(draft, read_only=False), zarr_format=3, attributes={"dcc": header})
            yield group
            group.attrs["dcc"] = {**header, "complete": True}
        except BaseException:
            # Zarr writes on a thread of its own, which would bring back a draft that was removed under it.
            sync(_pending_writes())
            raise


async def _pending_writes() -> None:
    await asyncio.gather(*(asyncio.all_tasks() - {asyncio.current_task()}), return_exceptions=True)


def new_array(group: Any, name: str, shape: tuple[int, ...], dtype: Any, chunk_rows: int | None = None) -> Any:
    """An array chunked along its first axis only."""
    is_text = np.dtype(dtype).kind in "OUT"
    if chunk_rows is None:
        row_bytes = (32 if is_text else np.dtype(dtype).itemsize) * int(np.prod(shape[1:]))
        chunk_rows = _CHUNK_BYTES // max(row_bytes, 1)
    return group.create_array(
        name,
        shape=shape,
        dtype=str if is_text else dtype,
        chunks=tuple(max(size, 1) for size in (min(chunk_rows, shape[0]), *shape[1:])),
        compressors=[BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"), Crc32cCodec()],
        config={"write_empty_chunks": True},
    )


def put_array(group: Any, name: str, values: Any) -> None:
    """Copy `values`, which may be larger than memory, a chunk at a time."""
    array = new_array(group, name, values.shape, values.dtype)
    for start in range(0, len(values), array.chunks[0]):
        rows = slice(start, start + array.chunks[0])
        array[rows] = values[rows]
