"""The ratings data of the Bayesian benchmarks, and their protocol."""

import numpy as np
import pandas as pd

import dcc
from benchmarks.harness.settings import DATA, MOVIELENS


def movielens(with_dates=False):
    log = pd.read_csv(MOVIELENS / "ml-100k.inter", sep="\t").set_axis(["row", "column", "value", "date"], axis=1)
    return log.assign(date=pd.to_datetime(log.date, unit="s")) if with_dates else log.drop(columns="date")


def movielens_features():
    """Age, gender and occupation; release year and genres."""
    users = pd.read_csv(MOVIELENS / "ml-100k.user", sep="\t", index_col=0).iloc[:, :3]
    films = pd.read_csv(MOVIELENS / "ml-100k.item", sep="\t", index_col=0)
    year = pd.to_numeric(films.iloc[:, 1], errors="coerce")
    return {"row_features": users, "column_features": films.iloc[:, 2].str.get_dummies(" ").assign(year=year)}


def as_triplets(frame):
    return frame.rename_axis(index="row", columns="column").stack().rename("value").reset_index()


def jester(n_bins):
    ratings = pd.read_csv(DATA / "ratings" / "jester.csv", index_col=0)
    return as_triplets(ratings.apply(np.digitize, bins=np.linspace(-10, 10, n_bins + 1)[1:-1]))


def split(triplets, n_blocks=8):
    """The protocol's training matrix, cut into at least `n_blocks` blocks, and its held-out triplets."""
    train, test = dcc.holdout(triplets)
    return dcc.open(train, block_rows=train.row.nunique() // n_blocks), test


def perplexity(model, test):
    return model.perplexity(test, allow_unseen=True)


def rmse(model, test):
    return np.sqrt(np.mean((model.predict(test.row, test.column, allow_unseen=True) - test.value) ** 2))
