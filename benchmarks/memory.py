"""Fits on two workers with every process capped, and measured peaks against the prediction."""

import re
import tempfile
from pathlib import Path

import numpy as np

import dcc
from benchmarks.harness.measuring import cap_memory, in_new_process, peak_megabytes, show_memory, show_ratio, timed
from benchmarks.harness.settings import cases, sized
from dcc.cli.common import predicted_memory
from dcc.engine.cluster import local_cluster

MATRICES = {
    "dense": lambda: dcc.datasets.make_planted(sized((50_000, 400), (200, 150)), noise=0.1).matrix,
    "sparse": lambda: dcc.datasets.make_ratings(sized((200_000, 10_000), (2000, 1000)), density=0.005).matrix,
}


def poneocc():
    cap_memory(1)
    planted = dcc.datasets.make_planted(sized((280_000, 1000), (200, 150)), noise=0.1, mirrored=0.4)
    with tempfile.TemporaryDirectory() as folder, local_cluster(2) as client:
        matrix = dcc.convert(planted.matrix, Path(folder, "planted.zarr"))
        with timed("fit"):
            model = dcc.PONEOCC(measure="residue").fit(matrix, client=client)
        show_memory(client)
    print(model.summary())
    print(f"relevance {dcc.metrics.relevance(model.coclusters_, planted.coclusters):.3f}")
    print(f"recovery {dcc.metrics.recovery(model.coclusters_, planted.coclusters):.3f}")


def ratings():
    """Fit, save, load and predict from 100 million."""
    cap_memory(2)
    with tempfile.TemporaryDirectory() as folder, local_cluster(2) as client:
        with timed("write"):
            truth = dcc.datasets.make_ratings(sized((2_000_000, 50_000), (2000, 2000)), density=0.001)
            matrix = dcc.convert(truth.matrix, Path(folder, "ratings.zarr"))
        print(matrix)
        rows, columns = np.random.default_rng(0).integers(matrix.shape, size=(100_000, 2)).T
        means = truth.means[truth.row_labels[rows], truth.column_labels[columns]]
        for name in ("LDCC", "NBCC"):
            with timed(f"{name} fit and save"):
                getattr(dcc, name)(max_iter=8, burn_in=4).fit(matrix, client=client).save(Path(folder, name))
            with timed(f"{name} load and predict {len(rows):,} pairs"):
                errors = dcc.load(Path(folder, name)).predict(rows, columns, allow_unseen=True) - means
            print(f"RMSE to the true means {np.sqrt(np.mean(errors**2)):.3f}; their spread is {means.std():.3f}")
        show_memory(client)


def write(case, path):
    dcc.convert(MATRICES[case](), path)


def compare_peak(path, name):
    options = {"max_iter": 8} if name == "LDCC" else {}
    matrix, model = dcc.open(path), getattr(dcc, name)(**options)
    with local_cluster(2) as client:
        predicted = map(float, re.findall(r"[\d.]+", predicted_memory(model, matrix, client=client)))
        model.fit(matrix, client=client)
        peaks = {"a worker": max(client.run(peak_megabytes).values()), "the coordinator": peak_megabytes()}
    for (process, peak), own in zip(peaks.items(), predicted, strict=True):
        factor, details = max(1000 * own / peak, peak / 1000 / own), f"{own:.2f} GB predicted, {peak / 1000:.2f} GB"
        show_ratio(f"{name} on {path.stem}, {process}: off by", factor, "<= 1.5", details)


def predicted():
    for case, name in cases([("dense", "PONEOCC"), ("sparse", "NBCC"), ("sparse", "LDCC")]):
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(write, case, path := Path(folder, f"{case}.zarr"))
            in_new_process(compare_peak, path, name)
