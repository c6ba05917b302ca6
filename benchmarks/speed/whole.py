"""Whole default fits against those of peers: a tall matrix from Zarr, a cube, and a small one."""

import os
import tempfile

import numpy as np
from sklearn.cluster import SpectralBiclustering
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from benchmarks.groups.real import r_squared
from benchmarks.harness.measuring import counting_passes, interleaved, seconds, show_ratio
from benchmarks.harness.settings import DATA, sized

SHAPE, CLUSTERS, NOISE = sized((500_000, 1000), (1000, 40)), (8, 5), 2


def timed_fit(model, matrix):
    with counting_passes(matrix) as passes:
        return seconds(lambda: model.fit(matrix)), len(passes)


def tall(folder):
    board = dcc.datasets.make_checkerboard(SHAPE, n_clusters=CLUSTERS, noise=NOISE)
    values, model, peer = board.matrix.to_numpy(), dcc.NBCC(), SpectralBiclustering(CLUSTERS, random_state=0)
    matrix, theirs = dcc.convert(values, f"{folder}/board"), seconds(lambda: peer.fit(values))
    model.fit(values[:40_000])
    ours, n_passes = timed_fit(model, matrix)
    scores = [ari(board.row_labels, fit.row_labels_) for fit in (model, peer)]
    show_ratio("NBCC on 2 GB, passes", n_passes, "<= 4", "ARI {:.3f}; the peer's {:.3f}".format(*scores))
    show_ratio("SpectralBiclustering / NBCC, in time", theirs / ours, ">= 5", f"{theirs:.1f} s against {ours:.1f} s")

    # The rare rows differ from a large cluster in one column cluster, by half the noise.
    rare = np.flatnonzero(board.row_labels == 0)[: SHAPE[0] // 1000]
    values[np.ix_(rare, board.column_labels == 0)] += NOISE / 2
    _, n_passes = timed_fit(model, dcc.convert(values, f"{folder}/rare"))
    found = np.flatnonzero(model.row_labels_ == np.bincount(model.row_labels_[rare]).argmax())
    jaccard = len(np.intersect1d(found, rare)) / len(np.union1d(found, rare))
    show_ratio("A cluster of 0.1% of the rows, Jaccard index", jaccard, ">= 0.9", f"{n_passes} passes")


def cube():
    from cgc.coclustering import Coclustering

    matrix = dcc.open(DATA / "cube" / "spring-indices.zarr", variable="first-leaf", column_dims="time")
    values = matrix.to_numpy()
    # CGC takes no gaps.
    values = values[~np.isnan(values).any(axis=1)]
    model, runs = dcc.NBCC(n_row_clusters=5, n_column_clusters=3), []
    peer = Coclustering(values.astype(np.float64), 5, 3, max_iterations=100, nruns=5)
    ours = seconds(lambda: model.fit(values), 3)
    theirs = seconds(lambda: runs.append(peer.run_with_threads(os.cpu_count())), 3)
    scores = [r_squared(values, run.row_clusters, run.col_clusters) for run in runs]
    details = f"{theirs:.2f} s against {ours:.2f} s; R-squared {np.median(scores):.3f} against "
    details += f"{r_squared(values, model.row_labels_, model.column_labels_):.3f}"
    show_ratio("The cube at 5 x 3: CGC, five restarts / NBCC", theirs / ours, ">= 1", details)


def mixtures():
    values = dcc.datasets.make_checkerboard(sized((1000, 100), (40, 20))).matrix.to_numpy()
    dcc.LDCC(max_iter=2).fit(values)
    ldcc, nbcc = interleaved([lambda: dcc.LDCC().fit(values), lambda: dcc.NBCC().fit(values)], 5)
    show_ratio("1,000 x 100: LDCC / NBCC", ldcc / nbcc, "<= 10", f"{ldcc:.2f} s against {nbcc:.2f} s")
    train, test = dcc.holdout(values)
    default, longest = (dcc.LDCC(max_iter=own).fit(train).perplexity(test) for own in (None, sized(1332, 4)))
    show_ratio("Its perplexity, over that of all 1,332 sweeps", default / longest, "<= 1.01", f"{default:.4f}")


def run():
    cube()
    mixtures()
    os.environ["DCC_CACHE"] = "0"
    with tempfile.TemporaryDirectory() as folder:
        tall(folder)
