"""What a worker does in a sweep: run a function on some blocks and add up what it returns."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from dcc.engine import cache
from dcc.engine.block_state import Arrays, Shelf, Slot
from dcc.matrix.blocks import Block, check_finite
from dcc.matrix.sources import Source


@dataclass(frozen=True)
class Work:
    """All that a block function may use. It must change none of it, so that a task can run twice.

    `block` is the raw block, or what the sweep's view made of it. `rows` is its slice of the row state.
    """

    block: Any
    shared: Any
    rows: Arrays
    block_state: Arrays
    index: int
    seed: int
    stream: tuple[int, ...]

    def rng(self) -> np.random.Generator:
        """This block's own random stream for this sweep."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(*self.stream, self.index + 1)))


@dataclass(frozen=True)
class Outcome:
    """What a block function returns: statistics to be added up, per-row results, and state to keep."""

    statistics: Any = None
    rows: Arrays | None = None
    block_state: Arrays | None = None


@dataclass(frozen=True)
class View:
    """A way to prepare raw blocks for a model's kernels. Prepared blocks are cached under `name`."""

    name: str
    prepare: Callable[[Block, Any], Any]
    settings: Any = None


@dataclass(frozen=True)
class Sweep:
    """The part of a sweep that is the same for every block."""

    function: Callable[[Work], Outcome]
    shared: Any
    source: Source
    view: View | None
    shelf: Shelf
    fit_id: str
    seed: int
    stream: tuple[int, ...]


@dataclass(frozen=True)
class Assignment:
    """One block's part of a sweep."""

    index: int
    start: int
    stop: int
    rows: Arrays
    block_state: Slot


@dataclass(frozen=True)
class Partial:
    """The outcomes of consecutive blocks."""

    statistics: Any
    rows: list[Arrays | None]
    block_states: list[Slot]


def add(left: Any, right: Any) -> Any:
    """Dataclasses add field by field unless they define `+`; lists join; None adds nothing."""
    if left is None or right is None:
        return right if left is None else left
    if dataclasses.is_dataclass(left) and not hasattr(left, "__add__"):
        names = [field.name for field in dataclasses.fields(left)]
        return left.__class__(**{name: add(getattr(left, name), getattr(right, name)) for name in names})
    return left + right


def tree_sum(items: Sequence[Any], evaluate: Callable[[Any], Any] = lambda item: item) -> Any:
    """Add in a fixed binary tree. Any aligned run of 2**k items is a subtree, so grouping changes no bit."""
    if len(items) == 1:
        return evaluate(items[0])
    half = 1 << ((len(items) - 1).bit_length() - 1)
    return reduce(add, (tree_sum(part, evaluate) for part in (items[:half], items[half:])))


def subtrees(assignments: list[Assignment], at_least: int) -> list[list[Assignment]]:
    """Cut the blocks into `at_least` whole subtrees, or a few more, as far as they go round."""
    size = 1 << (max(len(assignments) // at_least, 1).bit_length() - 1)
    return [assignments[start : start + size] for start in range(0, len(assignments), size)]


def run_blocks(sweep: Sweep, assignments: list[Assignment]) -> Partial:
    return tree_sum(assignments, lambda assignment: _run_block(sweep, assignment))


def finished(partial: Partial, finish: Callable[[Any, Any], Any] | None, shared: Any) -> Partial:
    return dataclasses.replace(partial, statistics=finish(partial.statistics, shared)) if finish else partial


def _run_block(sweep: Sweep, assignment: Assignment) -> Partial:
    work = Work(
        _block(sweep, assignment),
        sweep.shared,
        assignment.rows,
        sweep.shelf.take(assignment.block_state),
        assignment.index,
        sweep.seed,
        sweep.stream,
    )
    outcome = sweep.function(work)
    slot = sweep.shelf.put(outcome.block_state, sweep.stream, assignment.index)
    return Partial(outcome.statistics, [outcome.rows], [slot])


def _block(sweep: Sweep, assignment: Assignment) -> Any:
    view = sweep.view
    if view is None:
        block = sweep.source.read(assignment.start, assignment.stop)
        check_finite(block)
        return block
    return cache.BLOCKS.get(
        sweep.fit_id,
        (view.name, assignment.index),
        lambda: view.prepare(sweep.source.read(assignment.start, assignment.stop), view.settings),
    )
