"""Sweeps on the workers of a Dask cluster."""

import logging
import pickle
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import cloudpickle
import dask.config
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.utils import silence_logging_cmgr

from dcc._utils.errors import ClusterError, InputError
from dcc._utils.waiting import say_waiting_for
from dcc.engine import allocator, cache, workers
from dcc.engine.arithmetic import arithmetic
from dcc.engine.blas import one_blas_thread
from dcc.engine.message_logs import MessageLogs
from dcc.engine.shared_files import SharedFiles
from dcc.engine.sums import partitions
from dcc.engine.tasks import Assignment, Partial, Sweep, finished, joined, run_blocks

FAN_IN = 8
# Tasks pass through the coordinator and the scheduler one at a time, for a few milliseconds each. A thread gets
# several, which evens out slow ones, only if it has this many cells for every task of the whole sweep.
_CELLS_PER_TASK = 2**26
_MOST_TASKS_PER_THREAD = 4
_EMBEDDED_BYTES = 2**16
_ATTEMPTS = 4
# Warning filters belong to the process, and chains submit from threads of their own.
_FILTER_LOCK = threading.Lock()
_SECONDS_BETWEEN_CHECKS = 2
_LONG_SWEEP_SECONDS = 30


class ClusterExecutor:
    inline_state_bytes = 2**22

    def __init__(self, client: Client, shared_inputs: list[SharedFiles]) -> None:
        self.client, self._inputs, self._logs = client, shared_inputs, MessageLogs(client)
        # An adaptive cluster keeps a worker that holds a result, so it does not shrink to none between sweeps.
        self._hold = client.submit(int, pure=False)
        self._has_said_waiting = False

    def run(self, sweep: Sweep, assignments: list[Assignment], finish: Callable[..., Any] | None) -> Partial:
        for _ in range(_ATTEMPTS):
            # The workers of one batch job end together, and Dask blames the tasks that it passed among them.
            with workers.scheduler_errors(self.client), suppress(KilledWorker):
                threads = self._worker_threads()
                futures = self._submit(sweep, assignments, finish, threads)
                try:
                    whole = _add(*self.client.gather(futures)) if self._completes(futures, threads) else None
                finally:
                    # Waiting on a future puts it in a reference cycle, and workers would hold its result meanwhile.
                    for future in futures:
                        future.release()
                if isinstance(whole, InputError):
                    raise whole
                if whole is not None:
                    return whole
        raise ClusterError(
            f"Every worker died, {_ATTEMPTS} times in one sweep. If memory ran out, use a smaller block_rows."
        )

    def _completes(self, futures: list[Future], threads: list[str]) -> bool:
        """Dask moves a lost worker's tasks to the others, but with none left it never offers them to new ones."""
        start = time.monotonic()
        for future in futures:
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=_SECONDS_BETWEEN_CHECKS)
                if future.done():
                    break
                if set(threads).isdisjoint(self.client.nthreads()):
                    return False
                if time.monotonic() - start > _LONG_SWEEP_SECONDS and not self._has_said_waiting:
                    self._has_said_waiting = True
                    say_waiting_for("the workers to end a pass over the matrix. It is long, or they have other work")
        return True

    def _submit(
        self, sweep: Sweep, assignments: list[Assignment], finish: Callable[..., Any] | None, threads: list[str]
    ) -> list[Future]:
        n_cells = sweep.source.n_stored if sweep.source else 0
        groups = partitions(assignments, tasks_per_thread(n_cells, len(threads)) * len(threads))
        name = f"{sweep.function.__name__}-{uuid.uuid4().hex}"
        with _FILTER_LOCK, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            common: Any = _Sealed((sweep, self._inputs))
            sealed_groups, n_copies = list(map(_Sealed, groups)), len(groups)
            if (n_common_bytes := len(common.content)) > _EMBEDDED_BYTES:
                # Unlike scattered data, a task's result is made again if its worker dies.
                common, n_copies = self.client.submit(_identity, common, key=f"shared-{name}"), 1
            self._logs.count(n_copies * n_common_bytes + sum(len(group.content) for group in sealed_groups))
            futures = [
                self.client.submit(
                    _RUN_BLOCKS,
                    common,
                    group,
                    key=(name, position),
                    # The same worker every sweep, because it has these blocks cached.
                    workers=[threads[position * len(threads) // len(groups)]],
                    allow_other_workers=True,
                )
                for position, group in enumerate(sealed_groups)
            ]
            while len(futures) > FAN_IN:
                parts = [futures[start : start + FAN_IN] for start in range(0, len(futures), FAN_IN)]
                futures = [self.client.submit(_ADD, *part, pure=False) for part in parts]
            return [self.client.submit(_FINISH, common, finish, *futures, pure=False)] if finish else futures

    def close(self, fit_id: str) -> None:
        self._hold.release()
        if self.client.status == "running":
            with suppress(OSError, RuntimeError, AttributeError):
                self.client.run(cache.release, fit_id, on_error="ignore")
                self._logs.clear()

    def _worker_threads(self) -> list[str]:
        """Each worker's address, once per thread."""
        counts = workers.wait_for_any(self.client)
        return [address for address, count in sorted(counts.items()) for _ in range(count)]


def tasks_per_thread(n_cells: int, n_threads: int) -> int:
    return min(max(n_cells // (_CELLS_PER_TASK * n_threads**2), 1), _MOST_TASKS_PER_THREAD)


class _Sealed:
    """Arguments that Dask neither searches for futures nor prints in a log: they may hold credentials."""

    def __init__(self, value: Any) -> None:
        self.content = cloudpickle.dumps(value)

    def open(self) -> Any:
        return pickle.loads(self.content)


def submitter(client: Client, function: Callable[[Any, Any], Any], shared: Any) -> Callable[[Any], Future]:
    """Submits `function(shared, part)` for a part. What is shared is sent once."""

    logs = MessageLogs(client)

    def submit(task: Callable[..., Any], sealed: _Sealed, *futures: Future) -> Future:
        logs.count(len(sealed.content))
        with _FILTER_LOCK, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(workers.guarded(task), sealed, *futures, pure=False)

    common = submit(_identity, _Sealed((function, shared)))
    return lambda part: submit(_run_part, _Sealed(part), common)


def _run_part(part: _Sealed, common: _Sealed) -> Any:
    function, shared = common.open()
    return function(shared, part.open())


def _identity(value: _Sealed) -> _Sealed:
    return value


def _run_blocks(common: _Sealed, group: _Sealed) -> Partial | InputError:
    """A fault in the input comes back as a value, so that it is one message, and not one log entry per task."""
    try:
        sweep, shared_inputs = common.open()
        for shared in shared_inputs:
            shared.check_here()
        with one_blas_thread():
            return replace(run_blocks(sweep, group.open()), arithmetics={arithmetic()})
    except InputError as error:
        return error


def _add(*partials: Any) -> Partial | InputError:
    return next((fault for fault in partials if isinstance(fault, InputError)), None) or joined(partials)


def _finish(common: _Sealed, finish: Callable[..., Any], *partials: Any) -> Partial | InputError:
    total = _add(*partials)
    if isinstance(total, InputError):
        return total
    with one_blas_thread():
        return finished(total, finish, common.open()[0].shared)


_RUN_BLOCKS, _ADD, _FINISH = map(workers.guarded, (_run_blocks, _add, _finish))


@contextmanager
def local_cluster(n_workers: int, **options: Any) -> Iterator[Client]:
    """A client of single-threaded worker processes that listen on loopback only."""
    with (
        # Dask would otherwise close for good a worker that is not back 15 seconds after it died.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1 hour"}),
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            preload=[allocator.__name__],
            **{"silence_logs": 50, **options},
        ) as cluster,
        Client(cluster, set_as_default=False, direct_to_workers=True) as client,
    ):
        yield client


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client for the command, which reports a lost scheduler in one line, without Dask's own tracebacks."""
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with silence_logging_cmgr(logging.CRITICAL), client:
        yield client
