"""Saved states of a fit in progress.

A checkpoint is a folder: `manifest.json` says whose it is, each run has one `.npz` file that is replaced
whole, and `state/` holds the block state that those files refer to.
"""

import json
import time
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from dcc.engine.block_state import read_npz, to_npz
from dcc.engine.tasks import Outcome, Work
from dcc.errors import InputError
from dcc.storage import records
from dcc.storage.location import Location
from dcc.storage.stores import FORMAT_VERSION, check_version, write_errors

_LEAST_SECONDS_BETWEEN = 2.0
# Writing is kept to about this share of the time.
_TIME_SHARE = 0.05
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Progress:
    """A run after `iteration` steps."""

    state: Any
    iteration: int
    fraction: float
    history: dict[str, list[Any]]


def read_manifest(folder: Location) -> dict[str, Any] | None:
    """None for a folder that is free to become a checkpoint."""
    if not (folder / _MANIFEST).exists():
        others = [name for name in folder.children() if not name.startswith(_MANIFEST)]
        if others or folder.fs.isfile(folder.url):
            raise InputError(f"{folder} exists and is not a checkpoint. Choose another path.")
        return None
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        check_version(manifest, folder)
    except (json.JSONDecodeError, UnicodeError, KeyError) as error:
        raise InputError(f"The checkpoint {folder} is damaged ({error}). Delete it to start afresh.") from error
    return manifest


def has_progress(folder: Location) -> bool:
    return any(name.endswith(".npz") for name in folder.children())


def claim(folder: Location, identity: dict[str, Any], seed: int) -> int:
    """Start a checkpoint, or make sure that the one there is of this very fit. Returns its seed."""
    identity = json.loads(json.dumps(records.encode(identity, {}, "")))["dict"]
    if (manifest := read_manifest(folder)) is None:
        manifest = {"format_version": FORMAT_VERSION, "seed": seed, "identity": identity}
        with write_errors(folder):
            (folder / _MANIFEST).write_bytes(json.dumps(manifest, indent=1).encode())
    for name, value in identity.items():
        if (theirs := manifest["identity"].get(name, value)) != value:
            reason = f"other {name}" if name in ("data", "features") else f"{name}={theirs!r}, not {value!r}"
            raise InputError(f"The checkpoint {folder} was made with {reason}. Delete it, or choose another path.")
    return manifest["seed"]


def checksum(work: Work) -> Outcome:
    total = 0
    for part in vars(work.block).values():
        total = zlib.crc32(np.ascontiguousarray(part).data, total)
    return Outcome([total])


class Checkpointer:
    """Saves and restores one run."""

    def __init__(self, folder: Location, number: int) -> None:
        self._file = folder / f"run-{number}.npz"
        self._next_time = 0.0

    def load(self) -> Progress | None:
        if not self._file.exists():
            return None
        arrays = read_npz(self._file)
        saved = json.loads(arrays["description"].tobytes())
        state = records.decode(saved["state"], arrays.__getitem__)
        return Progress(state, saved["iteration"], saved["fraction"], saved["history"])

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_time

    def save(self, progress: Progress) -> None:
        start, arrays = time.monotonic(), dict[str, Any]()
        description = {**vars(progress), "state": records.encode(progress.state, arrays, "state")}
        arrays["description"] = np.frombuffer(
            json.dumps(description, default=lambda value: value.item()).encode(), np.uint8
        )
        with write_errors(self._file):
            self._file.write_bytes(to_npz(arrays))
        self._next_time = start + max((time.monotonic() - start) / _TIME_SHARE, _LEAST_SECONDS_BETWEEN)
