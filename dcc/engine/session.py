"""A matrix, an executor and scratch space, held together for the length of one fit."""

import logging
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.limits import available_threads
from dcc._utils.validation import check_integer, present
from dcc.engine import cache, sums, workers
from dcc.engine.arithmetic import arithmetic
from dcc.engine.blas import one_blas_thread
from dcc.engine.block_state import Arrays, BlockState
from dcc.engine.checkpoints import Checkpoint, CheckpointFolder
from dcc.engine.shared_files import SharedFiles
from dcc.engine.staging import is_of_dask, is_unreachable, staged_if
from dcc.engine.state_store import RESULT_BYTES, SCRATCH_ADVICE, StateStore
from dcc.engine.tasks import Assignment, Form, Outcome, Partial, Sweep, Work
from dcc.engine.threads import ThreadExecutor
from dcc.matrix.digest import Digest
from dcc.matrix.matrix import Matrix
from dcc.matrix.steps import Transpose
from dcc.matrix.views import matrices_of
from dcc.storage import spill
from dcc.storage.changes import Watch, watching
from dcc.storage.location import Location, write_errors
from dcc.storage.ownership import temporary, temporary_folder

_COLUMNS_STAY_HERE = f"The workers cannot read a transposed copy, so this process sweeps the columns. {SCRATCH_ADVICE}"


class Executor(Protocol):
    inline_state_bytes: int

    def run(self, sweep: Sweep, assignments: list[Assignment], finish: Callable[..., Any] | None) -> Partial: ...

    def close(self, fit_id: str) -> None: ...


@dataclass(frozen=True)
class Swept:
    """A sweep's summed statistics, its per-row results joined up, and its new block state."""

    statistics: Any
    rows: Arrays
    block_state: BlockState


@dataclass(frozen=True)
class Session:
    matrix: Matrix
    executor: Executor
    state_store: StateStore
    # For per-row results on their way here.
    result_store: StateStore
    fit_id: str
    client: Any
    # This process's own. Samples share them, since the allocator keeps what each new thread has freed.
    threads: ThreadExecutor
    watch: Watch
    _across: "_Across"
    takes_digests: bool = True
    caches: bool = True
    checkpoint: Checkpoint | None = None
    # One per block. The first sweep to read the matrix fills it, which saves a pass.
    digests: list[Digest] = field(default_factory=list)
    # Of every process that has computed for the fit, before any interruption too.
    arithmetics: set[str] = field(default_factory=lambda: {arithmetic()})
    # Of each of the matrix's views alone. They take the digests, and leave the cache to the views together.
    views: tuple["Session", ...] = ()
    # Of the fit that a sample in memory belongs to.
    outer_executor: Executor | None = None

    def transposed(self) -> "Session":
        """The same fit, on a transposed copy that is made when it is first asked for."""
        common: dict[str, Any] = {"checkpoint": self.checkpoint, "watch": self.watch, "arithmetics": self.arithmetics}
        return replace(self._across.opened(), _across=_Across(lambda: self), **common)

    @property
    def stores(self) -> tuple[StateStore, StateStore]:
        return self.state_store, self.result_store

    @property
    def n_threads(self) -> int:
        return self.threads.n_threads

    @property
    def digest(self) -> Digest | None:
        return sum(self.digests[1:], self.digests[0]) if self.digests else None

    def taken_digest(self) -> Digest:
        """It costs a pass only if the fit has made none yet."""
        if self.views:
            return reduce(Digest.beside, (view.taken_digest() for view in self.views))
        if not self.digests:
            Engine(self).sweep(_do_nothing)
        return sum(self.digests[1:], self.digests[0])


def _do_nothing(work: Work) -> Outcome:
    return Outcome()


class _Across:
    """Opens a session once, however many chains ask for it."""

    def __init__(self, open_it: Callable[[], Session]) -> None:
        self._open_it, self._lock = open_it, threading.Lock()
        self._session: Session | None = None

    def opened(self) -> Session:
        with self._lock:
            self._session = self._session or self._open_it()
        return self._session


@dataclass
class Streams:
    """Where a run is in its random streams. Each follows from the seed, the run, the step and its turn alone."""

    seed: int = 0
    run: int = 0
    # The step, and how many streams it has taken.
    place: tuple[int, int] = (0, 0)

    def move_to(self, step: int) -> None:
        self.place = max(self.place, (step, 0))

    def next(self) -> tuple[int, ...]:
        self.place = self.place[0], self.place[1] + 1
        return self.run, *self.place


