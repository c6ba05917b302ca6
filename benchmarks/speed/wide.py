"""A wide matrix against its transpose."""

import tempfile

from sklearn.metrics import adjusted_rand_score as ari

import dcc
from benchmarks.harness.measuring import in_new_process, interleaved, peak_megabytes, seconds, show_ratio
from benchmarks.harness.settings import sized

WIDE = sized((200, 500_000), (40, 400))


def checkerboard(folder):
    board, model = dcc.datasets.make_checkerboard(WIDE, n_clusters=(5, 8), noise=2), dcc.NBCC()
    model.fit(board.matrix.to_numpy()[:, :100_000])
    wide, tall = dcc.convert(board.matrix, f"{folder}/wide"), dcc.convert(board.matrix.T, f"{folder}/tall")
    on_tall, on_wide = interleaved([lambda: model.fit(tall), lambda: model.fit(wide)], 5)
    score = min(ari(board.row_labels, model.row_labels_), ari(board.column_labels, model.column_labels_))
    details = f"{on_wide:.1f} s against {on_tall:.1f} s; ARI of the worse axis {score:.3f}"
    show_ratio("200 x 500,000 / its transpose, NBCC", on_wide / on_tall, "<= 2", details)


def profiles(shape, folder):
    """The wide fit comes first, so that the peak is its own."""
    planted, model = dcc.datasets.make_planted(shape, noise=0.05, mirrored=0.4), dcc.PONEOCC()
    model.fit(dcc.datasets.make_planted().matrix)
    with tempfile.TemporaryDirectory(dir=folder) as stores:
        wide = dcc.convert(planted.matrix, f"{stores}/wide")
        on_wide, peak = seconds(lambda: model.fit(wide)), peak_megabytes() / 1000
        recovery, tall = dcc.metrics.recovery(model.coclusters_, planted.coclusters), dcc.convert(wide.T, f"{stores}/T")
        on_tall = seconds(lambda: model.fit(tall))
    details = f"{on_wide:.1f} s against {on_tall:.1f} s; recovery {recovery:.3f}; peak {peak:.2f} GB"
    show_ratio("{:,} x {:,} / its transpose, PONEOCC".format(*shape), on_wide / on_tall, "<= 2", details)
    return peak


def run():
    with tempfile.TemporaryDirectory() as folder:
        checkerboard(folder)
        in_new_process(profiles, WIDE, folder)
        show_ratio("Its peak in GB", in_new_process(profiles, sized((100, 79_000), WIDE), folder), "<= 0.7", "")
