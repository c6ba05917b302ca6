"""Long rows: a wide matrix against its transpose, and a sparse one that is long both ways."""

import tempfile
import warnings

import numpy as np
import scipy.sparse
from common import cap_memory, counting_passes, seconds, show_memory, show_ratio
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from dcc.engine.cluster import local_cluster

WIDE = 200, 500_000
SIDE, COUNTS_PER_ROW, N_GROUPS = 10**6, 100, (10, 8)


def both_ways(model, matrix, folder):
    """Fits the transpose of `matrix` and then `matrix`, each from a store of its own."""
    with tempfile.TemporaryDirectory(dir=folder) as stores:
        wide, tall = dcc.convert(matrix, f"{stores}/wide"), dcc.convert(matrix.T, f"{stores}/tall")
        on_tall, on_wide = seconds(lambda: model.fit(tall)), seconds(lambda: model.fit(wide))
    return on_wide / on_tall, f"{on_wide:.1f} s against {on_tall:.1f} s"


def dense(folder):
    board, model = dcc.datasets.make_checkerboard(WIDE, n_clusters=(5, 8), noise=2), dcc.NBCC()
    model.fit(board.matrix.to_numpy()[:, :100_000])
    ratio, details = both_ways(model, board.matrix, folder)
    score = min(ari(board.row_labels, model.row_labels_), ari(board.column_labels, model.column_labels_))
    show_ratio("200 x 500,000 / its transpose, NBCC", ratio, "<= 2", f"{details}; ARI of the worse axis {score:.3f}")

    planted, model = dcc.datasets.make_planted(WIDE, noise=0.05, mirrored=0.4), dcc.PONEOCC()
    model.fit(dcc.datasets.make_planted().matrix)
    ratio, details = both_ways(model, planted.matrix, folder)
    recovery = dcc.metrics.recovery(model.coclusters_, planted.coclusters)
    show_ratio("200 x 500,000 / its transpose, PONEOCC", ratio, "<= 2", f"{details}; recovery {recovery:.3f}")


def planted_counts(shape, counts_per_row):
    """Each row spreads its counts over the column groups, by shares that its own group draws from a flat Dirichlet."""
    rng = np.random.default_rng(0)
    rows, columns = (rng.permutation(size) % count for size, count in zip(shape, N_GROUPS, strict=True))
    members = np.argsort(columns, kind="stable").astype(np.int32).reshape(N_GROUPS[1], -1)
    shares, parts = rng.dirichlet(np.ones(N_GROUPS[1]), N_GROUPS[0]), []
    for labels in np.array_split(rows, max(shape[0] * counts_per_row // 2**21, 1)):
        per_group = rng.multinomial(counts_per_row, shares[labels])
        groups = np.repeat(np.tile(np.arange(N_GROUPS[1]), len(labels)), per_group.ravel())
        indices = members[groups, rng.integers(members.shape[1], size=len(groups))]
        indptr = np.arange(len(labels) + 1, dtype=np.int32) * counts_per_row
        parts.append(scipy.sparse.csr_array((np.ones(len(groups), np.uint8), indices, indptr), (len(labels), shape[1])))
        parts[-1].sum_duplicates()
    return scipy.sparse.vstack(parts, format="csr"), rows, columns


def sparse(folder):
    counts, rows, columns = planted_counts((SIDE, SIDE), COUNTS_PER_ROW)
    matrix, model = dcc.convert(counts, f"{folder}/counts"), dcc.NBCC()
    del counts
    with local_cluster(2) as client:
        with counting_passes(matrix) as passes:
            took = seconds(lambda: model.fit(matrix, client=client))
        scores = ari(rows, model.row_labels_), ari(columns, model.column_labels_)
        details = "rows {:.3f}, columns {:.3f}; ".format(*scores) + f"{took:.0f} s, {len(passes)} passes"
        show_ratio("A million by a million, ARI of the worse axis", min(scores), ">= 0.95", details)
        show_memory(client)


def run(arguments):
    cap_memory(3)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        dense(folder)
        sparse(folder)