@dataclass(frozen=True)
class Engine:
    """What a stage works with."""

    session: Session
    streams: Streams = field(default_factory=Streams)
    # The generations of block state that have not been discarded.
    written: set[str] = field(default_factory=set)

    @property
    def matrix(self) -> Matrix:
        return self.session.matrix

    @property
    def can_keep_state(self) -> bool:
        """Whether a sweep may return block state of any size. On a cluster, that takes a shared scratch folder."""
        return self.session.state_store.is_shared

    def read_state(self, state: BlockState) -> Iterator[tuple[slice, Arrays]]:
        """Each block's rows and its state, one block at a time."""
        return self._by_block(state, self.session.state_store)

    def _by_block(self, state: BlockState, store: StateStore) -> Iterator[tuple[slice, Arrays]]:
        for (start, stop), slot in zip(pairwise(self.matrix.bounds.tolist()), state.slots, strict=True):
            yield slice(start, stop), store.take(slot)

    def discard_state(self, state: BlockState) -> None:
        """For state that is done with before the step ends. The fit loop discards all other."""
        self.session.state_store.discard(state.generations())

    def discard_all_but(self, earlier: set[str], needed: set[str]) -> set[str]:
        """Of the `earlier` generations and those written since. Returns those that stay."""
        stored = earlier | self.written
        self.written.clear()
        self.session.state_store.discard(stored - needed)
        return stored & needed

    @contextmanager
    def in_memory(self, matrix: Matrix) -> Iterator["Engine"]:
        """An engine for a small matrix, such as a sample, on this process's threads. It has streams of its own."""
        streams = self.new_streams()
        with open_session(matrix, n_threads=self.session.n_threads, is_single_pass=True) as session:
            threads = self.session.threads
            views = tuple(replace(view, executor=threads) for view in session.views)
            outer = self.session.outer_executor or self.session.executor
            # Its scratch folder ends with it, and a checkpoint may not.
            store = replace(session.state_store, inline_bytes=sys.maxsize)
            session = replace(session, executor=threads, state_store=store, views=views, outer_executor=outer)
            yield Engine(session, streams)

    def of_view(self, number: int) -> "Engine":
        """An engine that sweeps one view, with its own rows. It takes turns with this one at one series of streams."""
        return replace(self, session=self.session.views[number]) if self.session.views else self

    def transposed(self) -> "Engine":
        """An engine that sweeps the columns. The two take turns at one series of streams."""
        return replace(self, session=self.session.transposed())

    def rng(self) -> np.random.Generator:
        """A new stream for the coordinator."""
        return np.random.default_rng(np.random.SeedSequence(self.streams.seed, spawn_key=(*self.streams.next(), 0)))

    def new_streams(self) -> Streams:
        """For another engine."""
        return Streams(int(self.rng().integers(2**63)), self.streams.run)

    def sweep(
        self,
        function: Callable[[Work], Outcome],
        shared: Any = None,
        *,
        form: Form | None = None,
        rows: Arrays | None = None,
        block_state: BlockState | None = None,
        finish: Callable[[Any, Any], Any] | None = None,
        reads_matrix: bool = True,
        adds_exactly: bool = False,
    ) -> Swept:
        """Run `function` on every block.

        `finish(statistics, shared)` runs on a worker, to reduce large statistics before they come back.
        Without `reads_matrix`, the function gets its state, but no block.
        If the sweep `adds_exactly`, in any grouping, a task returns one sum and not several. That spares memory.
        """
        session = self.session
        source, stream = self.matrix.source if reads_matrix else None, self.streams.next()
        is_first = session.takes_digests and not session.digests
        seed, form = self.streams.seed, replace(form, name=None) if form and not session.caches else form
        sweep = Sweep(
            function, shared, source, form, *session.stores, session.fit_id, seed, stream, is_first, adds_exactly
        )
        assignments = [
            Assignment(
                index,
                start,
                stop,
                {name: values[start:stop] for name, values in (rows or {}).items()},
                block_state.slots[index] if block_state else None,
            )
            for index, (start, stop) in enumerate(pairwise(self.matrix.bounds.tolist()))
        ]
        total = session.executor.run(sweep, assignments, finish)
        session.arithmetics.update(total.arithmetics)
        if is_first:
            session.digests[:] = total.digests
        new_state = BlockState(tuple(total.block_states))
        self.written.update(new_state.generations())
        return Swept(sums.total(total.subtrees), self._joined(BlockState(tuple(total.rows))), new_state)

    def _joined(self, results: BlockState) -> Arrays:
        joined: Arrays = {}
        store = self.session.result_store
        for span, arrays in self._by_block(results, store):
            for name, values in arrays.items():
                if name not in joined:
                    joined[name] = spill.empty((self.matrix.shape[0], *values.shape[1:]), values.dtype)
                np.copyto(joined[name][span], values, casting="safe")
        store.discard(results.generations())
        return joined

    def spread(self, function: Callable[[Work], Outcome], shared: Any, n_parts: int) -> Any:
        """The summed statistics of long work that needs only what is `shared`. A part's number is its `index`.

        The fit's workers do it, even where this engine sweeps a sample.
        """
        session, streams = self.session, self.streams
        sweep = Sweep(
            function, shared, None, None, *session.stores, session.fit_id, streams.seed, streams.next(), False
        )
        parts = [Assignment(index, 0, 0, {}, None) for index in range(n_parts)]
        total = (session.outer_executor or session.executor).run(sweep, parts, None)
        session.arithmetics.update(total.arithmetics)
        return sums.total(total.subtrees)


