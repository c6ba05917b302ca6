"""Sweeps on threads of this process."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from dcc.engine.sums import partitions
from dcc.engine.tasks import Assignment, Partial, Sweep, finished, joined, run_blocks


class ThreadExecutor:
    # Block state costs nothing to pass around here, so more of it stays in memory.
    inline_state_bytes = 2**26

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._pool = ThreadPoolExecutor(n_threads, thread_name_prefix="dcc")

    def run(self, sweep: Sweep, assignments: list[Assignment], finish: Callable[..., Any] | None) -> Partial:
        if self.n_threads == 1 or len(assignments) == 1:
            return finished(run_blocks(sweep, assignments), finish, sweep.shared)
        parts = self._pool.map(partial(run_blocks, sweep), partitions(assignments, 4 * self.n_threads))
        return finished(joined(parts), finish, sweep.shared)

    def close(self, fit_id: str) -> None:
        self._pool.shutdown(cancel_futures=True)
