"""Sweeps on the workers of a Dask cluster."""

import pickle
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle
from distributed import Client, Future, LocalCluster

from dcc.engine import cache
from dcc.engine.blas import one_blas_thread
from dcc.engine.tasks import Assignment, Partial, Sweep, finished, run_blocks, subtrees, tree_sum
from dcc.errors import InputError

# A power of two, so that each sum is a subtree of the fixed tree.
_FAN_IN = 4
# About 0.1 s of work, against the few milliseconds that a task costs.
_CELLS_PER_TASK = 2**25
_EMBEDDED_BYTES = 2**16
_ATTEMPTS = 4
_SECONDS_BETWEEN_CHECKS = 2


class ClusterExecutor:
    inline_state_bytes = 2**22

    def __init__(self, client: Client) -> None:
        self.client = client

    def run(self, sweep: Sweep, assignments: list[Assignment], finish: Callable[..., Any] | None) -> Partial:
        for _ in range(_ATTEMPTS):
            threads = self._worker_threads()
            future = self._submit(sweep, assignments, finish, threads)
            # Dask moves a lost worker's tasks to the others, but with none left it never offers them to new ones.
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=_SECONDS_BETWEEN_CHECKS)
                if not future.done() and set(threads).isdisjoint(self.client.nthreads()):
                    break
            if future.done():
                total = future.result()
                if isinstance(total, InputError):
                    raise total
                return total
        raise RuntimeError(
            f"Every worker died, {_ATTEMPTS} times in one sweep. If memory ran out, use a smaller block_rows."
        )

    def _submit(
        self, sweep: Sweep, assignments: list[Assignment], finish: Callable[..., Any] | None, threads: list[str]
    ) -> Future:
        tasks_per_thread = min(max(sweep.source.n_stored // (_CELLS_PER_TASK * len(threads)), 1), 4)
        groups = subtrees(assignments, tasks_per_thread * len(threads))
        name = f"{sweep.function.__name__}-{uuid.uuid4().hex}"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            common: Any = _Sealed(sweep)
            if len(common.content) > _EMBEDDED_BYTES:
                # Unlike scattered data, a task's result is made again if its worker dies.
                common = self.client.submit(_identity, common, key=f"shared-{name}")
            futures = [
                self.client.submit(
                    _run_blocks,
                    common,
                    _Sealed(group),
                    key=(name, position),
                    # The same worker every sweep, because it has these blocks cached.
                    workers=[threads[group[len(group) // 2].index * len(threads) // len(assignments)]],
                    allow_other_workers=True,
                )
                for position, group in enumerate(groups)
            ]
            while len(futures) > _FAN_IN:
                parts = [futures[start : start + _FAN_IN] for start in range(0, len(futures), _FAN_IN)]
                futures = [self.client.submit(_add, *part, pure=False) for part in parts]
            return self.client.submit(_finish, common, finish, *futures, pure=False)

    def close(self, fit_id: str) -> None:
        with suppress(OSError, RuntimeError, AttributeError):
            self.client.run(cache.release, fit_id, on_error="ignore")

    def _worker_threads(self) -> list[str]:
        """Each worker's address, once per thread."""
        while not (workers := self.client.nthreads()):
            self.client.wait_for_workers(1)
        return [address for address, count in sorted(workers.items()) for _ in range(count)]


class _Sealed:
    """Arguments that Dask neither searches for futures nor prints in a log: they may hold credentials."""

    def __init__(self, value: Any) -> None:
        self.content = cloudpickle.dumps(value)

    def open(self) -> Any:
        return pickle.loads(self.content)


def _identity(value: _Sealed) -> _Sealed:
    return value


def _run_blocks(common: _Sealed, group: _Sealed) -> Partial | InputError:
    """A fault in the input comes back as a value, so that it is one message, and not one log entry per task."""
    try:
        with one_blas_thread():
            return run_blocks(common.open(), group.open())
    except InputError as error:
        return error


def _add(*partials: Any) -> Partial | InputError:
    return next((fault for fault in partials if isinstance(fault, InputError)), None) or tree_sum(partials)


def _finish(common: _Sealed, finish: Callable[..., Any] | None, *partials: Any) -> Partial | InputError:
    total = _add(*partials)
    if finish is None or isinstance(total, InputError):
        return total
    with one_blas_thread():
        return finished(total, finish, common.open().shared)


@contextmanager
def local_cluster(n_workers: int, **options: Any) -> Iterator[Client]:
    """A client of single-threaded worker processes that listen on loopback only."""
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            **{"silence_logs": 50, **options},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def connect(address: str) -> Client:
    try:
        return Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
