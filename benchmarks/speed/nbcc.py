"""One Gaussian NBCC iteration against one of CGC, on 50,000 x 1,000 with 20 x 5 clusters."""

import os
import tempfile

import dask.array
import numpy as np
from cgc import coclustering_dask, coclustering_numpy
from threadpoolctl import threadpool_limits

import dcc
from benchmarks.harness.measuring import sampling_times, seconds, show_ratio
from benchmarks.harness.settings import sized
from dcc.engine.cluster import local_cluster

SHAPE, CLUSTERS = sized((50_000, 1000), (400, 40)), (20, 5)


def our_iteration(matrix, **where):
    model = dcc.NBCC(burn_in=24, n_samples=20, max_iter=44)
    times, last = sampling_times(model, matrix, **where), model.history_.iloc[-1]
    return np.median(times), f"{last.n_row_clusters} x {last.n_column_clusters} clusters"


def their_iteration(coclustering, values, board):
    """From the true labels, so that no cluster empties, and without the time that it takes to start."""

    def run(n_iterations):
        labels = {"row_clusters_init": board.row_labels, "col_clusters_init": board.column_labels}
        return seconds(lambda: coclustering(values, *CLUSTERS, 0, n_iterations, **labels))

    run(1)
    return (run(7) - run(1)) / 6


def show(title, target, ours, clusters, theirs):
    cells = SHAPE[0] * SHAPE[1] / 1e6
    show_ratio(
        title, theirs / ours, target, f"dcc {cells / ours:.0f}, CGC {cells / theirs:.0f} million cells/s; {clusters}"
    )


def run():
    board = dcc.datasets.make_checkerboard(SHAPE, n_clusters=CLUSTERS)
    values = board.matrix.to_numpy()
    with threadpool_limits(1):
        # Its other path, low_memory, does not take float32.
        theirs = their_iteration(coclustering_numpy.coclustering, values, board)
    show("NBCC / CGC, in memory, one thread", ">= 6", *our_iteration(dcc.open(values), n_threads=1), theirs)
    os.environ["DCC_CACHE"] = "0"
    with tempfile.TemporaryDirectory() as folder, local_cluster(2) as client:
        matrix = dcc.convert(values, f"{folder}/m.zarr")
        with client.as_current(), dask.config.set(scheduler=client):
            lazy = [dask.array.from_zarr(f"{folder}/m.zarr", "X", chunks=(rows, SHAPE[1])) for rows in (4096, 12288)]
            theirs = min(their_iteration(coclustering_dask.coclustering, array, board) for array in lazy)
        show("NBCC / CGC, from Zarr, two workers, no cache", ">= 8", *our_iteration(matrix, client=client), theirs)
