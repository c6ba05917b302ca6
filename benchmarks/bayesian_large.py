"""Fit, save, load and predict from 100 million ratings on two workers, with every process capped."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import cap_memory, show_memory, timed

import dcc

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--cap", type=float, default=2, help="GB per process")
    parser.add_argument("--sweeps", type=int, default=8)
    arguments = parser.parse_args()
    cap_memory(arguments.cap)

    from dcc.engine.cluster import local_cluster

    with tempfile.TemporaryDirectory() as folder, local_cluster(2) as client:
        with timed("write"):
            truth = dcc.datasets.make_ratings((arguments.rows, 50_000), density=0.001)
            matrix = dcc.convert(truth.matrix, Path(folder, "ratings.zarr"))
        print(matrix)
        rows, columns = np.random.default_rng(0).integers(matrix.shape, size=(100_000, 2)).T
        means = truth.means[truth.row_labels[rows], truth.column_labels[columns]]
        for name in ("LDCC", "NBCC"):
            with timed(f"{name} fit and save"):
                getattr(dcc, name)(max_iter=arguments.sweeps).fit(matrix, client=client).save(Path(folder, name))
            with timed(f"{name} load and predict {len(rows):,} pairs"):
                errors = dcc.load(Path(folder, name)).predict(rows, columns) - means
            print(f"RMSE to the true means {np.sqrt(np.mean(errors**2)):.3f}; their spread is {means.std():.3f}")
        show_memory(client)
