"""How often markers, the report and pseudobulk read a million rows."""

import tempfile
from unittest import mock

import numpy as np

import dcc
from benchmarks.groups.batches import planted_counts
from benchmarks.harness.measuring import seconds
from benchmarks.harness.settings import sized
from dcc.matrix.sources import SparseSource


def run():
    rng = np.random.default_rng(0)
    counts, donors, _ = planted_counts(rng.dirichlet(np.full(8, 3), 10), sized(10**6, 300), sized(300, 50), 60, rng)
    with tempfile.TemporaryDirectory() as folder:
        matrix = dcc.convert(counts, f"{folder}/counts")
        model = dcc.NBCC().fit(matrix, row_batches=donors)
        uses = {
            "markers": lambda: dcc.markers(model, matrix),
            "report": lambda: dcc.report(model, f"{folder}/page.html"),
            "pseudobulk": lambda: dcc.pseudobulk(model, matrix),
        }
        for title, use in uses.items():
            with mock.patch.object(SparseSource, "read", autospec=True, side_effect=SparseSource.read) as read:
                took = seconds(use)
            n_rows = sum(stop - start for (_, start, stop), _ in read.call_args_list)
            print(f"{title}: {n_rows / matrix.shape[0]:.2f} reads, {took:.1f} s")
