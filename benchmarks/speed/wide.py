"""A wide matrix against its transpose."""

import tempfile

from sklearn.metrics import adjusted_rand_score as ari

import dcc
from benchmarks.harness.measuring import peak_megabytes, seconds, show_ratio
from benchmarks.harness.settings import sized

WIDE = sized((200, 500_000), (40, 400))


def both_ways(model, matrix, folder, repeats=1):
    """Fits the transpose of `matrix` and then `matrix`, each from a store of its own."""
    with tempfile.TemporaryDirectory(dir=folder) as stores:
        wide, tall = dcc.convert(matrix, f"{stores}/wide"), dcc.convert(matrix.T, f"{stores}/tall")
        on_tall, on_wide = seconds(lambda: model.fit(tall), repeats), seconds(lambda: model.fit(wide), repeats)
    return on_wide / on_tall, f"{on_wide:.1f} s against {on_tall:.1f} s"


def dense(folder):
    board, model = dcc.datasets.make_checkerboard(WIDE, n_clusters=(5, 8), noise=2), dcc.NBCC()
    model.fit(board.matrix.to_numpy()[:, :100_000])
    ratio, details = both_ways(model, board.matrix, folder, repeats=5)
    score = min(ari(board.row_labels, model.row_labels_), ari(board.column_labels, model.column_labels_))
    show_ratio("200 x 500,000 / its transpose, NBCC", ratio, "<= 2", f"{details}; ARI of the worse axis {score:.3f}")

    planted, model = dcc.datasets.make_planted(WIDE, noise=0.05, mirrored=0.4), dcc.PONEOCC()
    model.fit(dcc.datasets.make_planted().matrix)
    ratio, details = both_ways(model, planted.matrix, folder)
    recovery = dcc.metrics.recovery(model.coclusters_, planted.coclusters)
    show_ratio("200 x 500,000 / its transpose, PONEOCC", ratio, "<= 2", f"{details}; recovery {recovery:.3f}")


def run():
    with tempfile.TemporaryDirectory() as folder:
        dense(folder)
    print(f"peak resident MB: {peak_megabytes()}")
