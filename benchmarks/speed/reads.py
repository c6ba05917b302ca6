"""Default fits of 2 GB from Zarr with the block cache off: their passes, their serial share, and their forecasts."""

import os
import tempfile
import time
from functools import partial

import numpy as np

import dcc
from benchmarks.harness.measuring import counting_passes, cpu_seconds, interleaved, read, show_ratio
from benchmarks.harness.settings import sized
from benchmarks.speed.whole import CLUSTERS, NOISE, SHAPE
from dcc.engine.cluster import local_cluster
from dcc.engine.progress import forecasting
from dcc.models.base import Where


def followed(model, matrix):
    """The fit's passes, and by what factor the time left is off at worst, from a tenth of the fit to nine tenths."""
    seen, start = [], time.perf_counter()
    with counting_passes(matrix) as passes, forecasting() as forecast:

        def observe(report):
            seen.append((time.perf_counter() - start, forecast.seconds_left(report.fraction) or np.nan))

        model._fit_matrix(matrix, Where(), observe, {})
    total, (times, forecasts) = time.perf_counter() - start, np.transpose(seen)
    factors = (forecasts / (total - times))[(times > 0.1 * total) & (times < 0.9 * total)]
    return len(passes), np.nanmax(np.maximum(factors, 1 / factors), initial=1), total


def run():
    os.environ["DCC_CACHE"] = "0"
    board = dcc.datasets.make_checkerboard(SHAPE, n_clusters=CLUSTERS, noise=NOISE).matrix
    nbcc, poneocc, ldcc = dcc.NBCC(), dcc.PONEOCC(), dcc.LDCC(max_iter=sized(None, 4))
    with tempfile.TemporaryDirectory() as folder:
        matrix = dcc.convert(board, f"{folder}/board")
        dcc.LDCC(max_iter=2).fit(matrix[:100])
        for model, most in (nbcc, 4), (poneocc, 6):
            n_passes, factor, _ = followed(model, matrix)
            show_ratio(f"{model}, passes", n_passes, f"<= {most}", "")
            show_ratio(f"{model}, the time left is off by", factor, "<= 2", "")
        works = partial(read, matrix), partial(nbcc.fit, matrix), partial(poneocc.fit, matrix)
        reading, of_nbcc, of_poneocc = interleaved(works, 3)
        print(f"A read takes {reading:.1f} s, and NBCC {of_nbcc:.1f} s: {of_nbcc / reading:.1f} reads")
        show_ratio("PONEOCC / NBCC", of_poneocc / of_nbcc, "<= 4", f"{of_poneocc:.0f} s")
        n_passes, factor, of_ldcc = followed(ldcc, matrix)
        show_ratio("LDCC / NBCC", of_ldcc / of_nbcc, "<= 10", f"{of_ldcc:.0f} s, {n_passes} passes")
        show_ratio(f"{ldcc}, the time left is off by", factor, "<= 2", "")
        with local_cluster(2) as client:
            for model in nbcc, poneocc:
                model.fit(matrix[: SHAPE[0] // 50], client=client)
                own, of_workers = cpu_seconds(model, matrix, client)
                share, details = own / (own + of_workers), f"{own:.1f} s of {own + of_workers:.1f} s"
                show_ratio(f"{model} on two workers, serial share", share, "<= 0.1", details)
