"""A fit makes several passes, so a matrix that is cut from a much larger one is computed once, and kept in scratch.

Whoever computes a block writes it, as raw bytes. Nothing of it passes through the coordinator.
"""

import math
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine import workers
from dcc.engine.session import Engine, chosen_client, open_session
from dcc.engine.shared_files import SharedFiles
from dcc.engine.state_store import SCRATCH_ADVICE
from dcc.engine.tasks import Outcome, Work
from dcc.matrix import derived
from dcc.matrix.blocks import SparseBlock
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import DenseSource, Source, SparseSource, parts_between
from dcc.matrix.views import matrices_of, with_matrices
from dcc.storage.location import Location, write_errors
from dcc.storage.ownership import temporary, temporary_folder


@contextmanager
def ready_to_fit(matrix: Matrix, client: Any, n_threads: int | None, scratch: Location | None) -> Iterator[Matrix]:
    with ExitStack() as stack:

        def ready(own: Matrix) -> Matrix:
            *_, whole = derived.layers(own.source)
            if derived.is_counted(own.source) and 2 * math.prod(own.shape) > math.prod(whole.shape):
                return own
            folder = stack.enter_context(temporary(temporary_folder(scratch, uuid.uuid4().hex)))
            with workers.scheduler_errors(chosen := chosen_client(client, n_threads)):
                return _copy(own, folder, chosen, n_threads, scratch)

        each = list(map(ready, matrices_of(matrix)))
        yield with_matrices(matrix, each) if matrix.views else each[0]


def _copy(matrix: Matrix, folder: Location, client: Any, n_threads: int | None, scratch: Location | None) -> Matrix:
    """Where the workers cannot see the folder, this process writes the copy, and only it can read it."""
    with write_errors(folder):
        (folder / "marker").write_bytes(b"dcc")
    marker = SharedFiles(folder / "marker", SCRATCH_ADVICE)
    if client is not None and matrix.n_blocks > 1:
        workers.wait_for_any(client)
    is_shared = client is None or marker.is_seen_by(client)
    original = matrix if is_shared else replace(matrix, location=None)
    with open_session(original, client, n_threads, scratch, is_single_pass=True) as session:
        lengths = Engine(session).sweep(_write_block, (folder, marker)).rows.get("lengths")
    shape, dtype, fill = matrix.shape, matrix.source.dtype, matrix.source.fill
    source: Source = DenseSource(_Parts(folder, "values", matrix.bounds, dtype, shape))
    if lengths is not None and fill is not None:
        indptr = np.append(0, lengths.cumsum())
        _write(folder, "indptr", 0, indptr)
        edges, n_entries = indptr[matrix.bounds], (int(indptr[-1]),)
        source = SparseSource(
            _Parts(folder, "indptr", np.array([0, len(indptr)]), indptr.dtype, indptr.shape),
            _Parts(folder, "indices", edges, np.dtype(np.int32), n_entries),
            _Parts(folder, "values", edges, dtype, n_entries),
            shape,
            fill,
        )
    return replace(matrix, source=source, location=folder if is_shared else None, opened=())


def _write_block(work: Work) -> Outcome:
    (folder, marker), block = work.shared, work.block
    marker.check_here()
    _write(folder, "values", work.index, block.values)
    if not isinstance(block, SparseBlock):
        return Outcome()
    _write(folder, "indices", work.index, block.indices.astype(np.int32, copy=False))
    return Outcome(rows={"lengths": np.diff(block.indptr).astype(np.int64)})


def _write(folder: Location, name: str, number: int, values: np.ndarray) -> None:
    with write_errors(folder):
        (folder / f"{name}-{number}").write_bytes(values.tobytes())


@dataclass(frozen=True)
class _Parts:
    """An array in numbered files, which hold its first axis between `edges`."""

    folder: Location
    name: str
    edges: np.ndarray
    dtype: np.dtype
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, items: slice) -> np.ndarray:
        start, stop, _ = items.indices(len(self))
        values = np.empty((max(stop - start, 0), *self.shape[1:]), self.dtype)
        for number, within, place in parts_between(self.edges, start, stop):
            with (self.folder / f"{self.name}-{number}").open() as file:
                file.seek(within.start * values.strides[0])
                if file.readinto(values[place].data.cast("B")) != values[place].nbytes:  # type: ignore[attr-defined]
                    raise InputError(f"The copy of the matrix in {self.folder} was cut short.")
        return values
