"""NBCC with batches, against the known classes and against Harmony with Leiden."""

import tempfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import scipy.sparse
import xarray as xr
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from benchmarks.groups.collections import class_score, jaccards, labelled_sets, leiden_graph, leiden_labels
from benchmarks.harness.measuring import cap_memory, seconds, show_memory, show_ratio
from benchmarks.harness.settings import DATA, repeats, sized
from dcc.engine.cluster import local_cluster


def scores_of(name, data):
    truth, graph = data.obs.label, leiden_graph("batches", name, data)
    found = {
        "NBCC": dcc.NBCC().fit(data, row_batches="batch").row_labels_,
        "no batches": dcc.NBCC().fit(data).row_labels_,
    }
    found |= {f"Harmony, Leiden {own}": leiden_labels(graph, own) for own in (1, 0.5)}
    line = {title: ari(truth, labels) for title, labels in found.items()}
    line |= {f"{title}, classes": class_score(truth, labels) for title, labels in found.items()}
    seeds = (dcc.NBCC(random_state=seed).fit(data, row_batches="batch") for seed in range(1, sized(4, 2)))
    line["seeds 1 to 3"] = np.mean([ari(truth, model.row_labels_) for model in seeds])
    is_own = data.obs.groupby("label", observed=True).batch.nunique() == 1
    if is_own.any():
        own = pd.DataFrame({title: jaccards(truth, found[title]) for title in ("NBCC", "no batches")})[is_own]
        print(f"The best Jaccard index of the types that only one batch of {name} has:", own.round(2), sep="\n")
    return line


def labelled():
    table = pd.DataFrame({name: scores_of(name, data) for name, data in labelled_sets("batches")})
    means = table.mean(axis=1)
    print(table.assign(mean=means).T.round(2).to_string())
    for title, target in {"NBCC": 0.72, "NBCC, classes": 0.7}.items():
        show_ratio(f"Batches: {title}", means[title], f">= {target}", f"{means[title]:.3f}")
    behind = table.loc[["Harmony, Leiden 1", "Harmony, Leiden 0.5"]].max() - table.loc["NBCC"]
    show_ratio("The furthest behind the better peer", behind.max(), "<= 0.1", behind.idxmax())


def planted_counts(shares, n_rows, n_columns, depth, rng):
    """Each batch has its `shares` of the types. A tenth of the columns mark each type, and all differ by batch."""
    markers = rng.normal(0, 1.5, (shares.shape[1], n_columns)) * (rng.random((shares.shape[1], n_columns)) < 0.1)
    levels = rng.normal(0, 1, n_columns) + rng.normal(0, 0.5, (len(shares), n_columns))
    batches = rng.integers(len(shares), size=n_rows)
    types = (rng.random(n_rows)[:, None] > shares.cumsum(axis=1)[batches, :-1]).sum(axis=1)
    parts = []
    for rows in np.array_split(np.arange(n_rows), n_rows // 5000 + 1):
        means = np.exp(levels[batches[rows]] + markers[types[rows]], dtype=np.float32)
        means *= depth * rng.lognormal(0, 0.3, (len(rows), 1)) / means.sum(axis=1, keepdims=True)
        parts.append(scipy.sparse.csr_array(rng.poisson(means).astype(np.uint16)))
    return scipy.sparse.vstack(parts, format="csr"), batches, types


def controls():
    """Batches that mean nothing, batches of very different make-up, and months."""
    rng, changes = np.random.default_rng(0), []
    for _, data in labelled_sets("cells"):
        fits = dcc.NBCC().fit(data.X), dcc.NBCC().fit(data.X, row_batches=rng.integers(4, size=data.n_obs))
        changes.append(np.diff([ari(data.obs.label, fit.row_labels_) for fit in fits])[0])
    show_ratio("Change in the mean ARI of cells by random batches", abs(np.mean(changes)), "<= 0.02", "")

    scores = []
    for _ in repeats(10):
        counts, batches, types = planted_counts(np.array([[0.9, 0.1], [0.1, 0.9]]), sized(2000, 200), 500, 500, rng)
        scores.append(ari(types, dcc.NBCC().fit(counts, row_batches=batches).row_labels_))
    show_ratio("Types at 90:10 and 10:90, the worst ARI of 10 draws", min(scores), ">= 0.95", "")

    cube = xr.open_dataset(DATA / "cube/ostia-monthly.nc").surface_temperature
    by_month = cube.groupby("time.month")
    of_anomalies = dcc.NBCC().fit(dcc.open(by_month - by_month.mean(), column_dims="time")).row_labels_
    with_months = dcc.NBCC().fit(dcc.open(cube, column_dims="time"), column_batches="month").row_labels_
    show_ratio("Months as batches against xarray's anomalies, ARI", ari(of_anomalies, with_months), ">= 0.8", "")


def write_cells(path):
    """Every block has rows of all the batches, which is the slowest order."""
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(10, 3), sized(500, 3))
    counts, batches, types = planted_counts(shares, sized(10**6, 300), sized(2000, 50), 120, rng)
    dcc.convert(counts, path)
    return batches, types


def large():
    cap_memory(2)
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as writer:
            batches, types = writer.submit(write_cells, f"{folder}/counts").result()
        matrix = dcc.open(f"{folder}/counts")
        dcc.NBCC().fit(matrix[:200], row_batches=batches[:200] % 2)
        plain, on_cluster, on_threads = dcc.NBCC(), dcc.NBCC(), dcc.NBCC()
        with local_cluster(2) as client:
            without = seconds(lambda: plain.fit(matrix, client=client))
            took = seconds(lambda: on_cluster.fit(matrix, client=client, row_batches=batches))
            show_memory(client)
        details = f"{took:.0f} s against {without:.0f} s; ARI {ari(types, on_cluster.row_labels_):.2f}"
        details += f" against {ari(types, plain.row_labels_):.2f}"
        show_ratio("Time with batches over that without", took / without, "<= 1.5", details)
        on_threads.fit(matrix, n_threads=2, row_batches=batches)
        is_same = np.array_equal(on_threads.row_probabilities_, on_cluster.row_probabilities_)
        print("The same bits on threads:", is_same and on_threads.history_.equals(on_cluster.history_))
