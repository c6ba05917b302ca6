"""A shop's invoices: recency, repeat purchases, similar items, and segments after a warm start."""

import numpy as np
import pandas as pd
import scipy.sparse

import dcc
from benchmarks.harness.measuring import show_ratio
from benchmarks.harness.ratings import movielens
from benchmarks.harness.settings import DATA, cases
from benchmarks.recommending import ALS_SETTINGS, als, best_of
from dcc.metrics import ndcg

DATES = ["2011-11-10", "2011-09-10", "2011-06-10"]
EASE_PENALTIES = [100, 500, 2000]


def invoices():
    """Lines with a customer and a positive quantity."""
    log = pd.read_parquet(DATA / "ratings/online-retail.parquet").query("Quantity > 0").dropna(subset="CustomerID")
    columns = {"row": log.CustomerID.astype(int), "column": log.StockCode, "date": log.InvoiceDate}
    return pd.DataFrame(columns), log.groupby("StockCode").Description.first()


def ease(chosen, penalty):
    """Steck (2019)."""
    inverse = np.linalg.inv((chosen.T @ chosen).toarray() + penalty * np.eye(chosen.shape[1]))
    return chosen @ (np.eye(len(inverse)) - inverse / np.diag(inverse))


def peers_scores(matrix, train):
    """By peer, every pair's score under each of its settings."""
    counts = matrix.to_numpy()
    chosen, recent = (
        scipy.sparse.csr_array(1.0 * (counts > 0)),
        train[train.date > train.date.max() - pd.Timedelta("14D")],
    )
    sales = recent.column.value_counts().reindex(matrix.column_names, fill_value=0).to_numpy()
    return {
        "ALS": [als(chosen, settings)[0] for settings in ALS_SETTINGS],
        "EASE": [ease(chosen, penalty) for penalty in EASE_PENALTIES],
        "recent bestsellers": [np.broadcast_to(sales, counts.shape)],
        "own favourites": [counts + sales / (sales.max() + 1)],
    }


def lists():
    """The 30 days after each date are held out, for the customers who came before it."""
    log, lines = invoices()[0], {}
    for date in cases(DATES):
        train, test = dcc.holdout(log[log.date < pd.Timestamp(date) + pd.Timedelta("30D")], at=date)
        test, matrix = test[test.row.isin(train.row)], dcc.open(train)
        new = test[~test.set_index(["row", "column"]).index.isin(train.set_index(["row", "column"]).index)]
        models = {"dcc": dcc.Recommender().fit(matrix), "without times": dcc.Recommender(half_life=False).fit(matrix)}
        peers = peers_scores(matrix, train)
        print(f"{date}: a half-life of {models['dcc'].half_life_}", flush=True)
        for kind, held, is_barred in ("new items", new, matrix.to_numpy() > 0), ("any item", test, False):
            line = {name: ndcg(own.recommend(matrix, include_seen=held is test), held) for name, own in models.items()}
            line |= {
                name: max(ndcg(best_of(matrix, own, is_barred), held) for own in each) for name, each in peers.items()
            }
            lines[kind, date] = line
    table = pd.DataFrame(lines).T
    print(table.sort_index().round(3).to_string())
    for kind, target in {"new items": 0.12, "any item": 0.37}.items():
        show_ratio(f"NDCG@10, {kind}", score := table.dcc[kind, DATES[0]], f">= {target}", f"{score:.3f}")


def similar():
    log, titles = invoices()
    model = dcc.Recommender().fit(log)
    table = model.similar(titles.index[titles.str.contains("WOODEN STAR CHRISTMAS|JUMBO BAG RED RETRO")], 5)
    print(table.assign(column=table.column.map(titles), similar=table.similar.map(titles)).to_string())


def segments():
    """The share of rows that keep their number, on the same data and after one more week."""
    films = movielens(with_dates=True)
    for title, log in {"Online Retail": invoices()[0], "MovieLens": films}.items():
        end = log.date.quantile(0.8)
        before, after = (dcc.open(log[log.date < end + pd.Timedelta(days=days)]) for days in (0, 7))
        for kind in dcc.Recommender, dcc.NBCC, dcc.LDCC:
            earlier = kind().fit(before)
            labels = earlier.to_pandas().cluster
            for name, data, target in ("the same data", before, 0.95), ("a week more", after, 0.85):
                warm = kind(random_state=1).fit(data, init=earlier)
                kept = (warm.to_pandas().cluster[labels.index] == labels).mean()
                sizes = " to ".join(
                    f"{own.row_labels_.max() + 1} x {own.column_labels_.max() + 1}" for own in (earlier, warm)
                )
                show_ratio(f"{title}, {kind.__name__}, {name}", kept, f">= {target}", f"{kept:.3f}; {sizes}")
