"""Whether markers and associations say what is known of real data."""

import anndata
import numpy as np
import pandas as pd

import dcc
from benchmarks.harness.settings import DATA, repeats, sized

TEXTBOOK = {
    "B cells": {"CD79A", "CD79B", "MS4A1"},
    "NK cells": {"NKG7", "GNLY", "GZMB"},
    "T cells": {"CD3D", "CD3E", "IL32"},
    "monocytes": {"LYZ", "FCGR3A", "LST1", "S100A8", "S100A9"},
}


def top_ten(model, counts):
    found = dcc.markers(model, counts, 10).groupby("cluster").name.agg(list)
    for cluster, names in found.items():
        print(f"{counts.obs.label[model.row_labels_ == cluster].mode()[0]:30}", *names)
    return found


def pbmc():
    counts = anndata.read_h5ad(DATA / "labelled" / "pbmc.h5ad")
    model = dcc.NBCC().fit(counts)
    for title, level in {"The reported clusters": model, "Their subclusters": model.finest_}.items():
        print(title)
        found = top_ten(level, counts)
        for kind, genes in TEXTBOOK.items():
            print(f"{kind}: one cluster has", *sorted(max((genes & set(names) for names in found), key=len)))


def ribosomal():
    counts = anndata.read_h5ad(DATA / "labelled" / "cells" / sized("pbmc3k.h5ad", "zeisel.h5ad"))
    found = dcc.markers(dcc.NBCC().fit(counts).finest_, counts, 10)
    print(found.groupby("cluster").name.agg(" ".join).to_string())
    print(f"{found.name.str.match('RP[LS]').sum()} of {len(found)} are ribosomal")


def classic3():
    counts = anndata.read_h5ad(DATA / "labelled" / "classic3.h5ad")
    top_ten(dcc.NBCC().fit(counts), counts)


def chiaretti():
    model = dcc.PONEOCC().fit(DATA / "labelled" / "cohorts" / "chiaretti.tsv.gz")
    samples = pd.read_csv(DATA / "labelled" / "chiaretti-samples.tsv", sep="\t", index_col=0)
    # The table has only the stages within each lineage, such as T2.
    samples["lineage"] = samples.BT.str[0]
    print(dcc.associate(model, samples, samples=False).groupby(["annotation", "value"]).head(1).to_string())
    shuffles = (samples.set_axis(np.random.default_rng(seed).permutation(samples.index)) for seed in repeats(100))
    n_found = sum(len(dcc.associate(model, table, samples=False)) > 0 for table in shuffles)
    print(f"{n_found} of 100 shuffles give anything")
