"""Sweeps on the workers of a Dask cluster."""

import pickle
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle
from distributed import Client, LocalCluster

from dcc.engine import cache
from dcc.engine.blas import one_blas_thread
from dcc.engine.tasks import Assignment, Partial, Sweep, finished, run_blocks, subtrees, tree_sum
from dcc.errors import InputError

# A power of two, so that each sum is a subtree of the fixed tree.
_FAN_IN = 4
# About 0.1 s of work, against the few milliseconds that a task costs.
_CELLS_PER_TASK = 2**25
_EMBEDDED_BYTES = 2**16


class ClusterExecutor:
    inline_state_bytes = 2**22

    def __init__(self, client: Client) -> None:
        self.client = client

    def run(self, sweep: Sweep, assignments: list[Assignment], finish: Callable[..., Any] | None) -> Partial:
        threads = self._worker_threads()
        tasks_per_thread = min(max(sweep.source.n_stored // (_CELLS_PER_TASK * len(threads)), 1), 4)
        groups = subtrees(assignments, tasks_per_thread * len(threads))
        name = f"{sweep.function.__name__}-{uuid.uuid4().hex}"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Bytes keep Dask from searching our arguments for futures.
            common: Any = cloudpickle.dumps(sweep)
            if len(common) > _EMBEDDED_BYTES:
                # Unlike scattered data, a task's result is made again if its worker dies.
                common = self.client.submit(bytes, common, key=f"shared-{name}")
            futures = [
                self.client.submit(
                    _run_blocks,
                    common,
                    pickle.dumps(group),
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
            return self.client.submit(_finish, common, finish, *futures, pure=False).result()

    def close(self, fit_id: str) -> None:
        with suppress(OSError, RuntimeError):
            self.client.run(cache.release, fit_id, on_error="ignore")

    def _worker_threads(self) -> list[str]:
        """Each worker's address, once per thread."""
        while not (workers := self.client.nthreads()):
            self.client.wait_for_workers(1)
        return [address for address, count in sorted(workers.items()) for _ in range(count)]


def _run_blocks(common: bytes, group: bytes) -> Partial:
    sweep = pickle.loads(common)
    with one_blas_thread():
        return run_blocks(sweep, pickle.loads(group))


def _add(*partials: Partial) -> Partial:
    return tree_sum(partials)


def _finish(common: bytes, finish: Callable[..., Any] | None, *partials: Partial) -> Partial:
    with one_blas_thread():
        return finished(tree_sum(partials), finish, pickle.loads(common).shared if finish else None)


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
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
