"""What a worker does in a sweep: run a function on some blocks and add up what it returns."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dcc.engine import cache, sums
from dcc.engine.block_state import Arrays, Slot
from dcc.engine.state_store import StateStore
from dcc.matrix.blocks import Block, check_finite
from dcc.matrix.digest import Digest
from dcc.matrix.sources import Source


@dataclass(frozen=True)
class Work:
    """All that a block function may use. It must change none of it, so that a task can run twice.

    `block` is the raw block, or what the sweep's form made of it. `rows` is its slice of the row state.
    """

    block: Any
    shared: Any
    rows: Arrays
    block_state: Arrays
    index: int
    start: int
    stop: int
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
class Form:
    """A way to prepare raw blocks for a model's kernels. Prepared blocks are cached under `name`, if it has one."""

    name: str | None
    prepare: Callable[[Block, Any], Any]
    settings: Any = None


@dataclass(frozen=True)
class Sweep:
    """The part of a sweep that is the same for every block."""

    function: Callable[[Work], Outcome]
    shared: Any
    # None for a pass over the state alone.
    source: Source | None
    form: Form | None
    state_store: StateStore
    result_store: StateStore
    fit_id: str
    seed: int
    stream: tuple[int, ...]
    takes_digests: bool
    adds_exactly: bool = False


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

    subtrees: list[sums.Subtree]
    rows: list[Slot]
    block_states: list[Slot]
    digests: list[Digest]
    # Of the workers that computed them.
    arithmetics: set[str] = field(default_factory=set)


def joined(partials: Iterable[Partial]) -> Partial:
    whole = Partial([], [], [], [])
    for partial in partials:
        sums.extend(whole.subtrees, partial.subtrees)
        whole.rows.extend(partial.rows)
        whole.block_states.extend(partial.block_states)
        whole.digests.extend(partial.digests)
        whole.arithmetics.update(partial.arithmetics)
    return whole


def run_blocks(sweep: Sweep, assignments: Sequence[Assignment]) -> Partial:
    whole = joined(_run_block(sweep, assignment) for assignment in assignments)
    if not sweep.adds_exactly:
        return whole
    return replace(whole, subtrees=[sums.Subtree(assignments[0].index, len(assignments), sums.total(whole.subtrees))])


def finished(whole: Partial, finish: Callable[[Any, Any], Any] | None, shared: Any) -> Partial:
    if finish is None:
        return whole
    return replace(whole, subtrees=[sums.Subtree(0, len(whole.rows), finish(sums.total(whole.subtrees), shared))])


def _run_block(sweep: Sweep, assignment: Assignment) -> Partial:
    block, digests = None, []
    if (source := sweep.source) is not None:
        # Lazily, since the cache may hold the prepared block.
        read = functools.cache(lambda: source.read(assignment.start, assignment.stop))
        block = _prepared(read, sweep, assignment.index)
        digests = [Digest.of(read())] if sweep.takes_digests else []
        read.cache_clear()
    work = Work(
        block,
        sweep.shared,
        assignment.rows,
        sweep.state_store.take(assignment.block_state),
        assignment.index,
        assignment.start,
        assignment.stop,
        sweep.seed,
        sweep.stream,
    )
    outcome = sweep.function(work)
    slot = sweep.state_store.put(outcome.block_state, sweep.stream, assignment.index)
    rows = sweep.result_store.put(outcome.rows, sweep.stream, assignment.index)
    return Partial([sums.Subtree(assignment.index, 1, outcome.statistics)], [rows], [slot], digests)


def _prepared(read: Callable[[], Block], sweep: Sweep, index: int) -> Any:
    if (form := sweep.form) is None:
        check_finite(read())
        return read()
    if form.name is None:
        return form.prepare(read(), form.settings)
    return cache.BLOCKS.get(sweep.fit_id, (form.name, index), lambda: form.prepare(read(), form.settings))
