"""Where scaling should stop: costs measured on two workers, projected to clusters that were not run."""

import os
import pickle
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
from common import seconds

import dcc
from dcc.engine import cluster, threads
from dcc.engine.session import Engine, open_session
from dcc.engine.tasks import Outcome

N_COLUMNS = 1000
MODELS = {
    "NBCC": dcc.NBCC(max_iter=20),
    "PONEOCC": dcc.PONEOCC(measure="correlation", max_iter=3, effort=0, n_row_clusters=20, significance=None),
}
STEADY = {"NBCC": "sampling", "PONEOCC": "grid"}


@dataclass
class Iteration:
    """The mean cost of a steady iteration."""

    working: float
    coordinating: float
    sweeps: float
    row_bytes: float
    sum_bytes: float


@contextmanager
def recorded(log):
    run = threads.ThreadExecutor.run

    def recording(executor, sweep, assignments, finish):
        start, whole = time.perf_counter(), run(executor, sweep, assignments, None)
        end, sums = time.perf_counter(), len(pickle.dumps(whole.subtrees[0].statistics))
        arrays = [own.rows for own in assignments] + [rows for rows in whole.rows if rows]
        whole = threads.finished(whole, finish, sweep.shared)
        log.append(
            (end - start, time.perf_counter() - start, sum(a.nbytes for own in arrays for a in own.values()), sums)
        )
        return whole

    threads.ThreadExecutor.run = recording
    yield
    threads.ThreadExecutor.run = run


def measure(name, matrix):
    from dcc.models.base import Where

    log, steps, last = [], [], [time.perf_counter()]

    def observe(report):
        if report.stage == STEADY[name]:
            working, away, row_bytes, sum_bytes = np.sum(log, axis=0)
            steps.append((working, time.perf_counter() - last[0] - away, len(log), row_bytes, sum_bytes))
        elif steps:
            raise StopIteration
        log.clear()
        last[0] = time.perf_counter()

    with recorded(log), suppress(StopIteration):
        MODELS[name]._fit_matrix(matrix, Where(n_threads=1), observe, {})
    return Iteration(*np.median(steps, axis=0))


def echo(work):
    return Outcome(rows=work.rows)


def transport():
    """Seconds per task, and per byte of row state, with tasks that do nothing."""
    n_rows, per_thread = 2**24, cluster.tasks_per_thread
    with tempfile.TemporaryDirectory() as folder, cluster.local_cluster(2) as client:
        matrix = dcc.convert(np.zeros((n_rows, 1), np.float32), f"{folder}/m")
        with open_session(matrix, client) as session:

            def sweep(n_tasks, rows):
                cluster.tasks_per_thread = lambda *_: n_tasks // 2
                return seconds(lambda: Engine(session).sweep(echo, rows=rows, reads_matrix=False), 5)

            sweep(2, None)
            few, many, heavy = sweep(2, None), sweep(256, None), sweep(16, {"state": np.ones(n_rows, np.float32)})
            light = sweep(16, None)
    cluster.tasks_per_thread = per_thread
    return few, (many - few) / 254, (heavy - light) / (8 * n_rows)


def run(arguments):
    os.environ["DCC_CACHE"] = "0"
    latency, per_task, per_byte = transport()
    print(
        f"a sweep's round trip {latency * 1e3:.0f} ms, a task {per_task * 1e3:.1f} ms, a byte {per_byte * 1e9:.1f} ns"
    )
    with tempfile.TemporaryDirectory() as folder:
        wide = dcc.convert(
            dcc.datasets.make_checkerboard((50_000, N_COLUMNS), n_clusters=(20, 5)).matrix, f"{folder}/m"
        )
        tall = dcc.open(dcc.datasets.make_checkerboard((10**6, 40), n_clusters=(20, 5)).matrix.to_numpy())
        for name in MODELS:
            by_cell, by_row = measure(name, wide), measure(name, tall)
            work, coordination = by_cell.working / wide.shape[0], by_row.coordinating / tall.shape[0]
            row_bytes = by_row.row_bytes / tall.shape[0]
            print(
                f"{name}, per iteration and row of {N_COLUMNS:,} columns: workers {work * 1e6:.1f} us, coordinator "
                f"{coordination * 1e9:.0f} ns, {row_bytes:.0f} bytes; {by_cell.sweeps:.0f} sweep(s), "
                f"{by_cell.sum_bytes / 1e6:.1f} MB of sums"
            )
            for n_rows in (10**6, 10**7, 10**8):
                cells = []
                for n_workers in (10, 100, 1000):
                    n_blocks = -(-n_rows // wide.bounds[1])
                    n_tasks = min(n_workers * cluster.tasks_per_thread(n_rows * N_COLUMNS, n_workers), n_blocks)
                    # Each level of the adding tree waits for one worker to fetch its inputs.
                    adding = (
                        np.ceil(np.log(n_tasks) / np.log(cluster.FAN_IN))
                        * cluster.FAN_IN
                        * by_cell.sum_bytes
                        * per_byte
                    )
                    serial = by_cell.coordinating + by_cell.sweeps * (latency + n_tasks * per_task) + adding
                    total = n_rows * (work / min(n_workers, n_tasks) + coordination + row_bytes * per_byte) + serial
                    cells.append(f"{n_workers:,} workers {total:.1f} s ({n_rows * work / total:.0f}x)")
                print(f"  projection for {n_rows:>11,} rows: {', '.join(cells)}", flush=True)
