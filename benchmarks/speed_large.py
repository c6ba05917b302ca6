"""A dense matrix larger than memory, fitted on two workers with every process capped at 2 GB."""

import tempfile
import time

from common import cap_memory, seconds, show_memory, show_ratio
from sklearn.metrics import adjusted_rand_score

import dcc
from dcc.engine.cluster import ClusterExecutor, local_cluster
from dcc.engine.session import Engine, open_session
from dcc.engine.tasks import Outcome, View

N_COLUMNS = 2000


def only_read(work):
    return Outcome()


def fit(model, planted):
    """Prints the time of a mean pass against that of one that only reads."""
    passes, run = [], ClusterExecutor.run

    def timed_run(executor, sweep, *rest):
        start, result = time.perf_counter(), run(executor, sweep, *rest)
        passes.extend([time.perf_counter() - start] * (sweep.source is not None))
        return result

    with tempfile.TemporaryDirectory() as folder, local_cluster(2) as client:
        matrix = dcc.convert(planted.matrix, f"{folder}/m.zarr")
        with open_session(matrix, client) as session:
            Engine(session).sweep(only_read, reads_matrix=False)
            reading = seconds(lambda: Engine(session).sweep(only_read, view=View("nothing", lambda *_: None)))
        ClusterExecutor.run = timed_run
        total = seconds(lambda: model.fit(matrix, client=client))
        ClusterExecutor.run = run
        mean, size = sum(passes) / len(passes), 4e-9 * matrix.source.n_stored
        print(f"{model} on {size:.0f} GB: {total:.0f} s, {len(passes)} passes of {mean:.1f} s on average")
        print(f"only reading takes {reading:.1f} s, so a pass costs {mean / reading:.2f} reads")
        show_memory(client)
    return model


def run(arguments):
    cap_memory(2)
    shape = int(arguments.gigabytes * 1e9 / 4 / N_COLUMNS), N_COLUMNS
    board = dcc.datasets.make_checkerboard(shape, n_clusters=(8, 5))
    model = fit(dcc.NBCC(max_iter=8), board)
    rows, columns = (
        adjusted_rand_score(getattr(board, name), getattr(model, f"{name}_"))
        for name in ("row_labels", "column_labels")
    )
    show_ratio(
        "NBCC past memory, ARI of the worse axis", min(rows, columns), ">= 0.95", f"{len(model.summary())} blocks"
    )
    del board, model
    planted = dcc.datasets.make_planted(shape, noise=0.1, mirrored=0.4)
    found = fit(dcc.PONEOCC(measure="correlation", max_iter=1), planted).coclusters_
    relevance, recovery = (score(found, planted.coclusters) for score in (dcc.metrics.relevance, dcc.metrics.recovery))
    show_ratio("PONEOCC past memory, recovery", recovery, ">= 0.95", f"relevance {relevance:.3f}")
