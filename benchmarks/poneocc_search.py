"""PONEOCC's search with defaults: planted benchmarks, small blocks, noise, and Gasch beside its peers."""

import argparse
import json
import subprocess
import tempfile
import warnings
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from common import timed

import dcc
from dcc.metrics import recovery, relevance


def unibic(data):
    scores = []
    for name, truth in json.loads((data / "planted/truth.json").read_text()).items():
        model = dcc.PONEOCC(measure="residue" if name.endswith("typeIII") else "correlation")
        found = model.fit(np.load(data / "planted" / f"{name}.npy")).coclusters_
        scores.append((relevance(found, truth), recovery(found, truth)))
        print(f"{name:22} {scores[-1][0]:.2f} {scores[-1][1]:.2f}")
    print("mean relevance and recovery:", np.mean(scores, axis=0).round(3))


def show_planted(planted, matrix, **where):
    with timed(f"{matrix.shape}"):
        found = dcc.PONEOCC().fit(matrix, **where).coclusters_
    print(f"relevance {relevance(found, planted.coclusters):.3f}, recovery {recovery(found, planted.coclusters):.3f}")


def small(data):
    planted = dcc.datasets.make_planted((2000, 200), n_coclusters=5, cocluster_shape=(100, 25), noise=0.05)
    show_planted(planted, planted.matrix)


def large(data):
    from dcc.engine.cluster import local_cluster

    planted = dcc.datasets.make_planted((200_000, 300), n_coclusters=10, cocluster_shape=(2000, 30), noise=0.05)
    with tempfile.TemporaryDirectory() as folder, local_cluster(2) as client:
        show_planted(planted, dcc.convert(planted.matrix, Path(folder, "m.zarr")), client=client)


def noise(data):
    rng, real = np.random.default_rng(0), dcc.open(data / "expression/gasch.tsv").to_numpy()
    kinds = {
        "Gaussian": [rng.normal(size=(1000, 100)) for _ in range(7)],
        "heavy-tailed": [rng.standard_t(3, (1000, 100)) for _ in range(7)],
        "shuffled Gasch": [rng.permuted(real, axis=1) for _ in range(6)],
    }
    for kind, matrices in kinds.items():
        print(kind, [len(dcc.PONEOCC().fit(values).coclusters_) for values in matrices], flush=True)


def describe(title, found, matrix, data):
    found = [SimpleNamespace(rows=np.array(rows), columns=np.array(columns)) for rows, columns in found]
    table = dcc.enrich(
        SimpleNamespace(coclusters_=found, row_names_=matrix.row_names), data / "expression/yeast-go-process.gmt"
    )
    values, coherences = matrix.to_numpy(), []
    for one in found:
        block = values[np.ix_(one.rows, one.columns)]
        block = (block - block.mean(axis=1, keepdims=True)) / np.maximum(block.std(axis=1, keepdims=True), 1e-12)
        # Peers give no signs, so every method gets the best ones.
        coherences.append((np.sign(block @ np.linalg.svd(block, full_matrices=False)[2][0]) @ block / len(block)).var())
    shares = [
        len(np.intersect1d(a.rows, b.rows))
        * len(np.intersect1d(a.columns, b.columns))
        / min(len(c.rows) * len(c.columns) for c in (a, b))
        for a, b in combinations(found, 2)
    ]
    enriched = f"{table.cocluster.nunique() / len(found):.0%} enriched"
    quality = f"coherence {np.mean(coherences):.2f}, overlap {max(shares, default=0):.2f}"
    print(f"{title:13} {len(found):3} co-clusters, {enriched}, {quality}")


def gasch(data):
    matrix, rng = dcc.open(data / "expression/gasch.tsv"), np.random.default_rng(0)
    with timed("fit"):
        ours = dcc.PONEOCC().fit(matrix).coclusters_
    describe("dcc", [(one.rows, one.columns) for one in ours], matrix, data)
    describe(
        "random sets", [(rng.choice(matrix.shape[0], one.shape[0], False), one.columns) for one in ours], matrix, data
    )


def peers(data):
    """Needs Rscript, with biclust and isa2."""
    path = data / "expression/gasch.tsv"
    lines = subprocess.check_output(["Rscript", Path(__file__).with_name("peers.R"), path], text=True).splitlines()
    table = pd.DataFrame([line.split("\t") for line in lines if line.count("\t") == 2])
    for title, own in table.groupby(0):
        found = [[[int(place) - 1 for place in axis.split()] for axis in pair] for pair in own[[1, 2]].to_numpy()]
        describe(title, found, dcc.open(path), data)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (unibic, small, large, noise, gasch, peers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with planted/ and expression/")
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for name in arguments.only:
        parts[name](arguments.data)
