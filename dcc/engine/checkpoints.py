"""Saved states of a fit in progress.

A checkpoint is a folder: `manifest.json` says whose it is, each stage of each run has one `.npz` file that is
replaced whole, and `state/` holds the block state that those files refer to.
"""

import errno
import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from dcc._utils.errors import InputError
from dcc._utils.waiting import waiting_for
from dcc.engine.block_state import Arrays
from dcc.engine.shared_files import SharedFiles
from dcc.engine.state_store import BLOCK_FILE, read_npz, to_npz
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.digest import Digest
from dcc.storage import migrations, records
from dcc.storage.changes import Watch
from dcc.storage.location import Location, read_json, write_errors
from dcc.storage.ownership import TEMPORARY_FOLDER, WorkFolder
from dcc.storage.stores import FORMAT_VERSION, check_version

_LEAST_SECONDS_BETWEEN = 2.0
# Writing is kept to about this share of the time.
_TIME_SHARE = 0.05
_MANIFEST = "manifest.json"
_LOCK = "manifest.json.lock"
_RUN_FILE = r"run-\d+(-[a-z-]+)?\.npz"
OWN_FILES = rf"manifest\.json(\.lock)?|{_RUN_FILE}|state(/\d+-\d+-\d+(-0)?(/{BLOCK_FILE})?)?"
# How Lustre, NFS and others say that they have no locks.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@dataclass(frozen=True)
class Progress:
    """A stage after some steps. `place` is that of its random streams, and the history counts up to `n_lines`."""

    state: Any
    fraction: float
    place: tuple[int, int]
    history: dict[str, list[Any]]
    n_lines: int


@dataclass(frozen=True)
class CheckpointFolder:
    """The folder may hold the user's files too."""

    location: Location

    @property
    def files(self) -> WorkFolder:
        return WorkFolder(self.location, OWN_FILES)

    @property
    def marker(self) -> SharedFiles:
        return SharedFiles(self.location / _MANIFEST, "Choose a checkpoint on storage that the workers share.")

    def manifest(self) -> dict[str, Any] | None:
        """None for a folder that is free to become a checkpoint."""
        folder = self.location
        if not (folder / _MANIFEST).exists():
            others = [name for name in folder.children() if not re.match(f"{_MANIFEST}|{TEMPORARY_FOLDER}", name)]
            if not others and not folder.fs.isfile(folder.url):
                return None
        else:
            match read_json(folder / _MANIFEST):
                case {"format_version": int(), "seed": int(), "identity": {"model": str()}} as manifest:
                    check_version(manifest, folder)
                    return manifest
        raise InputError(f"{folder} exists and is not a checkpoint, or is a damaged one. Choose another path.")

    def has_progress(self) -> bool:
        return any(re.fullmatch(_RUN_FILE, name) for name in self.location.children())

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Keeps other fits out, where the file system has locks. The holder's thread may enter again."""
        is_users_folder = self.manifest() is None and self.location.exists()
        if not self.location.is_local:
            yield
            return
        # filelock's stand-in is a file that outlives a killed fit, and would keep it from resuming on another machine.
        lock = FileLock((self.location / _LOCK).url, is_singleton=True, fallback_to_soft=False)
        with waiting_for(f"another fit to let go of the checkpoint {self.location}"), write_errors(self.location):
            try:
                lock.acquire(timeout=-1 if wait else 0)
            except Timeout:
                raise InputError(self._in_use) from None
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
        try:
            yield
        finally:
            if lock.lock_counter <= 1 and not (self.location / _MANIFEST).exists():
                # Windows does not remove a file that is open.
                with suppress(OSError):
                    WorkFolder(self.location, re.escape(_LOCK)).clear(keep_folder=is_users_folder)
            lock.release()

    def forget_progress(self) -> None:
        """The manifest stays, since it shows that the folder is a checkpoint."""
        if self.manifest():
            self.files.clear(keep=[_LOCK, _MANIFEST])

    def remove(self) -> None:
        """The caller holds the lock, which goes when it is let go."""
        if self.manifest():
            self.files.clear(keep=[_LOCK])

    def claim(self, identity: dict[str, Any], seed: int, checksums: Callable[[], tuple[int, Digest]]) -> "Checkpoint":
        """Start a checkpoint, or make sure that the one there is of this very fit. Its data is checked later.

        `checksums` makes a pass, for an earlier release's checksum and for today's.
        """
        identity = json.loads(json.dumps(records.encode(identity, {}, "")))["dict"]
        if (manifest := self.manifest()) is None or not self.has_progress():
            manifest = self.write_manifest({"format_version": FORMAT_VERSION, "seed": seed, "identity": identity})
        manifest = migrations.with_todays_defaults(manifest, identity)
        for name, value in identity.items():
            if not _agrees(theirs := manifest["identity"].get(name, value), value):
                raise self.refusal("other features" if name == "features" else f"{name}={theirs!r}, not {value!r}")
        if migrations.is_earlier_checkpoint(manifest):
            earlier, digest = checksums()
            if manifest["identity"]["data"] != earlier:
                raise self.refusal("other data")
            current = {"format_version": FORMAT_VERSION, "identity": identity, "data": _listed(digest)}
            manifest = self._migrated(manifest | current)
        return Checkpoint(self, manifest)

    def _migrated(self, manifest: dict[str, Any]) -> dict[str, Any]:
        """The earlier files go only once their starts and the new manifest are written."""
        earlier = filter(None, (re.fullmatch(migrations.EARLIER_RUN_FILE, name) for name in self.location.children()))
        for match in earlier:
            start = migrations.start_in(read_npz(self.location / match[0]), self._block_state)
            with write_errors(self.location):
                self.file_of(int(match[1]), "earlier").write_bytes(to_npz(start))
        self.write_manifest(manifest)
        starts = [name for name in self.location.children() if name.endswith("-earlier.npz")]
        self.files.clear(keep=[_LOCK, _MANIFEST, *starts])
        return manifest

    def _block_state(self, name: str) -> Arrays:
        return read_npz(self.location / "state" / name)

    def file_of(self, number: int, stage: str) -> Location:
        return self.location / f"run-{number}-{stage.replace(' ', '-')}.npz"

    def write_manifest(self, manifest: dict[str, Any]) -> dict[str, Any]:
        with write_errors(self.location):
            (self.location / _MANIFEST).write_bytes(json.dumps(manifest, indent=1).encode())
        return manifest

    def refusal(self, reason: str) -> InputError:
        return InputError(f"The checkpoint {self.location} was made with {reason}. Delete it, or choose another path.")

    def check_is_of(self, manifest: dict[str, Any]) -> None:
        """Without locks, as in an object store, another fit may have taken the folder over."""
        if self.manifest() != manifest:
            raise InputError(self._in_use)

    @property
    def _in_use(self) -> str:
        return f"Another fit is using the checkpoint {self.location}. Let it end, or choose another path."


