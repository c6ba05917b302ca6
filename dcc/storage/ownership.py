"""The one rule for writing and removing.

dcc removes only what it can tell that it wrote, or the very output that it was told to overwrite, and never
touches an input. Nothing outside this module removes or replaces what a user could own.
"""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import fsspec.compression
import fsspec.utils

from dcc._utils.errors import InputError
from dcc._utils.signals import sigterm_as_interrupt, uninterrupted
from dcc.storage.location import DRAFT_ENDING, Location, local_paths, read_json, write_errors

# What `temporary_folder` names, as a pattern.
TEMPORARY_FOLDER = r"dcc-[0-9a-f]{32}"
_REMOVALS_AT_ONCE = 16


@dataclass(frozen=True)
class Output:
    """Leave to write to `location`, given before the work starts.

    `replaces` is the stamp of what the user agreed to overwrite, or None if nothing was there.
    """

    location: Location
    replaces: str | None
    write_id: str

    @classmethod
    def claim(
        cls, location: Location, *, inputs: Iterable[Location], overwrite: bool, is_store: bool = True
    ) -> "Output":
        """Refuse now an output that would be refused after the work is done."""
        for source in inputs:
            if _contains(location, source) or _contains(source, location):
                raise InputError(f"Cannot write to {location}: it overlaps the input {source}. Choose another path.")
        if not is_store and location.fs.isdir(location.url):
            raise InputError(f"{location} exists and is not a file, so it is kept. Choose another path.")
        if not location.is_vacant():
            if not (location.is_zarr() if is_store else location.fs.isfile(location.url)):
                kind = "a Zarr store" if is_store else "a file"
                raise InputError(f"{location} exists and is not {kind}, so it is kept. Choose another path.")
            if not overwrite:
                raise InputError(f"{location} already exists. Pass overwrite=True (--overwrite) to replace it.")
        with write_errors(location), temporary(location.draft()) as probe:
            probe.write_bytes(b"dcc")
        return cls(location, _occupant(location), uuid.uuid4().hex)

    def write_text(self, parts: str | Iterable[str]) -> None:
        """Compressed, if the name says so."""
        kind = fsspec.utils.infer_compression(self.location.name.lower())
        inner = {"filename": self.location.name.rpartition(".")[0]} if kind in ("gzip", "zip") else {}
        with self.building_file() as raw, fsspec.compression.compr[kind](raw, mode="w", **inner) as file:
            for part in [parts] if isinstance(parts, str) else parts:
                file.write(part.encode())

    @contextmanager
    def building_file(self) -> Iterator[IO[bytes]]:
        """As `building`, for one file."""
        with write_errors(self.location), temporary(self.location.draft(self.write_id)) as draft:
            with draft.fs.open(draft.path, "wb") as file:
                self._give_mode_to(draft)
                yield file
            self._check_replaceable()
            draft.fs.mv(draft.path, self.location.path)

    def _give_mode_to(self, draft: Location) -> None:
        """Before anything is written, so that what was private never lies open."""
        if self.location.is_local and self.location.exists():
            shutil.copymode(self.location.url, draft.url)

    @contextmanager
    def building(self) -> Iterator[Location]:
        """Where to write a store. It takes the output's place once the block has ended well, and else is removed."""
        draft = self.location.draft(self.write_id)
        # An object store cannot rename, so a new store there is written in place, and marked complete last.
        is_in_place = not self.location.is_local and self.location.is_vacant()
        place = self.location if is_in_place else draft
        with sigterm_as_interrupt(), write_errors(self.location):
            # A job that was killed while it saved has left one.
            _remove(draft)
            try:
                if self.location.is_local:
                    os.makedirs(draft.url)
                    self._give_mode_to(draft)
                yield place
                self._check_replaceable()
            except BaseException:
                _discard(place)
                raise
            if not is_in_place:
                with uninterrupted():
                    (_move if self.location.is_local else _copy)(draft, self.location)

    def own_header(self) -> dict[str, Any] | None:
        """Of the store at the output, if this very write made it."""
        match read_json(self.location / "zarr.json"):
            case {"attributes": {"dcc": {"write_id": self.write_id} as header}}:
                return header
        return None

    def _check_replaceable(self) -> None:
        if not self.own_header() and _occupant(self.location) not in (None, self.replaces):
            raise InputError(
                f"Something else was written to {self.location} in the meantime, so it is kept. "
                "Move it away, and try again."
            )


