"""Zarr's store for a path or URL."""

import asyncio
from functools import partialmethod
from typing import Any

from fsspec.asyn import AsyncFileSystem
from zarr.storage import FsspecStore, LocalStore

from dcc.storage.location import Location


def zarr_store(location: Location, read_only: bool) -> Any:
    if location.is_local:
        return LocalStore(location.url, read_only=read_only)
    if location.is_over_ssh:
        return FsspecStore(_ConnectionPerThread(location), read_only, location.fs._strip_protocol(location.url))
    return FsspecStore.from_url(location.url, storage_options=location.fresh_options, read_only=read_only)


class _ConnectionPerThread(AsyncFileSystem):
    """Zarr calls from many threads, and an SFTP connection serves one. fsspec keeps a file system for each."""

    cachable = False

    def __init__(self, location: Location) -> None:
        super().__init__(asynchronous=True)
        self._location = location

    async def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        return await asyncio.to_thread(lambda: getattr(self._location.fs, method)(*arguments, **options))

    _cat_file, _info, _ls = partialmethod(_call, "cat_file"), partialmethod(_call, "info"), partialmethod(_call, "ls")
