"""Where block state is kept between sweeps. Models reach it through `Engine` only."""

import io
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine.block_state import Arrays, Slot
from dcc.engine.shared_files import SharedFiles
from dcc.storage.location import Location, write_errors
from dcc.storage.ownership import WorkFolder

SCRATCH_ADVICE = "Pass scratch= (--scratch) a folder or URL that the workers share."
BLOCK_FILE = r"\d+\.npz"
# Of a sweep's per-row results. Messages arrive all at once, and files one at a time.
RESULT_BYTES = 2**26


@dataclass(frozen=True)
class StateStore:
    """Where block state goes. Files are never changed, so a lost worker costs one task."""

    folder: Location
    inline_bytes: int
    # False where a worker could not read what another wrote.
    is_shared: bool = True
    # On a cluster: a file that shows a worker that its `folder` is the coordinator's.
    marker: SharedFiles | None = None

    def put(self, arrays: Arrays | None, stream: tuple[int, ...], block: int) -> Slot:
        if arrays is None or sum(array.nbytes for array in arrays.values()) <= self.inline_bytes:
            return arrays
        if not self.is_shared:
            raise InputError(f"This fit keeps state in {self.folder}, which not all workers see. {SCRATCH_ADVICE}")
        self._check_here()
        name = f"{'-'.join(map(str, stream))}/{block}.npz"
        with write_errors(self.folder):
            (self.folder / name).write_bytes(to_npz(arrays))
        return name

    def take(self, slot: Slot) -> Arrays:
        if not isinstance(slot, str):
            return slot or {}
        self._check_here()
        return read_npz(self.folder / slot)

    def _check_here(self) -> None:
        if self.marker:
            self.marker.check_here()

    def discard(self, generations: Iterable[str]) -> None:
        for generation in generations:
            WorkFolder(self.folder / generation, BLOCK_FILE).clear()


def to_npz(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def read_npz(location: Location) -> Arrays:
    try:
        with np.load(io.BytesIO(location.read_bytes()), allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{location} is missing or damaged ({error}).") from error