@dataclass(frozen=True)
class WorkFolder:
    """A folder that the user names, and in which dcc owns only the paths that match `pattern`."""

    location: Location
    pattern: str

    def owns(self, path: str) -> bool:
        return bool(re.fullmatch(f"({self.pattern})({DRAFT_ENDING}(/.*)?)?", path))

    def check_apart(self, others: Iterable[Location]) -> None:
        """Inputs and the output may lie in the folder, but neither around it nor among dcc's own files."""
        others = list(others)
        check_outside(self.location, others)
        for other in others:
            names = {*self.location.children(), *(parent.name for parent in _ancestors(other))}
            if any(self.owns(name) and _covers(self.location / name, other) for name in names):
                raise InputError(f"{other} is among the files that dcc keeps in {self.location}. Choose another path.")

    def clear(self, keep: Iterable[str] = (), keep_folder: bool = False) -> None:
        """Remove dcc's files but those in `keep`, and the folders that this leaves empty."""
        with uninterrupted():
            self._clear("", set(keep))
            if not keep_folder:
                _remove_if_empty(self.location)

    def _clear(self, path: str, keep: set[str]) -> None:
        folder = self.location / path if path else self.location
        # Those that tell whose folder it is go last, so that a removal that is killed can be finished.
        for name in sorted(folder.children(), key=lambda name: name.endswith(".json")):
            child, child_path = folder / name, f"{path}/{name}".removeprefix("/")
            if child_path in keep or not self.owns(child_path) or os.path.islink(child.url):
                continue
            if child.fs.isdir(child.url):
                self._clear(child_path, keep)
                _remove_if_empty(child)
            else:
                _remove(child)


def check_outside(folder: Location, others: Iterable[Location]) -> None:
    """Refuse to keep working files inside an input or the output."""
    for other in others:
        if _covers(other, folder):
            raise InputError(f"Working files in {folder} would lie inside {other}. Choose another folder.")


@contextmanager
def temporary(location: Location) -> Iterator[Location]:
    """For a location with a name that dcc made up: all that is written there goes when the block ends."""
    with sigterm_as_interrupt():
        try:
            yield location
        finally:
            _discard(location)


def temporary_folder(parent: Location | None, token: str) -> Location:
    return (parent or Location.of(tempfile.gettempdir())) / f"dcc-{token}"


def _occupant(location: Location) -> str | None:
    return None if location.is_vacant() else location.stamp


def _contains(outer: Location, inner: Location) -> bool:
    """As `_covers`, but where nothing exists, there is nothing to lose."""
    return _covers(outer, inner) and outer.exists()


def _covers(outer: Location, inner: Location) -> bool:
    """Whether `inner` is `outer` or lies in it, by any route, or links to something in it."""
    outer_places = {_identity(place) for place in _with_link_targets(outer)}
    inner_places = {ancestor.url: ancestor for place in _with_link_targets(inner) for ancestor in _ancestors(place)}
    return any(_identity(place) in outer_places for place in inner_places.values())


def _with_link_targets(location: Location) -> list[Location]:
    """A store is made of whatever its links lead to as well."""
    if not location.is_local or not location.is_zarr():
        return [location]
    links = filter(os.path.islink, local_paths(location.url))
    return [location, *(Location(os.path.realpath(link)) for link in links)]


def _ancestors(location: Location) -> Iterator[Location]:
    """Starting with `location` itself."""
    # A chained URL, such as zip://matrix.csv::data.zip, is stored where its last part says.
    if not location.is_local:
        location = Location.of(repr(location).rpartition("::")[2])
    yield location
    while location.parent != location and not location.parent.url.endswith(":/"):
        location = location.parent
        yield location


def _identity(location: Location) -> Hashable:
    """The same for all names of one file, whatever their links, mounts and letter case."""
    location = next(_ancestors(location))
    if not location.is_local:
        # Protocols have several spellings, such as s3 and s3a.
        return location.url.partition("://")[2].strip("/")
    with suppress(OSError):
        status = os.stat(location.url)
        return status.st_dev, status.st_ino
    return Path(location.url)


def _discard(location: Location) -> None:
    """While cleaning up, when a further fault would only hide the first."""
    with uninterrupted(), suppress(OSError, InputError):
        _remove(location)


def _remove(location: Location) -> None:
    if location.is_local:
        if os.path.isdir(location.url):
            shutil.rmtree(location.url)
        elif os.path.lexists(location.url):
            os.remove(location.url)
    elif location.exists():
        # fsspec's recursive removal would read a name such as "fit[1]" as a pattern.
        fs = location.fs
        found = fs.find(location.url, withdirs=True, detail=True)
        folders = {path for path, details in found.items() if details["type"] == "directory"}
        with ThreadPoolExecutor(_REMOVALS_AT_ONCE if fs.async_impl else 1) as pool:
            list(pool.map(fs.rm_file, found.keys() - folders))
        for folder in sorted(folders, reverse=True):
            _remove_if_empty(Location(fs.unstrip_protocol(folder), location.options))


def _remove_if_empty(folder: Location) -> None:
    # An object store has no folders but its buckets, and those are the user's.
    if not folder.fs.async_impl:
        with suppress(OSError):
            folder.fs.rmdir(folder.url)


def _move(draft: Location, location: Location) -> None:
    if not location.exists():
        os.rename(draft.url, location.url)
        return
    earlier = location.draft()
    os.rename(location.url, earlier.url)
    try:
        os.rename(draft.url, location.url)
    except OSError:
        os.rename(earlier.url, location.url)
        raise
    _remove(earlier)


def _copy(draft: Location, location: Location) -> None:
    """An object store cannot rename. The file that makes a store readable goes first, and comes back last."""
    fs = location.fs
    names = [path.rpartition(f"{draft.name}/")[2] for path in fs.find(draft.url)]
    _remove(location / "zarr.json")
    _remove(location)
    for name in sorted(names, key=lambda name: name == "zarr.json"):
        fs.cp_file((draft / name).url, (location / name).url)
    _remove(draft)
