"""A local path or an fsspec URL."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any

import fsspec
import fsspec.utils

from dcc._utils.errors import InputError

PathLike = str | os.PathLike[str]
# What `Location.draft` adds to a name, as a pattern.
DRAFT_ENDING = r"\.partial-[0-9a-f]{8}"
_BEST_COMPRESSION = 10**4


@dataclass(frozen=True, repr=False)
class Location:
    """Where something is stored. Printing one never shows credentials."""

    url: str
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, path: PathLike, options: dict[str, Any] | None = None) -> "Location":
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"Expected a path or URL, not {path!r}.")
        url = os.fspath(path).removeprefix("file://").removeprefix("local://")
        if "://" in url:
            return cls(url.rstrip("/"), dict(options or {}))
        # Workers have a working directory of their own.
        return cls(str(Path(url).expanduser().resolve()))

    def __repr__(self) -> str:
        return self.url if self.is_local else re.sub(r"(?<=://)[^/]*@|\?.*", "", self.url)

    def __truediv__(self, name: str) -> "Location":
        return replace(self, url=str(self._path / name) if self.is_local else f"{self.url}/{name}")

    @property
    def _path(self) -> PurePath:
        """A local path is absolute, so its first character tells which system's it is."""
        return PurePosixPath(self.url) if self.url.startswith("/") else PureWindowsPath(self.url)

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def name(self) -> str:
        return self._path.name if self.is_local else repr(self).rpartition("/")[2]

    @property
    def suffix(self) -> str:
        """The name's ending in lower case, without that of any compression."""
        *_, ending, last = ["", "", *self.name.lower().split(".")[1:]]
        return ending if self.is_compressed else last

    @property
    def is_compressed(self) -> bool:
        return fsspec.utils.infer_compression(self.name.lower()) is not None

    @property
    def stamp(self) -> str:
        """Changes when the file does, or any file in the folder. It is the same on every machine that shares it."""
        if self.is_local:
            versions = [_version(path) for path in local_paths(self.url) if not os.path.isdir(path)]
        else:
            versions = [str(details) for details in self.fs.find(self.url, detail=True).values()]
        return hashlib.sha256(repr(sorted(versions)).encode()).hexdigest()

    @property
    def parent(self) -> "Location":
        return replace(self, url=str(self._path.parent) if self.is_local else self.url.rpartition("/")[0])

    def with_ending(self, ending: str) -> "Location":
        """Beside this one, under a longer name."""
        return replace(self, url=self.url + ending)

    def check_could_hold(self, n_values: int) -> None:
        """Refuse a header that claims more values than the file has room for."""
        if n_values > (size := self.fs.size(self.url)) * (_BEST_COMPRESSION if self.is_compressed else 1):
            raise InputError(f"{self} claims {n_values:,} values, in {size:,} bytes. It is truncated or damaged.")

    @property
    def fs(self) -> Any:
        try:
            # Listings go stale when other processes write.
            return fsspec.core.url_to_fs(self.url, **{"use_listings_cache": False, **self.options})[0]
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot reach {self}: {error}") from None

    def exists(self) -> bool:
        fs = self.fs
        try:
            return bool(fs.exists(self.url))
        except Exception as error:
            # Each back end has errors of its own for a refused connection or missing credentials.
            raise InputError(
                f"Cannot reach {self} ({type(error).__name__}). Check the URL and storage_options."
            ) from None

    def children(self) -> list[str]:
        if not self.fs.isdir(self.url):
            return []
        return sorted(path.rstrip("/").rpartition("/")[2] for path in self.fs.ls(self.url, detail=False))

    def is_vacant(self) -> bool:
        """Whether nothing is here, or only an empty folder."""
        return not self.exists() or (self.fs.isdir(self.url) and not self.children())

    def is_zarr(self) -> bool:
        return any((self / name).exists() for name in ("zarr.json", ".zarray", ".zgroup"))

    def draft(self, write_id: str | None = None) -> "Location":
        """Where a replacement is built."""
        return self.with_ending(f".partial-{(write_id or uuid.uuid4().hex)[:8]}")

    def read_bytes(self) -> bytes:
        return self.fs.cat_file(self.url)

    def write_bytes(self, content: bytes) -> None:
        """Write the whole of `content`, or leave what was there."""
        if not self.is_local:
            self.fs.pipe_file(self.url, content)
            return
        partial = Path(self.draft().url)
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(self.url)
        finally:
            partial.unlink(missing_ok=True)


def read_json(location: Location) -> Any:
    """None for a file that is absent, or is not JSON."""
    try:
        return json.loads(location.read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None


def local_paths(top: str) -> Iterator[str]:
    """`top` and every path below it, through links too."""
    yield top
    visited = set()
    for folder, folders, files in os.walk(top, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders.sort()
        yield from (os.path.join(folder, name) for name in folders + files)


def _version(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return f"{path} is gone"
    return f"{path} {status.st_size} {status.st_mtime_ns}"


@contextmanager
def write_errors(location: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {location}: {error.strerror or error}.") from error
