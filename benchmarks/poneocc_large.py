"""Fit a planted Zarr matrix on two workers, with every process capped below the matrix's size."""

import argparse
import tempfile
from pathlib import Path

from common import cap_memory, show_memory, timed

import dcc

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=2, default=(1_000_000, 1000))
    parser.add_argument("--cap", type=float, default=1, help="GB per process")
    parser.add_argument("--measure", default="residue")
    arguments = parser.parse_args()
    cap_memory(arguments.cap)

    from dcc.engine.cluster import local_cluster

    planted = dcc.datasets.make_planted(tuple(arguments.shape), noise=0.1, mirrored=0.4)
    with tempfile.TemporaryDirectory() as folder, local_cluster(2) as client:
        with timed(f"write {4 * arguments.shape[0] * arguments.shape[1] / 1e9:.1f} GB"):
            matrix = dcc.convert(planted.matrix, Path(folder, "planted.zarr"))
        with timed("fit"):
            model = dcc.PONEOCC(measure=arguments.measure).fit(matrix, client=client)
        show_memory(client)
    print(model.summary())
    print(f"relevance {dcc.metrics.relevance(model.coclusters_, planted.coclusters):.3f}")
    print(f"recovery {dcc.metrics.recovery(model.coclusters_, planted.coclusters):.3f}")
