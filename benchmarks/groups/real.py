"""NBCC on real data, against the known classes and against peers."""

import time

import anndata
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import normalize

import dcc
from benchmarks.groups.collections import FOLDERS, class_score, labelled_sets, leiden_graph, leiden_labels
from benchmarks.harness.measuring import seconds, show_ratio
from benchmarks.harness.settings import DATA, sized


def scores_of(collection, name, data):
    truth, start = data.obs.label, time.perf_counter()
    model = dcc.NBCC().fit(data.X)
    took, graph = time.perf_counter() - start, leiden_graph(collection, name, data)
    found = {"NBCC": model.row_labels_, **{f"Leiden {own}": leiden_labels(graph, own) for own in (1, 0.5)}}
    line = {title: ari(truth, labels) for title, labels in found.items()}
    line |= {f"{title}, classes": class_score(truth, labels) for title, labels in found.items()}
    line |= {"classes": truth.nunique(), "clusters": model.row_labels_.max() + 1, "seconds": took}
    line["largest module"] = np.bincount(model.column_labels_ + 1)[1:].max() / data.n_vars
    others = [dcc.NBCC(random_state=seed).fit(data.X).row_labels_ for seed in range(1, sized(4, 2))]
    line["seeds 1 to 3"] = np.mean([ari(truth, labels) for labels in others])
    if collection == "cells":
        half = np.sort(np.random.default_rng(0).permutation(data.n_obs)[: data.n_obs // 2])
        line["seed 1"] = ari(model.row_labels_, others[0])
        line["half"] = ari(model.row_labels_[half], dcc.NBCC().fit(data.X[half]).row_labels_)
    return line


def labelled():
    lines = {(own, name): scores_of(own, name, data) for own in FOLDERS for name, data in labelled_sets(own)}
    table = pd.DataFrame(lines).T
    means = table.groupby(level=0, sort=False).mean()
    print(table.round(2).to_string(), means.round(2).to_string(), sep="\n")
    for collection, target in {"cells": 0.62, "text": 0.58, "first seven": 0.73, "networks": 0.58}.items():
        show_ratio(f"Mean ARI, {collection}", (score := means["NBCC"][collection]), f">= {target}", f"{score:.3f}")
    for title, target in {"NBCC, classes": 0.55, "seed 1": 0.85, "half": 0.75}.items():
        show_ratio(f"Cells: {title}", (score := means[title]["cells"]), f">= {target}", f"{score:.3f}")


def cells_of_many_types():
    """Cells drawn from the mean profiles of Zeisel's largest subtypes, the rarest in 0.07% of them.

    With their types, and the likeliest type of each under the true profiles.
    """
    real, rng = anndata.read_h5ad(DATA / "labelled/cells/zeisel.h5ad")[:, :1500], np.random.default_rng(0)
    kinds = real.obs.label_fine.value_counts().index[:30]
    profiles = normalize(
        [np.ravel(real.X[(real.obs.label_fine == kind).to_numpy()].sum(axis=0)) for kind in kinds], "l1"
    )
    shares = np.geomspace(17, 0.07, len(kinds))
    truth = rng.choice(len(kinds), sized(200_000, 200), p=shares / shares.sum())
    parts = (rng.negative_binomial(3, 3 / (3 + 600 * profiles[own])) for own in np.array_split(truth, 40))
    counts = scipy.sparse.vstack([scipy.sparse.csr_array(part, dtype=np.float32) for part in parts])
    return counts, truth, (counts @ np.log(profiles.T + 1e-7) + np.log(shares)).argmax(axis=1)


def many_types():
    (counts, truth, likeliest), model = cells_of_many_types(), dcc.NBCC()
    took = seconds(lambda: model.fit(counts))
    details = (
        f"{model.row_labels_.max() + 1} clusters in {took:.0f} s; the finest {model.finest_.row_labels_.max() + 1}"
    )
    details += f" score {class_score(truth, model.finest_.row_labels_):.2f}"
    details += f"; the true profiles {class_score(truth, likeliest):.2f}"
    show_ratio("30 types in 200,000 cells, class score", class_score(truth, model.row_labels_), ">= 0.65", details)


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
