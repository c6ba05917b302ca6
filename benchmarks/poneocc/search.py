"""PONEOCC's search with defaults: planted profiles, and what the grid and the probes contribute."""

import json
import tempfile
from pathlib import Path

import numpy as np

import dcc
from benchmarks.harness.measuring import timed
from benchmarks.harness.settings import DATA, cases, sized
from dcc.engine.cluster import local_cluster
from dcc.metrics import recovery, relevance


def unibic():
    scores = []
    for name, truth in json.loads((DATA / "planted/truth.json").read_text()).items():
        model = dcc.PONEOCC(measure="residue" if name.endswith("typeIII") else "auto")
        found = model.fit(np.load(DATA / "planted" / f"{name}.npy")).coclusters_
        scores.append((relevance(found, truth), recovery(found, truth)))
        print(f"{name:22} {scores[-1][0]:.2f} {scores[-1][1]:.2f}")
    print("mean relevance and recovery:", np.mean(scores, axis=0).round(3))


def show_planted(planted, matrix, **where):
    with timed(f"{matrix.shape}"):
        found = dcc.PONEOCC().fit(matrix, **where).coclusters_
    print(f"relevance {relevance(found, planted.coclusters):.3f}, recovery {recovery(found, planted.coclusters):.3f}")


def profiles():
    planted = dcc.datasets.make_planted((2000, 200), n_coclusters=5, cocluster_shape=(100, 25), noise=0.05)
    show_planted(planted, planted.matrix)
    shape, own = sized(((200_000, 300), (2000, 30)), ((500, 300), (20, 30)))
    planted = dcc.datasets.make_planted(shape, n_coclusters=10, cocluster_shape=own, noise=0.05)
    with tempfile.TemporaryDirectory() as folder, local_cluster(2) as client:
        show_planted(planted, dcc.convert(planted.matrix, Path(folder, "m.zarr")), client=client)


def contributions():
    """Probes, which are the default, the grid, and both."""
    truths = json.loads((DATA / "planted/truth.json").read_text())
    paper, small = (
        dcc.datasets.make_planted(noise=0.1, mirrored=0.4),
        dcc.datasets.make_planted((2000, 200), n_coclusters=5, cocluster_shape=(100, 25), noise=0.05),
    )
    wide = dcc.datasets.make_planted((2000, 300), cocluster_shape=(800, 150), noise=0.14)
    groups = {
        "the paper's": [(paper.matrix, paper.coclusters)],
        "large and noisy": [(wide.matrix, wide.coclusters)],
        "small": [(small.matrix, small.coclusters)],
        "UniBic": [(np.load(DATA / f"planted/{name}.npy"), truths[name]) for name in truths if "typeIII" not in name],
    }
    searches = {"default": {}, "grid": {"search": "grid"}, "both": {"n_column_clusters": 8}}
    for title, options in cases(searches.items()):
        model = dcc.PONEOCC(measure="correlation", **options)
        means = {
            name: np.mean([recovery(model.fit(matrix).coclusters_, truth) for matrix, truth in own])
            for name, own in groups.items()
        }
        print(f"{title:8}", "; ".join(f"{name} {mean:.2f}" for name, mean in means.items()), flush=True)
