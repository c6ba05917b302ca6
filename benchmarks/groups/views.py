"""NBCC on several views, on mixed tables and on networks, against the known classes and against peers."""

import contextlib
import io
import json
import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor

import anndata
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import scale

import dcc
from benchmarks.groups.batches import planted_counts
from benchmarks.groups.collections import labelled_sets, leiden_labels, neighbour_graph
from benchmarks.harness.measuring import cap_memory, seconds, show_memory, show_ratio
from benchmarks.harness.settings import DATA, cases, sized
from dcc.engine.cluster import local_cluster

_GRAPH_TOOL = """
import json, sys
import graph_tool.all as gt, numpy
gt.seed_rng(0), numpy.random.seed(0)
graph = gt.Graph(json.load(sys.stdin), directed=False)
print(min((gt.minimize_blockmodel_dl(graph) for _ in range(5)), key=lambda own: own.entropy()).b.a.tolist())
"""


def views_of(data):
    return {name: data[:, (data.var.view == name).to_numpy()].copy() for name in data.var.view.unique()}


def peers_of(points, n_classes):
    graph = neighbour_graph(points)
    found = {f"Leiden {own}": leiden_labels(graph, own) for own in (1, 0.5)}
    return found | {"k-means, told": KMeans(n_classes, n_init=10, random_state=0).fit_predict(points)}


def components(view):
    """At a total variance of 1. Counts are scaled to equal totals and logged."""
    values = dcc.open(view).normalize_total().log1p().to_numpy() if scipy.sparse.issparse(view.X) else view.X
    points = PCA(min(30, *values.shape), random_state=0).fit_transform(scale(values))
    return points / np.sqrt(points.var(axis=0).sum())


def mofa_factors(views):
    from mofapy2.run.entry_point import entry_point

    with contextlib.redirect_stdout(io.StringIO()):
        model = entry_point()
        model.set_data_options(scale_views=True)
        model.set_data_matrix([[np.asarray(view.X, float)] for view in views.values()])
        model.set_model_options(factors=10)
        model.set_train_options(seed=0, iter=sized(1000, 5))
        model.build()
        model.run()
    weights = model.model.nodes["W"].getExpectation()
    return model.model.nodes["Z"].getExpectation(), np.linalg.norm(np.vstack(weights), axis=0)


def later_seeds(X, truth, **options):
    return np.mean(
        [ari(truth, dcc.NBCC(random_state=seed, **options).fit(X).row_labels_) for seed in range(1, sized(4, 2))]
    )


def show_means(lines, targets):
    table = pd.DataFrame(lines)
    print(table.assign(mean=table.mean(axis=1)).T.round(2).to_string())
    for title, target in targets.items():
        show_ratio(f"Mean ARI, {title}", (score := table.loc[title].mean()), f">= {target}", f"{score:.3f}")
    return table


def labelled():
    sets, lines = dict(labelled_sets("views")), {}
    held_out = anndata.read_h5ad(DATA / "labelled/views/breast-validation.h5ad")
    for name, data in sets.items():
        truth, views = data.obs.label, views_of(data)
        model, noise = dcc.NBCC().fit(views), np.random.default_rng(0).normal(size=(data.n_obs, sized(5000, 50)))
        noisy = dcc.NBCC().fit(views | {"noise": noise})
        print(
            f"The weights in {name}:",
            model.view_weights_.round(2).to_dict(),
            f"noise {noisy.view_weights_['noise']:.3f}",
        )
        found = {"NBCC": model.row_labels_, "with noise": noisy.row_labels_}
        found |= peers_of(np.hstack([components(view) for view in views.values()]), truth.nunique())
        lines[name] = {title: ari(truth, labels) for title, labels in found.items()}
        lines[name]["best view"] = max(ari(truth, dcc.NBCC().fit(view).row_labels_) for view in views.values())
        lines[name]["seeds 1 to 3"] = later_seeds(views, truth)
        lines[name]["with noise, seeds 1 to 3"] = later_seeds(views | {"noise": noise}, truth)
        if name == "breast":
            placed = ari(held_out.obs.label, model.predict(views_of(held_out)))
            show_ratio(
                "Placed without protein, the loss in ARI", lines[name]["NBCC"] - placed, "<= 0.1", f"ARI {placed:.2f}"
            )
            factors, sizes = mofa_factors(views)
            for title, points in {"as they are": factors, "scaled by their loadings": factors * sizes}.items():
                labels = KMeans(truth.nunique(), n_init=10, random_state=0).fit_predict(points)
                print(f"MOFA with 10 factors {title}, and k-means told the classes: {ari(truth, labels):.2f}")
    table = show_means(lines, {"NBCC": 0.72})
    behind, cost = table.loc["best view"] - table.loc["NBCC"], table.loc["NBCC"] - table.loc["with noise"]
    show_ratio("The furthest behind its best view", behind.max(), "<= 0.05", f"{behind.max():.3f}, {behind.idxmax()}")
    show_ratio(
        "The mean cost of a view of noise", cost.mean(), "<= 0.03", f"{cost.mean():.3f}; at most {cost.max():.3f}"
    )


