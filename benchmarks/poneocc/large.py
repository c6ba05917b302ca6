"""Ten raised blocks of 2,000 x 30 in 200,000 x 300, from Zarr on two workers capped at 1 GB, and on threads."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import dcc
from benchmarks.harness.measuring import cap_memory, show_memory, show_ratio, timed
from benchmarks.harness.settings import sized
from dcc.engine.cluster import local_cluster

N_ROWS = sized(200_000, 2000)


def write_planted(path):
    rng = np.random.default_rng(0)
    values, truth = rng.standard_normal((N_ROWS, 300), np.float32), []
    for rows in rng.permutation(N_ROWS)[: N_ROWS // 10].reshape(10, -1):
        truth.append(SimpleNamespace(rows=np.sort(rows), columns=np.sort(rng.permutation(300)[:30])))
        values[np.ix_(truth[-1].rows, truth[-1].columns)] += 3
    return dcc.convert(values, path), truth


def are_identical(one, other):
    parts = ("rows", "columns", "signs", "profile")
    return one.summary().equals(other.summary()) and all(
        np.array_equal(getattr(ours, part), getattr(theirs, part))
        for ours, theirs in zip(one.coclusters_, other.coclusters_, strict=True)
        for part in parts
    )


def run():
    cap_memory(1)
    with tempfile.TemporaryDirectory() as folder:
        matrix, truth = write_planted(Path(folder, "planted.zarr"))
        # In a process of its own, under the same cap. A process does not give back all that a fit took.
        with timed("one thread"), ProcessPoolExecutor(1, get_context("spawn")) as process:
            alone = process.submit(dcc.PONEOCC().fit, str(Path(folder, "planted.zarr")), n_threads=1).result()
        with local_cluster(2) as client:
            with timed("two workers"):
                model = dcc.PONEOCC().fit(matrix, client=client)
            show_memory(client)
    print("the same bits:", are_identical(model, alone))
    relevance = dcc.metrics.relevance(model.coclusters_, truth)
    show_ratio("Recovery", dcc.metrics.recovery(model.coclusters_, truth), ">= 0.95", f"relevance {relevance:.2f}")
