"""`NBCC()` on sparse counts, against scanpy's pipeline up to Leiden."""

import anndata
import numpy as np
import scipy.sparse

import dcc
from benchmarks.groups.collections import class_score, labelled_sets
from benchmarks.groups.real import cells_of_many_types
from benchmarks.harness.measuring import interleaved, show_ratio


def leiden(counts):
    """The steps of scanpy's tutorial, with its defaults."""
    import scanpy

    data = anndata.AnnData(scipy.sparse.csr_matrix(counts, dtype=np.float32, copy=True))
    scanpy.pp.normalize_total(data)
    scanpy.pp.log1p(data)
    scanpy.pp.highly_variable_genes(data, n_top_genes=2000)
    scanpy.pp.pca(data)
    scanpy.pp.neighbors(data)
    scanpy.tl.leiden(data, flavor="igraph", n_iterations=2)
    return data.obs.leiden


def nbcc(counts):
    return dcc.NBCC().fit(counts).row_labels_


def run():
    sets = [data.X for _, data in labelled_sets("cells")]
    # Both compile on first use, and scanpy again for its search among many cells.
    largest = max(sets, key=lambda counts: counts.shape[0])
    nbcc(largest), leiden(largest), leiden(largest[:200])
    ours, theirs = interleaved([lambda: list(map(nbcc, sets)), lambda: list(map(leiden, sets))], 3)
    show_ratio("The cells: NBCC / scanpy", ours / theirs, "<= 2", f"{ours:.1f} s against {theirs:.1f} s")
    (counts, truth, _), found = cells_of_many_types(), []
    ours, theirs = interleaved([lambda: found.append(nbcc(counts)), lambda: found.append(leiden(counts))], 1)
    scores = "class scores {:.2f} and {:.2f}".format(*(class_score(truth, labels) for labels in found))
    show_ratio("200,000 cells: scanpy / NBCC", theirs / ours, ">= 5", f"{theirs:.0f} s against {ours:.0f} s; {scores}")
