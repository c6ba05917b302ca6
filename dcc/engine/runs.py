"""Several independent runs on one matrix, side by side."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from dcc.engine import workers
from dcc.engine.arithmetic import arithmetic
from dcc.engine.loop import Algorithm, Observer, Report, Steps, run
from dcc.engine.session import Session, open_session
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import source_of


def run_several(
    algorithm: Algorithm, session: Session, seed: int, observe: Observer, n_runs: int
) -> list[tuple[Any, Steps]]:
    """Each run has its own random streams, so the results do not depend on where or when it runs."""
    if n_runs == 1:
        return [run(algorithm, session, seed, observe)]
    fractions, lock, is_over = [0.0] * n_runs, threading.Lock(), threading.Event()

    def observe_run(number: int, report: Report) -> None:
        if is_over.is_set():
            raise CancelledError
        with lock:
            fractions[number] = report.fraction
            observe(replace(report, fraction=sum(fractions) / n_runs))

    if session.matrix.n_blocks == 1 and session.client is not None and session.checkpoint is None:
        return _on_workers(algorithm, session, seed, observe_run, n_runs)
    # Sweeps of many blocks keep the executor busy; a second run fills the coordinator's pauses.
    with ThreadPoolExecutor(min(session.n_threads, n_runs if session.matrix.n_blocks == 1 else 2)) as pool:
        futures = [
            pool.submit(run, algorithm, session, seed, partial(observe_run, number), number) for number in range(n_runs)
        ]
        try:
            return [future.result() for future in futures]
        finally:
            is_over.set()


def _on_workers(
    algorithm: Algorithm, session: Session, seed: int, observe: Callable[[int, Report], None], n_runs: int
) -> list[tuple[Any, Steps]]:
    """A matrix of one block is small, so each worker takes whole runs."""
    block = next(session.matrix.blocks())
    task = partial(_run_alone, algorithm, replace(Matrix.unnamed(source_of(block)), block_rows=block.shape[0]), seed)
    workers.wait_for_any(session.client)
    futures, results = session.client.map(workers.guarded(task), range(n_runs), pure=False), []
    for number, future in enumerate(futures):
        result, steps, own_arithmetic = future.result()
        results.append((result, steps))
        session.arithmetics.add(own_arithmetic)
        observe(number, Report("runs", steps["objective"][-1], 1.0))
    return results


def _run_alone(algorithm: Algorithm, matrix: Matrix, seed: int, number: int) -> tuple[Any, Steps, str]:
    with open_session(matrix, n_threads=1) as session:
        return *run(algorithm, session, seed, lambda report: None, number), arithmetic()
