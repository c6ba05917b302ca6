"""Where scaling should stop: costs measured on up to 32 workers, projected to clusters that were not run."""

import os
import pickle
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

import dcc
from benchmarks.harness.measuring import seconds
from benchmarks.harness.settings import sized
from benchmarks.speed.overheads import N_WORKERS, measure_overheads
from dcc.engine import cluster, threads
from dcc.engine.session import Engine, open_session
from dcc.engine.tasks import Outcome

N_COLUMNS = sized(1000, 40)
MODELS = {
    "NBCC": dcc.NBCC(max_iter=20, burn_in=10),
    "PONEOCC": dcc.PONEOCC(measure="correlation", max_iter=5, effort=0, n_row_clusters=20, significance=None),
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


def seconds_per_byte():
    """Of row state, sent out and back by tasks that do nothing."""
    n_rows = sized(2**24, 2**12)
    with tempfile.TemporaryDirectory() as folder, cluster.local_cluster(2) as client:
        matrix = dcc.convert(np.zeros((n_rows, 1), np.float32), f"{folder}/m")
        with open_session(matrix, client) as session:

            def sweep(rows):
                return seconds(lambda: Engine(session).sweep(echo, rows=rows, reads_matrix=False), 5)

            return (sweep({"state": np.ones(n_rows, np.float32)}) - sweep(None)) / (8 * n_rows)


def board(shape):
    return dcc.datasets.make_checkerboard(shape, n_clusters=(20, 5)).matrix


def run():
    os.environ["DCC_CACHE"] = "0"
    per_byte = seconds_per_byte()
    print(f"a byte of row state: {per_byte * 1e9:.1f} ns")
    with tempfile.TemporaryDirectory() as folder:
        small = dcc.convert(board((sized(8192, 1024), N_COLUMNS)), f"{folder}/small", block_rows=256)
        overheads = measure_overheads(MODELS, STEADY, small)
        wide, tall = (
            dcc.convert(board((sized(50_000, 1000), N_COLUMNS)), f"{folder}/m"),
            dcc.open(board((sized(400_000, 1000), 40)).to_numpy()),
        )
        for name in MODELS:
            by_cell, by_row = measure(name, wide), measure(name, tall)
            work, coordination = by_cell.working / wide.shape[0], by_row.coordinating / tall.shape[0]
            row_bytes = by_row.row_bytes / tall.shape[0]
            # Each worker had one task. The coordinator and the scheduler are taken to wait for each other.
            per_task, per_sweep = np.polyfit(N_WORKERS, overheads[name][:, 0] + overheads[name][:, 2], 1)
            print(
                f"{name}, per iteration and row of {N_COLUMNS:,} columns: workers {work * 1e6:.1f} us, coordinator "
                f"{coordination * 1e9:.0f} ns, {row_bytes:.0f} bytes; {by_cell.sweeps:.0f} sweep(s) of "
                f"{per_sweep * 1e3:.0f} ms and {per_task * 1e3:.1f} ms a task, {by_cell.sum_bytes / 1e6:.1f} MB of sums"
            )
            for n_rows in (10**6, 10**7, 10**8):
                cells = []
                for n_workers in (10, 100, 1000):
                    n_blocks = -(-n_rows // wide.bounds[1])
                    n_tasks = min(n_workers * cluster.tasks_per_thread(n_rows * N_COLUMNS, n_workers), n_blocks)
                    # Each level of the adding tree waits for one worker to fetch its inputs.
                    n_levels = np.ceil(np.log(n_tasks) / np.log(cluster.FAN_IN))
                    adding = n_levels * cluster.FAN_IN * by_cell.sum_bytes * per_byte
                    serial = by_cell.sweeps * (per_sweep + n_tasks * per_task) + adding
                    total = n_rows * (work / min(n_workers, n_tasks) + coordination + row_bytes * per_byte) + serial
                    cells.append(f"{n_workers:,} workers {total:.1f} s ({n_rows * work / total:.0f}x)")
                print(f"  projection for {n_rows:>11,} rows: {', '.join(cells)}", flush=True)
