"""Where scaling should stop: whole default fits on two workers, projected to clusters that were not run."""

import os
import tempfile

import numpy as np

import dcc
from benchmarks.harness.measuring import counting_passes, cpu_seconds
from benchmarks.harness.settings import sized
from benchmarks.speed.overheads import N_WORKERS, measure_overheads
from dcc.engine.cluster import local_cluster, tasks_per_thread

# Both have samples of full size.
N_ROWS, N_COLUMNS = sized(((100_000, 500_000), 1000), ((500, 1000), 40))
# What the workers do on a sample comes in so many parts.
SAMPLE_PARTS = 32


def board(n_rows):
    return dcc.datasets.make_checkerboard((n_rows, N_COLUMNS), n_clusters=(8, 5), noise=2).matrix


def costs(model, matrices, client):
    """The passes; and as (per row, fixed), the CPU seconds of the coordinator and of the workers."""
    model.fit(matrices[0][: N_ROWS[0] // 20], client=client)
    with counting_passes(matrices[-1]) as passes:
        spent = [cpu_seconds(model, matrix, client) for matrix in matrices]
    return len(passes), *np.polyfit(N_ROWS, spent, 1).T.clip(0)


def run():
    os.environ["DCC_CACHE"] = "0"
    with tempfile.TemporaryDirectory() as folder:
        small = dcc.convert(board(sized(8192, 1024)), f"{folder}/small", block_rows=256)
        # Each worker had one task. The coordinator and the scheduler are taken to wait for each other.
        per_task = np.polyfit(N_WORKERS, measure_overheads(small), 1)[0]
        print(f"A task: {per_task * 1e3:.1f} ms")
        matrices = [dcc.convert(board(n_rows), f"{folder}/{n_rows}") for n_rows in N_ROWS]
        with local_cluster(2) as client:
            found = {repr(model): costs(model, matrices, client) for model in (dcc.NBCC(), dcc.PONEOCC())}
        block_rows = matrices[0].bounds[1]
    for name, (n_passes, serial, working) in found.items():
        for title, (per_row, fixed) in ("coordinator", serial), ("workers", working):
            print(f"{name}, {title}: {fixed:.1f} s and {per_row * 1e6:.2f} us a row; {n_passes} passes")
        for n_rows in (10**6, 10**7, 10**8):
            alone, cells = np.polyval(serial + working, n_rows), []
            for n_workers in (10, 100, 1000):
                n_tasks = min(n_workers * tasks_per_thread(n_rows * N_COLUMNS, n_workers), -(-n_rows // block_rows))
                shared = n_rows * working[0] / min(n_workers, n_tasks) + working[1] / min(n_workers, SAMPLE_PARTS)
                total = np.polyval(serial, n_rows) + n_passes * n_tasks * per_task + shared
                cells.append(f"{n_workers:,} workers {total:.0f} s ({alone / total:.0f}x)")
            print(f"  projection for {n_rows:>11,} rows: {', '.join(cells)}", flush=True)
