"""Several independent runs on one matrix, side by side."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TypeVar

from dcc.engine import workers
from dcc.engine.arithmetic import arithmetic
from dcc.engine.session import open_session
from dcc.engine.stages import Meter, Report, Run, Steps
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import source_of

T = TypeVar("T")


def side_by_side(run: Run, stages: Callable[[Run], T], n_runs: int, until: float = 1) -> list[tuple[T, Steps]]:
    """What `stages` gives in each run, and its history. Neither depends on where or when it runs."""
    whole, session = run.branch(0, until), run.engine.session
    fractions, lock, is_over = [0.0] * n_runs, threading.Lock(), threading.Event()

    def observe(number: int, report: Report) -> None:
        if is_over.is_set():
            raise CancelledError
        with lock:
            fractions[number] = report.fraction
            whole.meter.show(replace(report, fraction=sum(fractions) / n_runs), 1)

    runs = [replace(whole.branch(number, 0), meter=Meter(partial(observe, number))) for number in range(n_runs)]
    if n_runs == 1:
        return [(stages(runs[0]), runs[0].history)]
    if session.matrix.n_blocks == 1 and session.client is not None and not (session.checkpoint or session.views):
        return _on_workers(stages, runs)
    # Sweeps of many blocks keep the executor busy; a second run fills the coordinator's pauses.
    with ThreadPoolExecutor(min(session.n_threads, n_runs if session.matrix.n_blocks == 1 else 2)) as pool:
        futures = [pool.submit(stages, own) for own in runs]
        try:
            return [(future.result(), own.history) for future, own in zip(futures, runs, strict=True)]
        finally:
            is_over.set()


def _on_workers(stages: Callable[[Run], T], runs: list[Run]) -> list[tuple[T, Steps]]:
    """A matrix of one block is small, so each worker takes whole runs."""
    session, block = runs[0].session, next(runs[0].matrix.blocks())
    matrix = replace(Matrix.unnamed(source_of(block)), block_rows=block.shape[0])
    workers.wait_for_any(session.client)
    task = workers.guarded(partial(_run_alone, stages, matrix, runs[0].engine.streams.seed))
    results = []
    for run, future in zip(runs, session.client.map(task, range(len(runs)), pure=False), strict=True):
        result, history, own_arithmetic = future.result()
        results.append((result, history))
        session.arithmetics.add(own_arithmetic)
        run.meter.show(Report("runs", history["objective"][-1], 1.0), 1)
    return results


def _run_alone(stages: Callable[[Run], T], matrix: Matrix, seed: int, number: int) -> tuple[T, Steps, str]:
    with open_session(matrix, n_threads=1) as session:
        run = Run.of(session, seed, number=number)
        return stages(run), run.history, arithmetic()
