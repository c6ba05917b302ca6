"""A sparse matrix that is long both ways, on two workers with every process capped at 3 GB."""

import tempfile

import numpy as np
import scipy.sparse
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from benchmarks.harness.measuring import cap_memory, counting_passes, seconds, show_memory, show_ratio
from benchmarks.harness.settings import sized
from dcc.engine.cluster import local_cluster

SIDE, COUNTS_PER_ROW, N_GROUPS = sized(10**6, 400), 100, (10, 8)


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


def fit(folder):
    counts, rows, columns = planted_counts((SIDE, SIDE), COUNTS_PER_ROW)
    matrix, model = dcc.convert(counts, f"{folder}/counts"), dcc.NBCC()
    del counts
    with local_cluster(2) as client:
        with counting_passes(matrix) as passes:
            took = seconds(lambda: model.fit(matrix, client=client))
        scores = ari(rows, model.row_labels_), ari(columns, model.column_labels_)
        details = "rows {:.3f}, columns {:.3f}; ".format(*scores) + f"{took:.0f} s"
        show_ratio("A million by a million, ARI of the worse axis", min(scores), ">= 0.95", details)
        show_ratio("Its passes, with that which writes the transpose", len(passes) + 1, "<= 25", "")
        show_memory(client)


def run():
    cap_memory(3)
    with tempfile.TemporaryDirectory() as folder:
        fit(folder)
