"""Two workers against one, and ten times the rows, from Zarr with the block cache off."""

import os
import tempfile

import dcc
from benchmarks.harness.measuring import peak_megabytes, seconds, show_ratio
from benchmarks.harness.settings import sized
from dcc.engine.cluster import local_cluster

N_ROWS, N_COLUMNS = sized((500_000, 1000), (2000, 20))


def fit(matrix, small, n_workers):
    """The seconds of a whole fit, and the largest resident megabytes of a worker."""
    model = dcc.NBCC(max_iter=12, burn_in=6)
    with local_cluster(n_workers) as client:
        model.fit(small, client=client)
        return seconds(lambda: model.fit(matrix, client=client)), max(client.run(peak_megabytes).values())


def run():
    os.environ["DCC_CACHE"] = "0"
    with tempfile.TemporaryDirectory() as folder:
        small, short, tall = (
            dcc.convert(dcc.datasets.make_checkerboard((n, N_COLUMNS), n_clusters=(20, 5)).matrix, f"{folder}/{n}")
            for n in (N_ROWS // 50, N_ROWS // 10, N_ROWS)
        )
        (one, _), (two, memory), (tenth, least) = fit(tall, small, 1), fit(tall, small, 2), fit(short, small, 2)
    show_ratio("NBCC on 2 GB, two workers / one", one / two, ">= 1.7", f"{two:.1f} s against {one:.1f} s")
    show_ratio("Ten times the rows, time", two / tenth, "<= 11", f"{two:.1f} s against {tenth:.1f} s")
    show_ratio("Ten times the rows, worker memory", memory / least, "<= 1.25", f"{memory} MB against {least} MB")
