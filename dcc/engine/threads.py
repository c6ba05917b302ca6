"""Sweeps on threads of this process."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from dcc.engine.tasks import Assignment, Partial, Sweep, finished, run_blocks, subtrees, tree_sum


class ThreadExecutor:
    # Block state costs nothing to pass around here, so more of it stays in memory.
    inline_state_bytes = 2**26

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._pool = ThreadPoolExecutor(n_threads, thread_name_prefix="dcc")

    def run(self, sweep: Sweep, assignments: list[Assignment], finish: Callable[..., Any] | None) -> Partial:
        if self.n_threads == 1 or len(assignments) == 1:
            return finished(run_blocks(sweep, assignments), finish, sweep.shared)
        groups = subtrees(assignments, 4 * self.n_threads)
        futures = {group[0].index: self._pool.submit(run_blocks, sweep, group) for group in groups}

        def collect(index: int) -> Partial:
            # Letting go of the future frees its statistics as soon as they are added.
            future: Future[Partial] = futures.pop(index)
            return future.result()

        return finished(tree_sum(list(futures), collect), finish, sweep.shared)

    def close(self, fit_id: str) -> None:
        self._pool.shutdown(cancel_futures=True)
