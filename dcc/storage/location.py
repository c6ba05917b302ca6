"""A local path or an fsspec URL."""

import os
import re
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import fsspec
import fsspec.utils

from dcc.errors import InputError

PathLike = str | os.PathLike[str]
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
        url = os.fspath(path).removeprefix("file://")
        if "://" in url:
            return cls(url.rstrip("/"), dict(options or {}))
        # Workers have a working directory of their own.
        return cls(str(Path(url).expanduser().resolve()))

    def __repr__(self) -> str:
        return self.url if self.is_local else re.sub(r"(?<=://)[^/]*@|\?.*", "", self.url)

    def __truediv__(self, name: str) -> "Location":
        return replace(self, url=f"{self.url}/{name}")

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def name(self) -> str:
        return repr(self).rpartition("/")[2]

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
        """Changes when the file does, and is the same on every machine that shares it."""
        return f"{self.fs.size(self.url)} {self.fs.modified(self.url) if self.is_local else self.fs.ukey(self.url)}"

    @property
    def parent(self) -> "Location":
        return replace(self, url=self.url.rpartition("/")[0] or "/")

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

    def remove(self) -> None:
        if self.exists():
            self.fs.rm(self.url, recursive=True)

    def temporary_sibling(self) -> "Location":
        return replace(self, url=f"{self.url}.partial-{uuid.uuid4().hex[:8]}")

    def read_bytes(self) -> bytes:
        return self.fs.cat_file(self.url)

    def write_bytes(self, content: bytes) -> None:
        """Write the whole of `content`, or leave what was there."""
        if not self.is_local:
            self.fs.pipe_file(self.url, content)
            return
        partial = Path(self.temporary_sibling().url)
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(self.url)
        finally:
            partial.unlink(missing_ok=True)
