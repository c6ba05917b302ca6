"""Sweeps on threads of this process."""

import operator
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from dcc.engine.sums import partitions
from dcc.engine.tasks import Assignment, Partial, Sweep, finished, joined, run_blocks

T = TypeVar("T")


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

    def each(self, *works: Callable[[], T]) -> list[T]:
        """Work of the coordinator's own, side by side. None of it may sweep."""
        return list(self._pool.map(operator.call, works))

    def close(self, fit_id: str) -> None:
        self._pool.shutdown(cancel_futures=True)
