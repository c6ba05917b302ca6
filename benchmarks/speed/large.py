"""A dense matrix larger than memory, fitted on two workers with every process capped at 2 GB."""

import tempfile

from sklearn.metrics import adjusted_rand_score

import dcc
from benchmarks.harness.measuring import cap_memory, counting_passes, seconds, show_memory, show_ratio
from benchmarks.harness.settings import sized
from dcc.engine.cluster import local_cluster
from dcc.engine.session import Engine, open_session
from dcc.engine.tasks import Form, Outcome


def only_read(work):
    return Outcome()


def fit(model, planted, target):
    """Prints the time of the fit against that of a pass that only reads."""
    with tempfile.TemporaryDirectory() as folder, local_cluster(2) as client:
        matrix = dcc.convert(planted.matrix, f"{folder}/m.zarr")
        with open_session(matrix, client, is_single_pass=True) as session:
            Engine(session).sweep(only_read, reads_matrix=False)
            reading = seconds(lambda: Engine(session).sweep(only_read, form=Form(None, lambda *_: None)))
        with counting_passes(matrix) as passes:
            total = seconds(lambda: model.fit(matrix, client=client))
        details = f"{total:.0f} s against {reading:.0f} s; passes of {', '.join(f'{one:.0f}' for one in passes)} s"
        show_ratio(f"{model} on {4e-9 * matrix.source.n_stored:.0f} GB / reading it", total / reading, target, details)
        show_memory(client)
    return model


def run():
    cap_memory(2)
    shape = sized((3_750_000, 2000), (1000, 200))
    board = dcc.datasets.make_checkerboard(shape, n_clusters=(8, 5))
    model = fit(dcc.NBCC(), board, "<= 8")
    rows, columns = (
        adjusted_rand_score(getattr(board, name), getattr(model, f"{name}_"))
        for name in ("row_labels", "column_labels")
    )
    show_ratio(
        "NBCC past memory, ARI of the worse axis", min(rows, columns), ">= 0.95", f"{len(model.summary())} blocks"
    )
    del board, model
    planted = dcc.datasets.make_planted(shape, cocluster_shape=(shape[0] // 100, 60), noise=0.05, mirrored=0.4)
    found = fit(dcc.PONEOCC(), planted, "<= 8").coclusters_
    relevance, recovery = (score(found, planted.coclusters) for score in (dcc.metrics.relevance, dcc.metrics.recovery))
    show_ratio("PONEOCC past memory, recovery", recovery, ">= 0.95", f"relevance {relevance:.3f}")
