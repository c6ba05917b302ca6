"""`NBCC()` on sparse counts, against scanpy's pipeline up to Leiden."""

import anndata
import numpy as np
import scipy.sparse

import dcc
from benchmarks.groups.collections import class_score, labelled_sets
from benchmarks.groups.real import cells_of_many_types
from benchmarks.harness.measuring import interleaved, show_ratio


def approximate_search(n_cells):
    """scanpy's own from 8,192 cells on. Its 1.11 does not take the sparse arrays that pynndescent now returns."""
    from pynndescent import PyNNDescentTransformer

    class Search(PyNNDescentTransformer):
        def fit_transform(self, points):
            return scipy.sparse.csr_matrix(super().fit_transform(points))

    n_trees, n_iters = 5 + round(n_cells**0.5 / 20), round(np.log2(n_cells))
    return Search(n_neighbors=15, n_trees=n_trees, n_iters=n_iters, n_jobs=-1, random_state=0)


def leiden(counts):
    """The steps of scanpy's tutorial, with its defaults."""
    import scanpy

    data = anndata.AnnData(scipy.sparse.csr_matrix(counts, dtype=np.float32, copy=True))
    scanpy.pp.normalize_total(data)
    scanpy.pp.log1p(data)
    scanpy.pp.highly_variable_genes(data, n_top_genes=2000)
    scanpy.pp.pca(data)
    scanpy.pp.neighbors(data, transformer=approximate_search(data.n_obs) if data.n_obs >= 8192 else None)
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