def tables():
    lines = {}
    for path in cases(sorted((DATA / "labelled/tables").glob("*.csv"))):
        matrix = dcc.open(path, categorical=True, set_aside="label")
        truth, values = matrix.row_annotations.label, matrix.to_pandas()
        told = {"n_row_clusters": truth.nunique()}
        found = {"NBCC": dcc.NBCC().fit(matrix).row_labels_, "NBCC, told": dcc.NBCC(**told).fit(matrix).row_labels_}
        found |= peers_of(scale(values.fillna(values.mean())), truth.nunique())
        lines[path.stem] = {title: ari(truth, labels) for title, labels in found.items()}
        lines[path.stem] |= {
            "seeds 1 to 3": later_seeds(matrix, truth),
            "told, seeds 1 to 3": later_seeds(matrix, truth, **told),
        }
    show_means(lines, {"NBCC": 0.52, "NBCC, told": 0.62})


def networks():
    """graph-tool is not on PyPI. GRAPH_TOOL_PYTHON names an interpreter that has it."""
    lines, python = {}, os.environ.get("GRAPH_TOOL_PYTHON")
    for path in cases(sorted((DATA / "labelled/networks").glob("*-edges.csv"))):
        network = dcc.open(path, network=True)
        truth = pd.read_csv(str(path).replace("-edges", "-labels"), index_col=0).label[network.row_names.astype(int)]
        graph = scipy.sparse.csr_matrix(network.to_numpy() > 0, dtype=np.float32)
        found = {
            "NBCC": dcc.NBCC().fit(network).row_labels_,
            **{f"Leiden {own}": leiden_labels(graph, own) for own in (1, 0.5)},
        }
        if python:
            edges = json.dumps(np.column_stack(scipy.sparse.triu(graph).nonzero()).tolist())
            found["graph-tool"] = json.loads(
                subprocess.check_output([python, "-Wignore", "-c", _GRAPH_TOOL], input=edges, text=True)
            )
        lines[path.stem] = {title: ari(truth, labels) for title, labels in found.items()}
        lines[path.stem]["seeds 1 to 3"] = later_seeds(network, truth)
    show_means(lines, {"NBCC": 0.62})


def write_views(folder):
    rng = np.random.default_rng(0)
    counts, _, types = planted_counts(np.full((1, 10), 0.1), sized(10**6, 300), sized(2000, 50), 120, rng)
    dcc.convert(counts, f"{folder}/counts")
    del counts
    levels = rng.standard_normal((len(types), 100), np.float32)
    levels += rng.normal(0, 0.5, (10, 100)).astype(np.float32)[types]
    dcc.convert(levels, f"{folder}/levels")
    return types


def large():
    cap_memory(2)
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as writer:
            types = writer.submit(write_views, folder).result()
        views, model = {name: dcc.open(f"{folder}/{name}") for name in ("counts", "levels")}, dcc.NBCC()
        dcc.NBCC().fit({name: view[:200] for name, view in views.items()})
        with local_cluster(2) as client:
            alone = [seconds(lambda view=view: dcc.NBCC().fit(view, client=client)) for view in views.values()]
            took = seconds(lambda: model.fit(views, client=client))
            show_memory(client)
        details = f"{took:.0f} s against {alone[0]:.0f} s and {alone[1]:.0f} s; ARI {ari(types, model.row_labels_):.2f}"
        show_ratio("Time of both views over the sum of each alone", took / sum(alone), "<= 1.3", details)
