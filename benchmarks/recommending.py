"""Recommendations against most-popular and ALS, and LDCC for counts against NMF."""

import tempfile
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pyarrow.parquet
import scipy.sparse
from sklearn.base import clone
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import dcc
from benchmarks.harness.measuring import cap_memory, seconds, show_memory, show_ratio, timed
from benchmarks.harness.ratings import movielens, movielens_features
from benchmarks.harness.settings import DATA, cases, repeats, sized
from dcc.engine.cluster import local_cluster
from dcc.metrics import ndcg, recall

# Factors, regularisation, and the confidence in a choice.
ALS_SETTINGS = [(16, 5, 1), (32, 10, 2), (64, 20, 2)]


def best_of(matrix, scores, is_barred):
    """Each row's ten, as `recommend` lists them."""
    best = np.argsort(np.where(is_barred, np.inf, -scores), axis=1, kind="stable")[:, :10]
    ranks = np.tile(np.arange(1, 11), len(best))
    return pd.DataFrame(
        {"row": matrix.row_names.repeat(10), "rank": ranks, "column": matrix.column_names[best.ravel()]}
    )


def als(chosen, settings):
    """Every pair's score, and the seconds of the fit."""
    from implicit.als import AlternatingLeastSquares

    with threadpool_limits(1):
        model = AlternatingLeastSquares(*settings, random_state=0, num_threads=1)
        took = seconds(lambda: model.fit(scipy.sparse.csr_matrix(chosen, dtype=np.float32), show_progress=False))
    return model.user_factors @ model.item_factors.T, took


def compare(title, train, test):
    """On one thread each, for the users who are in both parts. Returns our NDCG, and our time over ALS's."""
    matrix, test = dcc.open(train), test[test.row.isin(train.row)]
    model, weighted = dcc.Recommender().fit(matrix), dcc.Recommender(weighted=True).fit(matrix)
    ours = seconds(lambda: model.fit(matrix, n_threads=1), repeats=3)
    is_seen = ~np.isnan(matrix.to_numpy())
    runs = ((best_of(matrix, scores, is_seen), took) for scores, took in (als(is_seen, own) for own in ALS_SETTINGS))
    best, theirs = max(runs, key=lambda run: ndcg(run[0], test))
    lists = {"dcc": model.recommend(matrix), "weighted": weighted.recommend(matrix), "ALS": best}
    lists["popular"] = best_of(matrix, is_seen.sum(axis=0), is_seen)
    scores = (f"{name} {ndcg(own, test):.3f} ({recall(own, test):.3f})" for name, own in lists.items())
    print(f"{title}, {test.row.nunique()} users: {', '.join(scores)}; {ours:.2f} s against {theirs:.2f} s", flush=True)
    return ndcg(lists["dcc"], test), ours / theirs


def lists():
    log = movielens()
    runs = [compare(f"Random split {seed}", *dcc.holdout(log, 0.2, random_state=seed)) for seed in repeats(3)]
    mean = np.mean([score for score, _ in runs])
    show_ratio("NDCG@10, the mean of three splits", mean, ">= 0.44", f"{mean:.3f}")
    show_ratio("Time over ALS's, the most", max(ratio for _, ratio in runs), "<= 10", "")
    score = compare("By time", *dcc.holdout(movielens(with_dates=True), 0.2, time="date"))[0]
    show_ratio("NDCG@10, by time", score, ">= 0.195", f"{score:.3f}")
    names = ["row", "column", "value", "time"]
    tweets = pd.read_csv(DATA / "files/movietweetings.dat", sep="::", names=names, engine="python")
    compare("MovieTweetings", *dcc.holdout(tweets, 0.2))


