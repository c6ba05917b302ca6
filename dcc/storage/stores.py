"""Zarr stores that are versioned, checksummed, and either whole or refused."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from dcc.errors import InputError
from dcc.storage.chunk_files import ChunkFiles
from dcc.storage.location import Location

FORMAT_VERSION = 1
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

    @cached_property
    def _files(self) -> ChunkFiles | None:
        store = getattr(self.array, "store", None)
        return ChunkFiles.of(self.array, store._store if isinstance(store, _EveryChunkPresent) else store)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, selection: Any) -> np.ndarray:
        try:
            whole = self._files.read(selection) if isinstance(selection, slice) and self._files else None
            return self.array[selection] if whole is None else whole
        except InputError:
            raise
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"{self.origin} is damaged or unreadable ({error}). Write it again.") from error


def is_zarr(location: Location) -> bool:
    return any((location / name).exists() for name in ("zarr.json", ".zarray", ".zgroup"))


def open_node(location: Location) -> Any:
    """Open any Zarr array or group for reading."""
    if not location.exists():
        raise InputError(f"{location} does not exist. Check the path.")
    if not is_zarr(location):
        raise InputError(f"{location} is not a Zarr store, or it was never completely written.")
    store = _zarr_store(location, read_only=True)
    try:
        node = zarr.open(store, mode="r")
        header = header_of(node)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{location} is damaged or unreadable ({error}).") from error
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
    return (header_of(open_node(location)) or {}).get("kind") if is_zarr(location) else None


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


def check_output(location: Location, overwrite: bool) -> None:
    """Refuse now an output that would be refused after the work is done."""
    if location.exists() and (location.children() or not location.fs.isdir(location.url)):
        if not is_zarr(location):
            raise InputError(f"{location} exists and is not a Zarr store, so it is kept. Choose another path.")
        if not overwrite:
            raise InputError(f"{location} already exists. Pass overwrite=True (--overwrite) to replace it.")
    probe = location.temporary_sibling()
    with write_errors(location):
        probe.write_bytes(b"dcc")
        probe.remove()


@contextmanager
def write_errors(location: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {location}: {error.strerror or error}.") from error


@contextmanager
def new_store(location: Location, kind: str, overwrite: bool, **header: Any) -> Iterator[Any]:
    """A group to fill. It replaces what is at `location` only once it is whole."""
    check_output(location, overwrite)
    # An object store cannot rename, so there a new store is written in place and marked last.
    draft = location.temporary_sibling() if location.is_local or location.exists() else location
    header = {"kind": kind, "format_version": FORMAT_VERSION, "write_id": uuid.uuid4().hex, **header}
    with write_errors(location):
        try:
            store = _zarr_store(draft, read_only=False)
            group = zarr.create_group(store, zarr_format=3, attributes={"dcc": header})
            yield group
            group.attrs["dcc"] = {**header, "complete": True}
        except BaseException:
            with suppress(OSError):
                draft.remove()
            raise
        if draft != location:
            _publish(draft, location)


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


def _zarr_store(location: Location, read_only: bool) -> Any:
    if location.is_local:
        return LocalStore(location.url, read_only=read_only)
    return FsspecStore.from_url(location.url, storage_options=location.options, read_only=read_only)


def _publish(draft: Location, location: Location) -> None:
    if location.is_local:
        earlier = location.temporary_sibling()
        if location.exists():
            os.rename(location.url, earlier.url)
        os.rename(draft.url, location.url)
        earlier.remove()
        return
    fs = location.fs
    (location / "zarr.json").remove()
    location.remove()
    names = [path.rpartition(f"{draft.name}/")[2] for path in fs.find(draft.url)]
    for name in sorted(names, key=lambda name: name == "zarr.json"):
        fs.cp_file((draft / name).url, (location / name).url)
    draft.remove()
