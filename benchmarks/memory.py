"""Measured peak memory against the prediction, for one fit on two workers."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import peak_megabytes

import dcc

CASES = {
    "dense": lambda: dcc.datasets.make_planted((50_000, 400), noise=0.1).matrix,
    "sparse": lambda: dcc.datasets.make_ratings((200_000, 10_000), density=0.005).matrix,
}


def write(case, path):
    dcc.convert(CASES[case](), path)


if __name__ == "__main__":
    from dcc.cli.common import predicted_memory
    from dcc.engine.cluster import local_cluster

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("model")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, so that writing does not count towards the coordinator's peak.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write, arguments.case, Path(folder, "m.zarr")).result()
        matrix, model = dcc.open(Path(folder, "m.zarr")), getattr(dcc, arguments.model)(max_iter=8)
        with local_cluster(2) as client:
            print("predicted:", predicted_memory(model, matrix, client=client))
            model.fit(matrix, client=client)
            worker = max(client.run(peak_megabytes).values())
    print(f"measured:  {worker / 1000:.2f} GB per worker, {peak_megabytes() / 1000:.2f} GB on the coordinator")
