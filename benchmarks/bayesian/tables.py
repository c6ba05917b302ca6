"""The tables of the Bayesian co-clustering paper: held-out perplexity, the cold start, and ensembles."""

import time

import numpy as np
import pandas as pd

import dcc
from benchmarks.harness.ratings import as_triplets, jester, movielens, movielens_features, perplexity, rmse, split
from benchmarks.harness.settings import DATA, cases, repeats, sized


def compare_inference(name, triplets):
    train, test = split(triplets)
    sizes = {"n_row_clusters": 20, "n_column_clusters": 20, "max_iter": sized(None, 4)}
    models = {method: dcc.LDCC(inference=method, **sizes) for method in ("gibbs", "collapsed-gibbs", "cvb", "vb")}
    for title, model in {**models, "LDCC()": dcc.LDCC(), "NBCC()": dcc.NBCC()}.items():
        start = time.perf_counter()
        model.fit(train)
        timing = f"{model.n_iter_} sweeps, {time.perf_counter() - start:.0f} s"
        print(
            f"{name:12} {title:16} perplexity {perplexity(model, test):.3f}  RMSE {rmse(model, test):.3f}  {timing}",
            flush=True,
        )


def compare_cold_starts(name, triplets, features):
    lines = []
    for seed in repeats(5):
        train, test = dcc.holdout(triplets, cold_rows=0.15, cold_columns=0.15, random_state=seed)
        is_seen = test.row.isin(train.row) & test.column.isin(train.column)
        for title, given in {"NBCC": {}, "FE-NBCC": features}.items():
            model = dcc.NBCC(random_state=seed).fit(train, **given)
            lines.append((title, perplexity(model, test[is_seen]), perplexity(model, test[~is_seen])))
    table = pd.DataFrame(lines, columns=[name, "seen", "unseen"]).groupby(name, sort=False).agg(["mean", "std"])
    print(table.round(3), flush=True)


def gpcr():
    """Interactions, with the five leading principal components of each similarity table as features."""
    interactions, receptors, molecules = (
        pd.read_csv(DATA / "interactions" / f"gpcr_{name}.txt", sep="\t", index_col=0)
        for name in ("admat_dgc", "simmat_dg", "simmat_dc")
    )
    rows, columns = (
        pd.DataFrame(np.linalg.svd(table - table.mean())[0][:, :5], table.index) for table in (receptors, molecules)
    )
    return as_triplets(interactions), {"row_features": rows, "column_features": columns}


def table1():
    for name, triplets in {"MovieLens": movielens(), "Jester, 2": jester(2), "Jester, 10": jester(10)}.items():
        compare_inference(name, triplets)


def table2():
    compare_cold_starts("MovieLens", movielens(), movielens_features())
    compare_cold_starts("GPCR", *gpcr())


def table3():
    """Base fits, their consensus, and their average."""
    n_runs, max_iter = sized((5, None), (2, 8))
    ensembles = {
        "grid": dcc.Ensemble(dcc.NBCC(max_iter=max_iter), n_runs=n_runs),
        "mondrian": dcc.Ensemble(dcc.Mondrian(max_iter=max_iter), n_runs=n_runs, consensus="mondrian"),
        "ldcc": dcc.Ensemble(dcc.LDCC(max_iter=max_iter), n_runs=n_runs),
    }
    for name, triplets in cases({"MovieLens": movielens(), "Jester, 10": jester(10)}.items()):
        train, test = split(triplets, n_blocks=1)
        for kind, model in ensembles.items():
            model.fit(train)
            bases = [perplexity(base, test) for base in model.estimators_]
            print(
                f"{name:12} {kind:9} base {np.mean(bases):.3f} ({np.std(bases):.3f})  "
                f"consensus {perplexity(model.consensus_, test):.3f}  averaged {perplexity(model, test):.3f}",
                flush=True,
            )
