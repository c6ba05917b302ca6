"""A local path or an fsspec URL."""

import hashlib
import json
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import IO, Any

import fsspec
import fsspec.utils

from dcc._utils.errors import InputError
from dcc._utils.signals import sigterm_as_interrupt

PathLike = str | os.PathLike[str]
# What `Location.draft` adds to a name, as a pattern.
DRAFT_ENDING = r"\.partial-[0-9a-f]{8}"
_ZARR_FILES = ("zarr.json", ".zarray", ".zgroup")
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
            # In a chain such as zip://a.csv::x.zip, the last link may be a local path.
            chain, is_chained, last = url.rpartition("::")
            if is_chained and "://" not in last.removeprefix("file://") and "[" not in chain:
                url = f"{chain}::file://{cls.of(last).url}"
            return cls(url.rstrip("/"), dict(options or {}))
        # Workers have a working directory of their own.
        return cls(str(Path(url).expanduser().resolve()))

    def __repr__(self) -> str:
        return self.url if self.is_local else re.sub(r"(?<=://)[^/]*@|\?.*", "", self.url)

    @property
    def path(self) -> str:
        """What `fs` knows it by. In a chain of URLs, that is the first to name a path."""
        return next((link for link in re.split(r"::(?=\w+(?:://|::))", self.url) if "://" in link), self.url)

    def _with_path(self, path: str) -> "Location":
        return replace(self, url=self.url.replace(self.path, path, 1))

    @property
    def container(self) -> "Location":
        """The archive that it is in, or else itself."""
        _, _, outer = self.url.partition(f"{self.path}::")
        return Location.of(outer, self.options.get(outer.partition("://")[0])).container if outer else self

    def __truediv__(self, name: str) -> "Location":
        if self.is_local:
            return replace(self, url=str(self._path / name))
        path, mark, query = (self.path, "", "") if self.can_be_listed else self.path.partition("?")
        return self._with_path(f"{path}{'/' * (not path.endswith('://'))}{name}{mark}{query}")

    @property
    def _path(self) -> PurePath:
        """A local path is absolute, so its first character tells which system's it is."""
        return PurePosixPath(self.url) if self.url.startswith("/") else PureWindowsPath(self.url)

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def name(self) -> str:
        return self._path.name if self.is_local else repr(Location(self.path)).rpartition("/")[2]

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
        if self.container != self:
            return self.container.stamp
        if self.is_local:
            versions = [_version(path) for path in local_paths(self.url) if not os.path.isdir(path)]
        elif not self.can_be_listed:
            versions = [_remote_version(self.fs.info(self.path))] if self.is_file() else []
        else:
            versions = list(map(_remote_version, self.fs.find(self.path, detail=True).values()))
        return hashlib.sha256(repr(sorted(versions)).encode()).hexdigest()

    @property
    def parent(self) -> "Location":
        if self.is_local:
            return replace(self, url=str(self._path.parent))
        protocol, _, inside = self.path.partition("://")
        return self._with_path(f"{protocol}://{inside.rpartition('/')[0]}")

    @property
    def can_be_listed(self) -> bool:
        """A web server need not say what a folder holds, or that it exists."""
        return not self.path.startswith(("http://", "https://"))

    def inside_zip(self) -> "Location":
        """The top of this archive."""
        options = {self.url.partition("://")[0]: self.options} if self.options else {}
        return Location.of(f"zip://::{self.url}", options)

    def with_ending(self, ending: str) -> "Location":
        """Beside this one, under a longer name."""
        return replace(self, url=self.url + ending)

    def check_could_hold(self, n_values: int) -> None:
        """Refuse a header that claims more values than the file has room for."""
        size = self.fs.size(self.path)
        if size is not None and n_values > size * (_BEST_COMPRESSION if self.is_compressed else 1):
            raise InputError(f"{self} claims {n_values:,} values, in {size:,} bytes. It is truncated or damaged.")

    @property
    def is_over_ssh(self) -> bool:
        return self.url.startswith(("sftp://", "ssh://"))

    @property
    def fresh_options(self) -> dict[str, Any]:
        """Listings go stale when other processes write. SFTP keeps none, and hands its options to SSH."""
        return self.options if self.is_over_ssh else {"use_listings_cache": False, **self.options}

    @property
    def fs(self) -> Any:
        try:
            return fsspec.core.url_to_fs(self.url, **self.fresh_options)[0]
        except Exception as error:
            # Each back end has errors of its own.
            raise InputError(f"Cannot reach {self}: {error}") from None

    def exists(self) -> bool:
        fs = self.fs
        try:
            return bool(fs.exists(self.path)) or (not self.can_be_listed and self._has_zarr_files(fs))
        except Exception as error:
            # Each back end has errors of its own for a refused connection or missing credentials.
            raise InputError(
                f"Cannot reach {self} ({type(error).__name__}). Check the URL and storage_options."
            ) from None

    def _has_zarr_files(self, fs: Any) -> bool:
        return any(fs.exists((self / name).path) for name in _ZARR_FILES)

    def is_file(self) -> bool:
        # On a web server, a folder's index is a file too.
        return bool(self.fs.isfile(self.path)) and (self.can_be_listed or not self._has_zarr_files(self.fs))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        # An archive closes with its file system, so that is held on to.
        fs = self.fs
        with fs.open(self.path, "rb") as file:
            yield file

    @contextmanager
    def as_local(self) -> Iterator[str]:
        """The path of the file, or of a temporary copy, for a library that reads only those."""
        if self.is_local:
            yield self.url
            return
        with sigterm_as_interrupt(), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            copy = os.path.join(folder, f"copy.{self.suffix}")
            self.fs.get_file(self.path, copy)
            yield copy

    def children(self) -> list[str]:
        fs = self.fs
        if not fs.isdir(self.path):
            return []
        paths = fs.ls(fs._strip_protocol(self.path), detail=False)
        return sorted(path.rstrip("/").rpartition("/")[2] for path in paths)

    def is_vacant(self) -> bool:
        """Whether nothing is here, or only an empty folder."""
        return not self.exists() or (self.fs.isdir(self.path) and not self.children())

    def is_zarr(self) -> bool:
        return any((self / name).exists() for name in _ZARR_FILES)

    def draft(self, write_id: str | None = None) -> "Location":
        """Where a replacement is built."""
        return self.with_ending(f".partial-{(write_id or uuid.uuid4().hex)[:8]}")

    def read_bytes(self) -> bytes:
        return self.fs.cat_file(self.path)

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
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, RecursionError):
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


def _remote_version(details: dict[str, Any]) -> str:
    """Without what each visit changes: the freshly signed address of a redirect, and the time of the last read."""
    return str({name: value for name, value in details.items() if name not in ("url", "time")})


@contextmanager
def write_errors(location: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {location}: {error.strerror or error}.") from error
