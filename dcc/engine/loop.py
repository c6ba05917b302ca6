"""The one loop that every fit runs under."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from dcc._utils.errors import ClusterError
from dcc.engine.block_state import BlockState
from dcc.engine.checkpoints import Checkpointer, Progress
from dcc.engine.session import Engine, Session
from dcc.storage.records import find


@dataclass(frozen=True)
class Report:
    """How a step went. `fraction` estimates how much of the fit is done; 1 ends it, and `stop` then says why."""

    stage: str
    objective: float
    fraction: float
    details: dict[str, float] = field(default_factory=dict)
    stop: str = "finished"

    @classmethod
    def optimising(cls, objective: float, fraction: float, is_level: bool, **details: float) -> "Report":
        """Of a method that ends when its objective is level, or else when its sweeps are used up."""
        return cls(
            "optimising", objective, 1 if is_level else fraction, details, "converged" if is_level else "sweep limit"
        )


class Algorithm(Protocol):
    """Pure steps on a frozen state, so that resuming is reloading a state."""

    def init(self, engine: Engine) -> Any: ...

    def step(self, state: Any, engine: Engine) -> tuple[Any, Report]: ...

    def finish(self, state: Any, engine: Engine) -> Any: ...


# Under each name, a value per step.
Steps = dict[str, list[Any]]
# Raises CancelledError to stop the fit.
Observer = Callable[[Report], None]


def run(algorithm: Algorithm, session: Session, seed: int, observe: Observer, number: int = 0) -> tuple[Any, Steps]:
    """Run `algorithm` to its end, from its checkpoint if there is one. Returns its result and its history."""
    saver = Checkpointer(session.checkpoint, number, session.watch, session.arithmetics) if session.checkpoint else None
    saved = saver.load() if saver else None
    now = saved or Progress(algorithm.init(Engine(session, seed, (number, 0))), 0, 0.0, {})
    # Earlier checkpoints do not say why a run stopped.
    if now.history:
        now.history.setdefault("stop", [""] * now.iteration)
    stored = _generations(now)
    checkpointed = stored if saved else set()
    try:
        while now.fraction < 1:
            engine = Engine(session, seed, (number, now.iteration + 1))
            state, report = algorithm.step(now.state, engine)
            line = {"stage": report.stage, "objective": report.objective, **report.details}
            for name, value in (line | {"stop": report.stop if report.fraction >= 1 else ""}).items():
                now.history.setdefault(name, []).append(value)
            now = Progress(state, now.iteration + 1, report.fraction, now.history)
            if saver and (saver.is_due() or now.fraction >= 1):
                saver.save(now)
                checkpointed = _generations(now)
            session.watch.check_if_due()
            if stored := stored | engine.written:
                needed = checkpointed | _generations(now)
                session.state_store.discard(stored - needed)
                stored &= needed
            observe(report)
    except (KeyboardInterrupt, CancelledError, ClusterError):
        if saver:
            # The interruption may have come between a step's line of history and its state.
            saver.save(replace(now, history={name: lines[: now.iteration] for name, lines in now.history.items()}))
        raise
    return algorithm.finish(now.state, Engine(session, seed, (number, now.iteration + 1))), now.history


def _generations(progress: Progress) -> set[str]:
    return {name for found in find(progress.state, BlockState) for name in found.generations()}
