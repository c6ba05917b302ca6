"""Predicting a fit's memory, and refusing one that cannot fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.limits import memory_limit
from dcc.engine.cache import cache_limit
from dcc.matrix.matrix import Matrix

# Python, the libraries and numba's compiler: as a rule, and at least.
_IDLE_BYTES = 400 * 10**6, 250 * 10**6
# The most statistics that a thread holds at once: its task's partial sums, and results that wait to be added.
_STATISTICS_HELD = 6


@dataclass(frozen=True)
class Footprint:
    """What a model needs, in bytes. `retained` is on the coordinator, but can go to disk."""

    per_block_value: float
    per_block_row: float
    per_cached_value: float
    statistics: float
    per_row: float
    retained: float = 0.0
    once: float = 0.0


@dataclass(frozen=True)
class Peak:
    worker: float
    coordinator: float

    def __str__(self) -> str:
        return f"{self.worker / 1e9:.2f} GB per worker, {self.coordinator / 1e9:.2f} GB on the coordinator"


@dataclass(frozen=True)
class Need:
    """A footprint on a particular matrix."""

    footprint: Footprint
    block: float
    cached: float
    n_rows: int
    n_blocks: int

    @classmethod
    def of(cls, footprint: Footprint, matrix: Matrix, n_workers: int) -> "Need":
        rows, source = np.diff(matrix.bounds).max(), matrix.source
        values = rows * matrix.shape[1]
        if matrix.absent:
            values = np.add.reduceat(source.row_lengths(), matrix.bounds[:-1], dtype=np.int64).max()
        # Reading a block takes about three times its size.
        block = values * (3 * source.dtype.itemsize + footprint.per_block_value) + rows * footprint.per_block_row
        cached = source.n_stored * footprint.per_cached_value / min(n_workers, matrix.n_blocks)
        return cls(footprint, block, cached, matrix.shape[0], matrix.n_blocks)

    def peak(self, worker_limit: int, threads: int = 1) -> Peak:
        footprint = self.footprint
        statistics = min(self.n_blocks + 1, _STATISTICS_HELD) * footprint.statistics
        working = threads * (self.block + statistics) + footprint.once
        coordinator = self.n_rows * footprint.per_row + statistics + footprint.retained
        return Peak(
            _IDLE_BYTES[0] + working + min(self.cached, cache_limit(worker_limit)), _IDLE_BYTES[0] + coordinator
        )

    def least(self, threads: int) -> Peak:
        """Below this the fit is sure to fail; between this and `peak` it is worth trying."""
        footprint = self.footprint
        worker = threads * (self.block / 2 + 2 * footprint.statistics)
        return Peak(
            _IDLE_BYTES[1] + worker, _IDLE_BYTES[1] + self.n_rows * footprint.per_row / 3 + 2 * footprint.statistics
        )


def worker_resources(client: Any, n_threads: int) -> tuple[int, int]:
    """The smallest memory limit among the workers, and the most threads."""
    if client is None or not (threads := client.nthreads()):
        return memory_limit(), n_threads if client is None else 1
    return min(client.run(memory_limit, on_error="ignore").values(), default=memory_limit()), max(threads.values())


def check_fits(need: Need, worker_limit: int, threads: int) -> None:
    least = need.least(threads)
    if least.worker > worker_limit:
        is_wide = 2 * need.footprint.statistics > need.block / 2
        change = "fewer clusters or columns" if is_wide else "a smaller block_rows (--block-rows)"
        raise InputError(
            f"This fit needs at least {least.worker / 1e9:.2f} GB per worker, and has {worker_limit / 1e9:.2f} GB. "
            f"Use more memory, fewer threads per worker, or {change}."
        )
    if least.coordinator > memory_limit():
        raise InputError(
            f"This fit needs at least {least.coordinator / 1e9:.2f} GB where fit is called, and has "
            f"{memory_limit() / 1e9:.2f} GB. Use more memory there, or fewer rows or clusters."
        )
