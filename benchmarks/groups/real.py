"""NBCC on real data, against the known classes and against peers."""

import time

import anndata
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans, SpectralCoclustering
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from benchmarks.harness.measuring import show_ratio
from benchmarks.harness.settings import DATA, cases


def leiden(data):
    import scanpy

    data = anndata.AnnData(data.X.astype(np.float32))
    scanpy.pp.normalize_total(data)
    scanpy.pp.log1p(data)
    scanpy.pp.pca(data)
    scanpy.pp.neighbors(data)
    scanpy.tl.leiden(data, flavor="igraph", n_iterations=2)
    return data.obs.leiden


def peers(data, n_classes):
    tfidf = TfidfTransformer().fit_transform(data.X)
    tfidf = tfidf[:, np.flatnonzero(tfidf.sum(axis=0))]
    return {
        "Leiden": leiden(data),
        "Spectral, told": SpectralCoclustering(n_classes, random_state=0).fit(tfidf).row_labels_,
        "NMF, told": NMF(n_classes, max_iter=500, random_state=0).fit_transform(tfidf).argmax(axis=1),
        "k-means, told": KMeans(n_classes, n_init=4, random_state=0).fit_predict(data.X.astype(np.float64)),
    }


def labelled():
    lines = {}
    for path in cases(sorted((DATA / "labelled").glob("*.h5ad"))):
        data, start = anndata.read_h5ad(path), time.perf_counter()
        model, truth = dcc.NBCC().fit(path), data.obs.label
        seconds, other = time.perf_counter() - start, dcc.NBCC(random_state=1).fit(path)
        told = dcc.NBCC(n_row_clusters=truth.nunique()).fit(path)
        found = {"NBCC": model.row_labels_, "seed 1": other.row_labels_, "told": told.row_labels_}
        lines[path.stem] = {
            **{name: ari(truth, labels) for name, labels in (found | peers(data, truth.nunique())).items()},
            "seeds agree": ari(model.row_labels_, other.row_labels_),
            "classes": truth.nunique(),
            "clusters": model.row_labels_.max() + 1,
            "finest": model.finest_.row_labels_.max() + 1,
            "seconds": seconds,
        }
    table = pd.DataFrame(lines).T
    means = table.mean()
    print(pd.concat([table, means.to_frame("mean").T]).round(2).to_string())
    show_ratio("Mean ARI", means["NBCC"], ">= 0.72", f"with seed 1, {means['seed 1']:.2f}")
    show_ratio("Mean ARI, told the number", means["told"], ">= 0.74", "")
    shortfalls = table["Leiden"] - table["NBCC"]
    show_ratio("Most below Leiden", shortfalls.max(), "<= 0.1", shortfalls.idxmax())
    show_ratio("Mean ARI between two seeds", means["seeds agree"], ">= 0.85", "")


def r_squared(values, row_labels, column_labels):
    blocks = (row_labels[:, None] * (column_labels.max() + 1) + column_labels).ravel()
    cells = pd.Series(values.ravel(), dtype=float)
    return 1 - (cells - cells.groupby(blocks).transform("mean")).var() / cells.var()


def cube():
    from cgc.coclustering import Coclustering

    matrix = dcc.open(DATA / "cube" / "spring-indices.zarr", variable="first-leaf", column_dims="time")
    # The peers take no gaps, so they get the complete rows, and every method is scored on those.
    is_complete = ~np.isnan(matrix.to_numpy()).any(axis=1)
    values = matrix.to_numpy()[is_complete]
    fits = [dcc.NBCC(n_row_clusters=5, n_column_clusters=3, random_state=seed).fit(matrix) for seed in (0, 1)]
    peer = Coclustering(values.astype(np.float64), 5, 3, max_iterations=100, nruns=10).run_with_threads()
    naive = [KMeans(n, n_init=4, random_state=0).fit_predict(items) for n, items in ((5, values), (3, values.T))]
    others = f"CGC, best of 10 runs, {r_squared(values, peer.row_clusters, peer.col_clusters):.3f}"
    others += f"; k-means on each axis {r_squared(values, *naive):.3f}"
    explained = r_squared(values, fits[0].row_labels_[is_complete], fits[0].column_labels_)
    show_ratio("Block R-squared at 5 x 3", explained, ">= 0.93", f"{explained:.3f}; {others}")
    for axis in ("row", "column"):
        labels = [getattr(fit, f"{axis}_labels_") for fit in fits]
        show_ratio(f"ARI of the {axis}s between two seeds", ari(*labels), ">= 0.95", "")
