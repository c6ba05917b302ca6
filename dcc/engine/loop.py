"""The one loop that every fit runs under."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from dcc.engine.block_state import BlockState
from dcc.engine.session import Engine, Session
from dcc.storage.records import find


@dataclass(frozen=True)
class Report:
    """How a step went. `fraction` estimates how much of the fit is done; 1 ends it."""

    stage: str
    objective: float
    fraction: float
    details: dict[str, float] = field(default_factory=dict)


class Algorithm(Protocol):
    """Pure steps on a frozen state, so that resuming is reloading a state."""

    def init(self, engine: Engine) -> Any: ...

    def step(self, state: Any, engine: Engine) -> tuple[Any, Report]: ...

    def finish(self, state: Any, engine: Engine) -> Any: ...


History = dict[str, list[Any]]


def run(
    algorithm: Algorithm, session: Session, seed: int, observe: Callable[[Report], None], number: int = 0
) -> tuple[Any, History]:
    """Run `algorithm` to its end. Returns its result, and a table with a line per step."""
    engine = Engine(session, seed, (number, 0))
    state, stored = algorithm.init(engine), engine.written
    history: History = {}
    iteration, fraction = 0, 0.0
    while fraction < 1:
        iteration += 1
        engine = Engine(session, seed, (number, iteration))
        state, report = algorithm.step(state, engine)
        fraction = report.fraction
        for name, value in {"stage": report.stage, "objective": report.objective, **report.details}.items():
            history.setdefault(name, []).append(value)
        if stored := stored | engine.written:
            needed = {name for found in find(state, BlockState) for name in found.generations()}
            session.shelf.discard(stored - needed)
            stored &= needed
        observe(report)
    return algorithm.finish(state, Engine(session, seed, (number, iteration + 1))), history