@dataclass(frozen=True)
class Checkpoint:
    """A folder, and the manifest of the fit that has claimed it."""

    folder: CheckpointFolder
    manifest: dict[str, Any]
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def seed(self) -> int:
        return self.manifest["seed"]

    def check_data(self, digest: Digest, is_computed: bool) -> None:
        """The digest comes from the fit's first pass, so it joins the manifest before the first stage is saved.

        The last bits of a matrix that `is_computed` by steps may differ on another processor.
        """
        with self._lock:
            if "data" not in self.manifest:
                self.folder.check_is_of(self.manifest)
                self.manifest["data"] = _listed(digest)
                self.folder.write_manifest(self.manifest)
        saved = Digest(*self.manifest["data"])
        is_close = is_computed and saved.matches(digest) and saved.n_missing == digest.n_missing
        if saved.fingerprint != digest.fingerprint and not is_close:
            raise self.folder.refusal("other data")

    def start(self, number: int) -> Arrays:
        file = self.folder.file_of(number, "earlier")
        return read_npz(file) if file.exists() else {}


def _listed(digest: Digest) -> list[Any]:
    return [digest.fingerprint, digest.projection, digest.squares, digest.n_missing]


def _agrees(stored: Any, value: Any) -> bool:
    """An option that the checkpoint's release did not have cannot disagree."""
    if isinstance(stored, dict) and isinstance(value, dict):
        return stored.keys() <= value.keys() and all(_agrees(stored[name], value[name]) for name in stored)
    return bool(stored == value)


def earlier_checksum(work: Work) -> Outcome:
    return Outcome([migrations.earlier_checksum(list(vars(work.block).values()))])


class Checkpointer:
    """Saves and restores one stage of one run."""

    def __init__(self, checkpoint: Checkpoint, number: int, stage: str, watch: Watch, arithmetics: set[str]) -> None:
        self._checkpoint, self._watch, self._arithmetics = checkpoint, watch, arithmetics
        self._file = checkpoint.folder.file_of(number, stage)
        self._next_time = 0.0

    def load(self) -> Progress | None:
        if not self._file.exists():
            return None
        arrays = read_npz(self._file)
        saved = json.loads(arrays["description"].tobytes())
        if saved["manifest"] != self._checkpoint.manifest:
            raise InputError(f"{self._file} holds the progress of another fit. Delete it, or choose another path.")
        self._arithmetics.update(saved["arithmetics"])
        state = records.decode(saved["state"], lambda name, _: arrays[name])
        return Progress(state, saved["fraction"], tuple(saved["place"]), saved["history"], saved["n_lines"])

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_time

    def save(self, progress: Progress) -> None:
        start, arrays = time.monotonic(), dict[str, Any]()
        # A state that came from changed input would pass for the original's once that was put back.
        self._watch.check()
        self._checkpoint.folder.check_is_of(self._checkpoint.manifest)
        state = records.encode(progress.state, arrays, "state")
        # An interruption may have come between a step's line of history and its state.
        history = {name: lines[: progress.n_lines] for name, lines in progress.history.items()}
        description = {**vars(progress), "state": state, "history": history, "manifest": self._checkpoint.manifest}
        description["arithmetics"] = sorted(self._arithmetics.copy())
        arrays["description"] = np.frombuffer(
            json.dumps(description, default=lambda value: value.item()).encode(), np.uint8
        )
        with write_errors(self._file):
            self._file.write_bytes(to_npz(arrays))
        self._next_time = start + max((time.monotonic() - start) / _TIME_SHARE, _LEAST_SECONDS_BETWEEN)
