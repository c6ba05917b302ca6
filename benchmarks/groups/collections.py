"""The labelled collections, and what Leiden is given of each."""

import anndata
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from benchmarks.harness.settings import DATA, cases

FOLDERS = {"cells": "cells", "text": "text", "first seven": ".", "networks": "networks"}
_TEXTS = ("classic3", "cstr", "webace")


def labelled_sets(collection):
    """Each set's name, and an AnnData with its classes in `obs.label`."""
    folder = DATA / "labelled" / FOLDERS.get(collection, collection)
    paths = folder.glob("*-edges.csv" if collection == "networks" else "*.h5ad")
    for path in cases(sorted(path for path in paths if not path.stem.endswith("-validation"))):
        yield path.stem.removesuffix("-edges"), network(path) if collection == "networks" else anndata.read_h5ad(path)


def network(path):
    """As a symmetric 0/1 matrix of the nodes that have an edge."""
    ends, nodes = pd.factorize(pd.read_csv(path).to_numpy().ravel(), sort=True)
    links = scipy.sparse.csr_matrix((np.ones(len(ends) // 2), (ends[::2], ends[1::2])), (len(nodes), len(nodes)))
    labels = pd.read_csv(str(path).replace("-edges", "-labels"), index_col=0).loc[nodes]
    return anndata.AnnData((links + links.T > 0).astype(np.float32), labels.rename(index=str))


def leiden_graph(collection, name, data):
    """A network is its own graph. Texts are linked by 50 LSA components, and cells by 30 principal ones.

    Those of cells in batches are corrected by Harmony.
    """
    import scanpy

    if collection == "networks":
        return data.X
    data = anndata.AnnData(data.X.astype(np.float32), data.obs)
    if collection == "text" or name in _TEXTS:
        components = normalize(TruncatedSVD(50, random_state=0).fit_transform(TfidfTransformer().fit_transform(data.X)))
    else:
        scanpy.pp.normalize_total(data)
        scanpy.pp.log1p(data)
        scanpy.pp.highly_variable_genes(data, n_top_genes=2000, subset=True)
        scanpy.pp.scale(data, max_value=10)
        components = scanpy.pp.pca(data.X, min(30, data.n_obs - 1))
    if collection == "batches":
        import harmonypy

        components = harmonypy.run_harmony(components, data.obs, "batch", verbose=False).Z_corr
    return neighbour_graph(components)


def neighbour_graph(points):
    import scanpy

    data = anndata.AnnData(obs=pd.DataFrame(index=np.arange(len(points)).astype(str)), obsm={"points": points})
    scanpy.pp.neighbors(data, use_rep="points", transformer="sklearn")
    return data.obsp["connectivities"]


def leiden_labels(graph, resolution):
    import scanpy

    nodes = anndata.AnnData(shape=(graph.shape[0], 0))
    scanpy.tl.leiden(nodes, resolution, adjacency=graph, flavor="igraph", n_iterations=2)
    return nodes.obs.leiden.to_numpy()


def jaccards(truth, labels):
    """Each class's best Jaccard index with a cluster."""
    shared = pd.crosstab(np.asarray(labels), np.asarray(truth))
    return (shared / (np.add.outer(shared.sum(axis=1).to_numpy(), shared.sum().to_numpy()) - shared)).max()


def class_score(truth, labels):
    """The mean of `jaccards` over classes of 10 items, or of the median size."""
    best = jaccards(truth, labels)
    sizes = pd.Series(np.asarray(truth)).value_counts()[best.index]
    return best[sizes >= min(10, sizes.median())].mean()
