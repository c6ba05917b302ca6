"""Tables 1 and 2 of the Bayesian co-clustering paper: held-out perplexity, and the cold start."""

import time

import numpy as np
import pandas as pd
from ratings import as_triplets, jester, movielens, movielens_features, parse_arguments, perplexity, rmse, split

import dcc


def table1(name, triplets):
    train, test = split(triplets)
    sizes = {"n_row_clusters": 20, "n_column_clusters": 20}
    models = {method: dcc.LDCC(inference=method, **sizes) for method in ("gibbs", "collapsed-gibbs", "cvb", "vb")}
    for title, model in {**models, "LDCC()": dcc.LDCC(), "NBCC()": dcc.NBCC()}.items():
        start = time.perf_counter()
        model.fit(train)
        timing = f"{model.n_iter_} sweeps, {time.perf_counter() - start:.0f} s"
        print(
            f"{name:12} {title:16} perplexity {perplexity(model, test):.3f}  RMSE {rmse(model, test):.3f}  {timing}",
            flush=True,
        )


def table2(name, triplets, features):
    lines = []
    for seed in range(5):
        train, test = dcc.holdout(triplets, cold_rows=0.15, cold_columns=0.15, random_state=seed)
        is_seen = test.row.isin(train.row) & test.column.isin(train.column)
        for title, given in {"NBCC": {}, "FE-NBCC": features}.items():
            model = dcc.NBCC(random_state=seed).fit(train, **given)
            lines.append((title, perplexity(model, test[is_seen]), perplexity(model, test[~is_seen])))
    table = pd.DataFrame(lines, columns=[name, "seen", "unseen"]).groupby(name, sort=False).agg(["mean", "std"])
    print(table.round(3), flush=True)


def gpcr(folder):
    """Interactions, with the five leading principal components of each similarity table as features."""
    interactions, receptors, molecules = (
        pd.read_csv(folder / "interactions" / f"gpcr_{name}.txt", sep="\t", index_col=0)
        for name in ("admat_dgc", "simmat_dg", "simmat_dc")
    )
    rows, columns = (
        pd.DataFrame(np.linalg.svd(table - table.mean())[0][:, :5], table.index) for table in (receptors, molecules)
    )
    return as_triplets(interactions), {"row_features": rows, "column_features": columns}


PARTS = {
    "movielens": lambda paths: table1("MovieLens", movielens(paths.movielens)),
    "jester-2": lambda paths: table1("Jester, 2", jester(paths.data, 2)),
    "jester-10": lambda paths: table1("Jester, 10", jester(paths.data, 10)),
    "cold-movielens": lambda paths: table2(
        "MovieLens", movielens(paths.movielens), movielens_features(paths.movielens)
    ),
    "cold-gpcr": lambda paths: table2("GPCR", *gpcr(paths.data)),
}

if __name__ == "__main__":
    arguments = parse_arguments(__doc__, PARTS)
    for part in arguments.only:
        PARTS[part](arguments)