@contextmanager
def open_session(
    matrix: Matrix,
    client: Any = None,
    n_threads: int | None = None,
    scratch: Location | None = None,
    checkpoint: Location | None = None,
    is_single_pass: bool = False,
) -> Iterator[Session]:
    """For a single pass, a matrix that only this process can read stays here: copying it would cost more."""
    check_integer("n_threads", n_threads, 1)
    client = chosen_client(client, n_threads)
    n_threads = n_threads or available_threads()
    fit_id = uuid.uuid4().hex
    with ExitStack() as stack:
        folder = stack.enter_context(temporary(temporary_folder(scratch, fit_id)))
        stack.enter_context(one_blas_thread())
        with write_errors(folder):
            (folder / "marker").write_bytes(b"dcc")
        stack.callback(cache.release, fit_id)
        threads = ThreadExecutor(n_threads)
        stack.callback(threads.close, fit_id)
        executor: Executor
        is_shared, sweeping_client, marker = True, None, None
        # A single block has no parallelism to pay for a cluster's round trips.
        if client is None or matrix.n_blocks == 1 or (is_single_pass and matrix.location is None):
            executor = threads
            if not is_single_pass:
                matrix = staged_if(is_of_dask, matrix, folder)
        else:
            from dcc.engine.cluster import ClusterExecutor

            workers.wait_for_any(client)
            marker = SharedFiles(folder / "marker", SCRATCH_ADVICE)
            is_shared = marker.is_seen_by(client)
            if any(map(is_unreachable, matrices_of(matrix))):
                marker.check_on(client)
            matrix = staged_if(is_unreachable, matrix, folder)
            shared_inputs = [SharedFiles.of_input(present(own.location)) for own in matrices_of(matrix)]
            for number, shared in enumerate(shared_inputs):
                if shared.location.parent == folder:
                    shared_inputs[number] = replace(shared, advice=SCRATCH_ADVICE)
                shared_inputs[number].check_on(client)
            executor, sweeping_client = ClusterExecutor(client, shared_inputs), client
        watch = stack.enter_context(watching(matrix.opened))
        stack.callback(executor.close, fit_id)
        inline_bytes = executor.inline_state_bytes // matrix.n_blocks
        if checkpoint:
            state_store = StateStore(
                checkpoint / "state", inline_bytes, True, marker and CheckpointFolder(checkpoint).marker
            )
        else:
            state_store = StateStore(folder / "state", inline_bytes, is_shared, marker)
        result_bytes = RESULT_BYTES // matrix.n_blocks if is_shared else sys.maxsize
        stores = state_store, StateStore(folder / "results", result_bytes, is_shared, marker)

        def open_across(own: Matrix) -> Session:
            if not is_shared:
                logging.getLogger("dcc").warning(_COLUMNS_STAY_HERE)
            cluster, n_own = (sweeping_client, None) if sweeping_client and is_shared else (None, n_threads)
            across = open_session(own.changed_by(Transpose()), cluster, n_own, scratch, checkpoint)
            return replace(stack.enter_context(across), takes_digests=False)

        across, takes_digests = _Across(partial(open_across, matrix)), not is_single_pass
        whole = Session(matrix, executor, *stores, fit_id, client, threads, watch, across, takes_digests)
        views = tuple(
            replace(
                whole, matrix=view.matrix, digests=[], caches=False, _across=_Across(partial(open_across, view.matrix))
            )
            for view in matrix.views
        )
        yield replace(whole, views=views, takes_digests=False) if views else whole


def chosen_client(client: Any, n_threads: int | None) -> Any:
    if client is not None:
        if not hasattr(client, "submit") or not hasattr(client, "nthreads"):
            raise InputError(f"client must be a distributed.Client, not {type(client).__name__}.")
        if n_threads is not None:
            raise InputError("Pass client or n_threads, not both: a cluster's workers bring their own threads.")
    elif n_threads is None and "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].default_client()
    return client
