"""Noticing that an input was changed while it was in use."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from dcc._utils.errors import InputError
from dcc.storage.location import Location

# Listing a store's files is kept to about this share of the time.
_TIME_SHARE = 0.01
_METADATA_FILES = ("zarr.json", ".zarray", ".zattrs")


@dataclass(frozen=True)
class Opened:
    """A file or store that is read as it is needed, with its size, or the stamps of its metadata, when opened."""

    location: Location
    outline: tuple[int | str, ...]

    @classmethod
    def at(cls, location: Location) -> "Opened":
        location = location.container
        if location.is_file():
            return cls(location, (location.fs.size(location.path),))
        files = [location / name for name in _METADATA_FILES]
        return cls(location, tuple(file.stamp for file in files if file.exists()))

    def check(self) -> None:
        if Opened.at(self.location) != self:
            raise InputError(f"{self.location} was replaced or deleted after it was opened. Open it again.")


class Watch:
    """Zarr reads a deleted chunk as zeros and a rewritten one as it is, so every file's size and date are compared."""

    def __init__(self, inputs: Sequence[Opened]) -> None:
        self._stamps = [(opened.location, opened.location.stamp) for opened in inputs]
        self._next_time = 0.0
        for opened in inputs:
            opened.check()

    def check(self) -> None:
        start = time.monotonic()
        for location, stamp in self._stamps:
            if location.stamp != stamp:
                raise InputError(
                    f"{location} was changed or deleted while it was being read, so the result would be wrong. "
                    "Leave it as it is, and start again."
                )
        self._next_time = start + (time.monotonic() - start) / _TIME_SHARE

    def check_if_due(self) -> None:
        if time.monotonic() >= self._next_time:
            self.check()


@contextmanager
def watching(inputs: Sequence[Opened]) -> Iterator[Watch]:
    """A change is reported at the end at the latest, and in place of any error that it caused."""
    watch = Watch(inputs)
    try:
        yield watch
    except Exception:
        watch.check()
        raise
    watch.check()
