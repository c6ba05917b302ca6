"""Each method takes a table of genes by samples, and gives its groups, best first, with `rows` and `columns`."""

import os
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.stats import zscore
from sklearn.cluster import KMeans

from benchmarks.harness.settings import has_r_package

N_FIRST = 20
RUN_UNPAST = "import sys; from unpast.run_unpast import unpast; unpast(sys.argv[1], out_dir=sys.argv[2], seed=0)"


def numbered(table):
    """Without names that a peer could trip over, and without constant rows."""
    table = pd.DataFrame(table.to_numpy()).add_prefix("c").add_prefix("r", axis=0)
    return table[table.std(axis=1) > 0]


def group(rows, columns):
    rows, columns = (np.sort([int(name[1:]) for name in names.split()]) for names in (rows, columns))
    return SimpleNamespace(rows=rows, columns=columns)


def isa(table):
    with tempfile.TemporaryDirectory() as folder:
        numbered(table).to_csv(path := Path(folder, "table.tsv"), sep="\t")
        printed = subprocess.check_output(["Rscript", Path(__file__).with_name("isa.R"), path], text=True)
    return [group(*line.split("\t")) for line in printed.splitlines()]


def unpast(table):
    with tempfile.TemporaryDirectory() as folder:
        numbered(table).to_csv(path := Path(folder, "table.tsv"), sep="\t")
        subprocess.run([os.environ["UNPAST_PYTHON"], "-c", RUN_UNPAST, path, folder], check=True, capture_output=True)
        found = pd.read_csv(next(Path(folder).rglob("*biclusters.tsv")), sep="\t", comment="#")
    return [group(*pair) for pair in found.sort_values("SNR", ascending=False)[["genes", "samples"]].to_numpy()]


def k_means(table):
    """The naive baseline: 20 clusters of standardised rows, each with the columns where its mean is above 0."""
    fit = KMeans(N_FIRST, n_init=4, random_state=0).fit(np.nan_to_num(zscore(table.to_numpy(), axis=1)))
    return [
        SimpleNamespace(rows=np.flatnonzero(fit.labels_ == label), columns=np.flatnonzero(centre > 0))
        for label, centre in enumerate(fit.cluster_centers_)
    ]


def installed_peers():
    """UnPaSt needs NumPy 1, so it runs in an environment of its own."""
    peers = {"ISA": isa} if has_r_package("isa2") else {}
    if "UNPAST_PYTHON" in os.environ:
        peers["UnPaSt"] = unpast
    else:
        print("Left out: UnPaSt, whose Python UNPAST_PYTHON should name.")
    return peers | {"k-means": k_means}
