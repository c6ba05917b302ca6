"""The single passes that a matrix's steps need for their statistics."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from dcc.engine import workers
from dcc.engine.session import Engine, Swept, chosen_client, open_session
from dcc.engine.tasks import Outcome, Work
from dcc.matrix import steps
from dcc.matrix.batches import Batches
from dcc.matrix.blocks import Block, SparseBlock
from dcc.matrix.digest import Digest
from dcc.matrix.matrix import Matrix

# A deviation below this share of the mean is rounding error.
_CONSTANT = 1e-12


@dataclass(frozen=True)
class Moments:
    """Per item. `squares` are summed about the mean, so that a large mean costs no precision."""

    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, block: Block, axis: str) -> "Moments":
        is_gap, across = np.isnan(block.values), block.shape[axis == "rows"]
        n_listed = block.sums(~is_gap, axis)
        n_zeros: Any = 0
        if isinstance(block, SparseBlock) and block.fill == 0:
            n_zeros = across - n_listed - (block.sums(is_gap, axis) if is_gap.any() else 0)
        counts = n_listed + n_zeros
        means = block.sums(steps.gaps_as_zeros(block.values), axis) / np.maximum(counts, 1)
        deviations = steps.gaps_as_zeros(block.values - block.per_value(means, axis))
        return cls(counts, means, block.sums(np.square(deviations, out=deviations), axis) + n_zeros * means**2)

    def __add__(self, other: "Moments") -> "Moments":
        counts, gaps = self.counts + other.counts, other.means - self.means
        shares = other.counts / np.maximum(counts, 1)
        squares = self.squares + other.squares + gaps**2 * self.counts * shares
        return Moments(counts, self.means + gaps * shares, squares)

    @property
    def variances(self) -> np.ndarray:
        return self.squares / np.maximum(self.counts, 1)

    @property
    def deviations(self) -> np.ndarray:
        """Infinite for a constant item."""
        deviations = np.sqrt(self.variances)
        return np.where(deviations > _CONSTANT * np.abs(self.means), deviations, np.inf)


def moments(matrix: Matrix, axis: str, client: Any) -> Moments:
    swept = single_pass(matrix, _block_moments, axis, client)
    return Moments(**swept.rows) if axis == "rows" else swept.statistics


def batch_variances(matrix: Matrix, batches: Batches, client: Any) -> np.ndarray:
    """(batches, items across)."""
    counts, totals, squares = single_pass(matrix, _batch_moments, batches, client).statistics.whole()
    return (squares - totals**2 / np.maximum(counts, 1)) / np.maximum(counts - 1, 1)


def entry_counts(matrix: Matrix, min_row_entries: int, client: Any) -> tuple[np.ndarray, np.ndarray]:
    """Of each row, and of each column among the rows that have enough."""
    swept = single_pass(matrix, _count_entries, min_row_entries, client)
    return swept.rows["entries"], swept.statistics


def totals(matrix: Matrix, axis: str, client: Any, n_threads: int | None = None) -> np.ndarray:
    """Of each row or column of counts."""
    with _engine(matrix, client, n_threads) as engine:
        swept = engine.sweep(_total, axis)
    return swept.rows["totals"] if axis == "rows" else swept.statistics


def digest(matrix: Matrix, client: Any) -> Digest:
    return single_pass(matrix, _digest_block, None, client).statistics


def single_pass(matrix: Matrix, function: Callable[[Work], Outcome], shared: Any, client: Any) -> Swept:
    with _engine(matrix, client) as engine:
        return engine.sweep(function, shared)


@contextmanager
def _engine(matrix: Matrix, client: Any, n_threads: int | None = None) -> Iterator[Engine]:
    with (
        workers.scheduler_errors(chosen_client(client, n_threads)),
        open_session(matrix, client, n_threads, is_single_pass=True) as session,
    ):
        yield Engine(session)


def _block_moments(work: Work) -> Outcome:
    found = Moments.of(work.block, work.shared)
    return Outcome(rows=vars(found)) if work.shared == "rows" else Outcome(found)


def _batch_moments(work: Work) -> Outcome:
    return Outcome(work.shared.moments(work.block))


def _count_entries(work: Work) -> Outcome:
    block = work.block
    is_entry = np.abs(block.values) > 0
    by_row = block.sums(is_entry, "rows")
    is_counted = is_entry & block.per_value(by_row >= work.shared, "rows")
    return Outcome(block.sums(is_counted, "columns"), {"entries": by_row})


def _total(work: Work) -> Outcome:
    found = steps.totals_of(work.block, work.shared)
    return Outcome(rows={"totals": found}) if work.shared == "rows" else Outcome(found)


def _digest_block(work: Work) -> Outcome:
    return Outcome(Digest.of(work.block))
