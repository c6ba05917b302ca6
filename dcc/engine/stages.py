"""A fit is a series of named stages, and one loop runs them all. It owns progress, checkpoints and cancelling.

A fit that resumes goes through the same stages again, and each takes up the state that it had saved.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Protocol, TypeVar

from dcc._utils.errors import ClusterError
from dcc.engine.allocator import return_freed_memory
from dcc.engine.block_state import Arrays, BlockState
from dcc.engine.checkpoints import Checkpointer, Progress
from dcc.engine.session import Engine, Session, Streams
from dcc.matrix.matrix import Matrix
from dcc.matrix.views import matrices_of
from dcc.storage.records import find

T = TypeVar("T")


@dataclass(frozen=True)
class Report:
    """How a step went. `fraction` estimates how much of its stage is done; 1 ends that, and `stop` then says why.

    An observer gets the fraction of the whole fit, and a report that `is_start` when a stage begins.
    """

    stage: str
    objective: float | None
    fraction: float
    details: dict[str, float] = field(default_factory=dict)
    stop: str = "finished"
    is_start: bool = False

    @classmethod
    def optimising(cls, objective: float, fraction: float, is_level: bool, **details: float) -> "Report":
        """Of a method that ends when its objective is level, or else when its sweeps are used up."""
        return cls(
            "optimising", objective, 1 if is_level else fraction, details, "converged" if is_level else "sweep limit"
        )


class Iteration(Protocol):
    """States are records, and steps are pure, so resuming is reloading a state."""

    def init(self, engine: Engine) -> Any: ...

    def step(self, state: Any, engine: Engine) -> tuple[Any, Report]: ...


class Algorithm(Iteration, Protocol):
    def finish(self, state: Any, engine: Engine) -> Any: ...


# Under each name, a value per step.
Steps = dict[str, list[Any]]
# Raises CancelledError to stop the fit.
Observer = Callable[[Report], None]


def milestones(**costs: float) -> dict[str, float]:
    """How much of a fit is done after each of its stages, given their usual costs in any one unit."""
    return dict(zip(costs, (done / sum(costs.values()) for done in accumulate(costs.values())), strict=True))


def likely_fraction(n_done: int, usual: int, most: int) -> float:
    """Of a loop that stops itself. Once it is past half its `usual` length, it is taken to be halfway."""
    return n_done / min(max(usual, 2 * n_done), most)


@dataclass
class Meter:
    """How much of a fit is done. A stage moves it `until` a fraction."""

    observe: Observer
    done: float = 0.0

    def show(self, report: Report, until: float) -> None:
        self.observe(replace(report, fraction=self.done + max(until - self.done, 0) * report.fraction))


@dataclass(frozen=True)
class Run:
    """The stages of a fit, or of one of its chains. `session` is the fit's, whichever matrix `engine` sweeps."""

    session: Session
    engine: Engine
    meter: Meter
    number: int = 0
    history: Steps = field(default_factory=dict)

    @classmethod
    def of(cls, session: Session, seed: int, observe: Observer = lambda report: None, number: int = 0) -> "Run":
        return cls(session, Engine(session, Streams(seed, number)), Meter(observe), number)

    @property
    def matrix(self) -> Matrix:
        return self.engine.matrix

    @property
    def start(self) -> Arrays:
        """What an earlier release's checkpoint had found, if the fit was given one. See `storage.migrations`."""
        return self.session.checkpoint.start(self.number) if self.session.checkpoint else {}

    def once(self, name: str, function: Callable[[Engine], T], until: float = 0) -> T:
        """A stage of a pass or two. It is not saved, since what it gives may be as large as a sample."""
        self._begin(name, until)
        result = function(self.engine)
        self.meter.done = max(until, self.meter.done)
        return result

    def kept(self, name: str, function: Callable[[Engine], T], until: float = 0) -> T:
        """As `once`, but what it gives is a record, and is saved."""
        return self.repeat(name, _OneStep(name, function), until)

    def repeat(self, name: str, iteration: Iteration, until: float = 0) -> Any:
        """The last state of steps that prepare or polish, and so stay out of the history."""
        return self._loop(name, iteration, until, is_listed=False)

    def iterate(self, name: str, algorithm: Algorithm, until: float = 1, finish_share: float = 0) -> Any:
        """The result of steps that each add a line to the history. `finish_share` of the stage is its `finish`."""
        state = self._loop(name, algorithm, until - finish_share * max(until - self.meter.done, 0), is_listed=True)
        self.meter.done = max(until, self.meter.done)
        return algorithm.finish(state, self.engine)

    def _begin(self, name: str, until: float) -> None:
        return_freed_memory()
        self.meter.show(Report(name, None, 0, is_start=True), until)

    def _loop(self, name: str, iteration: Iteration, until: float, is_listed: bool) -> Any:
        engine, streams, saver = self.engine, self.engine.streams, self._saver(name)
        now = saved = saver.load() if saver else None
        if now is None:
            self._begin(name, until)
            now = Progress(iteration.init(engine), 0.0, streams.place, self.history, _n_lines(self.history))
        streams.place = now.place
        self.history.update(now.history)
        stored = _generations(now)
        checkpointed = stored if saved else set()
        try:
            while now.fraction < 1:
                if saver and saver.is_due():
                    saver.save(now)
                    checkpointed = _generations(now)
                # Looking through a state takes longer with every sample that it holds.
                if stored or engine.written:
                    stored = engine.discard_all_but(stored, checkpointed | _generations(now))
                now, report = self._step(iteration, now, is_listed)
                self.session.watch.check_if_due()
                self.meter.show(report if is_listed else replace(report, stage=name), until)
        except (KeyboardInterrupt, CancelledError, ClusterError):
            if saver:
                saver.save(now)
            raise
        if saver and now is not saved:
            saver.save(now)
        engine.discard_all_but(stored, _generations(now))
        self.meter.done = max(until, self.meter.done)
        return now.state

    def _step(self, iteration: Iteration, now: Progress, is_listed: bool) -> tuple[Progress, Report]:
        """Each line of the history has its own series of random streams."""
        streams, n_lines = self.engine.streams, now.n_lines + is_listed
        if is_listed:
            streams.move_to(n_lines)
        state, report = iteration.step(now.state, self.engine)
        if is_listed:
            self._add_line(report)
            streams.move_to(n_lines + 1)
        return Progress(state, report.fraction, streams.place, self.history, n_lines), report

    def _add_line(self, report: Report) -> None:
        """Only the last line says why the run stopped."""
        if self.history:
            self.history["stop"][-1] = ""
        line = {"stage": report.stage, "objective": report.objective, **report.details}
        for name, value in (line | {"stop": report.stop if report.fraction >= 1 else ""}).items():
            self.history.setdefault(name, []).append(value)

    def _saver(self, name: str) -> Checkpointer | None:
        if (checkpoint := self.session.checkpoint) is None:
            return None
        checkpoint.check_data(
            self.session.taken_digest(), is_computed=any(own.preparation for own in matrices_of(self.session.matrix))
        )
        return Checkpointer(checkpoint, self.number, name, self.session.watch, self.session.arithmetics)

    def branch(self, number: int, until: float) -> "Run":
        """A run with streams, a history and checkpoints of its own, for the part of the fit up to `until`."""
        meter = replace(self.meter)
        self.meter.done = max(until, self.meter.done)
        engine = Engine(self.engine.session, Streams(self.engine.streams.seed, number))
        return Run(self.session, engine, Meter(lambda report: meter.show(report, until)), number)

    def drawing_from(self, streams: Streams) -> "Run":
        return replace(self, engine=Engine(self.engine.session, streams))

    def transposed(self) -> "Run":
        return replace(self, engine=self.engine.transposed())

    def cut_like(self, matrix: Matrix) -> "Run":
        """On the same cells in other blocks."""
        return replace(self, engine=replace(self.engine, session=replace(self.engine.session, matrix=matrix)))

    @contextmanager
    def in_memory(self, sample: Matrix) -> Iterator["Run"]:
        with self.engine.in_memory(sample) as local:
            yield replace(self, engine=local)


@dataclass(frozen=True)
class _OneStep:
    name: str
    function: Callable[[Engine], Any]

    def init(self, engine: Engine) -> None:
        return None

    def step(self, state: None, engine: Engine) -> tuple[Any, Report]:
        return self.function(engine), Report(self.name, None, 1)


def _n_lines(history: Steps) -> int:
    return len(history.get("stage", ()))


def _generations(progress: Progress) -> set[str]:
    return {name for found in find(progress.state, BlockState) for name in found.generations()}