def newcomers():
    train, test = dcc.holdout(movielens(), 0.2)
    users = np.random.default_rng(0).choice(train.row.unique(), sized(143, 5), replace=False)
    new, test, old = train[train.row.isin(users)], test[test.row.isin(users)], train[~train.row.isin(users)]
    model, times, singly = dcc.Recommender().fit(old), [], []
    for _, entries in new.groupby("row"):
        start = time.perf_counter()
        extended = model.with_rows(entries)
        times.append(time.perf_counter() - start)
        singly.append(extended.recommend(entries))
    batch = ndcg(model.with_rows(new).recommend(new), test)
    show_ratio("New users, one at a time", ndcg(pd.concat(singly), test), ">= 0.40", f"{batch:.4f} in a batch")
    fitted = ndcg(dcc.Recommender().fit(train).recommend(new), test)
    print(f"{ndcg(pd.concat(singly), test):.4f} singly; {fitted:.4f} if they are in the fit")
    show_ratio(
        "Milliseconds each, 99th centile",
        1000 * np.quantile(times, 0.99),
        "<= 20",
        f"median {1000 * np.median(times):.1f}",
    )
    featured = dcc.Recommender().fit(old, **movielens_features())
    plain = model.with_rows(pd.DataFrame(0.0, users, model.column_names_))
    for title, cold in {"by features": featured, "without": plain}.items():
        print(f"No entries, {title}: {ndcg(cold.recommend(old, rows=users), pd.concat([new, test])):.3f}")
    zeros = dcc.open(old.assign(value=1), absent="zero")
    start, blocks = time.perf_counter(), dcc.NBCC(likelihood="poisson").fit(zeros)
    fitting = time.perf_counter() - start
    print(f"NBCC: fit {fitting:.1f} s, with_rows {seconds(lambda: blocks.with_rows(new.assign(value=1))):.1f} s")


def warm():
    """The earlier fit lacks one entry in 21. Each line has its own split and seed."""
    log, lines = movielens(), []
    for seed in repeats(10):
        (train, test), model = dcc.holdout(log, 0.2, random_state=seed), dcc.Recommender(random_state=seed)
        earlier = clone(model).fit(dcc.holdout(train, 1 / 21, random_state=seed + 1)[0])
        warmed = clone(model).fit(train, init=earlier)
        fits = {"earlier": earlier, "warm": warmed, "fresh": clone(model).fit(train)}
        fits["fresh, another seed"] = dcc.Recommender(random_state=seed + 100).fit(train)
        fits["fresh, as short"] = model.set_params(max_iter=warmed.n_iter_).fit(train)
        lines.append({f"{name} ({fit.n_iter_})": ndcg(fit.recommend(train), test) for name, fit in fits.items()})
    table = pd.DataFrame(lines)
    print(table.round(4).to_string(), table.mean().round(4).to_string(), sep="\n")


def programmes():
    lines = {}
    for path in cases(sorted((DATA / "labelled").glob("*.h5ad"))):
        data = anndata.read_h5ad(path)
        truth, tfidf = data.obs.label, TfidfTransformer().fit_transform(data.X)
        ours, theirs, found = (
            dcc.LDCC(n_row_clusters=truth.nunique()),
            NMF(truth.nunique(), max_iter=500, random_state=0),
            [],
        )
        with threadpool_limits(1):
            lines[path.stem] = {
                "LDCC s": seconds(lambda: ours.fit(data.X, n_threads=1)),  # noqa: B023
                "NMF s": seconds(lambda: found.append(theirs.fit_transform(tfidf))),  # noqa: B023
                "LDCC": adjusted_rand_score(truth, ours.row_labels_),
                "NMF": adjusted_rand_score(truth, found[0].argmax(axis=1)),
            }
    table = pd.DataFrame(lines).T
    print(table.round(2).to_string())
    show_ratio("Mean ARI", table.LDCC.mean(), ">= 0.72", f"NMF {table.NMF.mean():.2f}")
    show_ratio("Time over NMF's, in all", table["LDCC s"].sum() / table["NMF s"].sum(), "<= 5", "")


def large():
    cap_memory(2)
    with tempfile.TemporaryDirectory() as folder, local_cluster(2) as client:
        log = dcc.convert(
            dcc.datasets.make_ratings(sized((2_000_000, 50_000), (2000, 2000)), density=0.001).matrix,
            Path(folder, "log.zarr"),
        )
        print(log, flush=True)
        with timed("fit"):
            model = dcc.Recommender().fit(log, client=client)
        with timed("top ten"):
            model.recommend(log, client=client, output=Path(folder, "top.parquet"))
        print(f"{pyarrow.parquet.read_metadata(Path(folder, 'top.parquet')).num_rows:,} lines written")
        show_memory(client)
