"""A plain Zarr array that is larger than memory, fitted by the command on two workers. Every process is capped at 2 GB.

The array has Zarr's default compression, and chunks that are taller than dcc's blocks and narrower than its rows.
"""

import subprocess
import sys
import tempfile
from functools import partial

import zarr
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from benchmarks.harness.measuring import cap_memory, read, seconds, show_ratio
from benchmarks.harness.settings import sized
from dcc.engine.cluster import local_cluster

SHAPE, CHUNKS = sized(((3_750_000, 2000), (10_000, 500)), ((1000, 200), (300, 50)))


def write_plain(matrix, path):
    array = zarr.create_array(path, shape=SHAPE, chunks=CHUNKS, dtype="float32")
    for start in range(0, SHAPE[0], CHUNKS[0]):
        array[start : start + CHUNKS[0]] = matrix.source.read(start, min(start + CHUNKS[0], SHAPE[0])).values


def fit(name, path):
    """Returns the model and the command's time."""
    command = [sys.executable, "-m", "dcc", "fit", path, "-o", f"{path}.{name}.zarr", "--model", name, "--workers", "2"]
    took = seconds(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))
    return dcc.load(f"{path}.{name}.zarr"), took


def reading(path):
    with local_cluster(2) as client:
        matrix = dcc.open(path)
        read(matrix[: 2 * CHUNKS[0]], client)
        return seconds(partial(read, matrix, client))


def run():
    cap_memory(2)
    board = dcc.datasets.make_checkerboard(SHAPE, n_clusters=(8, 5))
    with tempfile.TemporaryDirectory() as folder:
        write_plain(board.matrix, path := f"{folder}/board.zarr")
        one_read, (model, of_nbcc) = reading(path), fit("nbcc", path)
        score = min(ari(board.row_labels, model.row_labels_), ari(board.column_labels, model.column_labels_))
    details = f"{of_nbcc:.0f} s against {one_read:.0f} s; ARI of the worse axis {score:.3f}"
    show_ratio("NBCC on 30 GB / reading it", of_nbcc / one_read, "<= 5", details)
    del board, model
    planted = dcc.datasets.make_planted(SHAPE, cocluster_shape=(SHAPE[0] // 100, 60), noise=0.05, mirrored=0.4)
    with tempfile.TemporaryDirectory() as folder:
        write_plain(planted.matrix, path := f"{folder}/planted.zarr")
        model, of_poneocc = fit("poneocc", path)
        found, truth = model.coclusters_, planted.coclusters
        relevance, recovery = dcc.metrics.relevance(found, truth), dcc.metrics.recovery(found, truth)
    show_ratio("PONEOCC / NBCC on 30 GB", of_poneocc / of_nbcc, "<= 2", f"{of_poneocc:.0f} s")
    show_ratio("Its recovery of blocks of 1% x 3%", recovery, ">= 0.95", f"relevance {relevance:.3f}")
