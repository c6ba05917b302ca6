"""`dcc.transfer`: the user's labels of the fitted rows, carried to new ones."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from dcc._utils.errors import InputError
from dcc._utils.validation import present
from dcc.matrix.batches import item_labels, one_hot
from dcc.matrix.names import known_values, positions_of
from dcc.models.bayes.estimator import Bayesian
from dcc.models.bayes.predict.new_rows import NewRows, SeenView
from dcc.models.bayes.predict.newcomers import place
from dcc.results.accessors import result_of

# scikit-learn's C, for coordinates whose squared distances from their mean are 1 on average.
_FLEXIBILITY = 10


def transfer(model: Any, labels: Any, X_new: Any, *, batches: Any = None) -> pd.DataFrame:
    """Each new row's likeliest label, of those that you gave to the fitted rows. It needs none of the fitted data.

    Parameters
    ----------
    model : a fitted Bayesian model
        Only `NBCC`, `Mondrian` and their ensembles can tell that a row fits no cluster.
    labels : str, Series or array
        The heading of an annotation of the fitted rows, a Series by name, or a label for each. A row that has none
        counts as the commonest label of its cluster.
    X_new, batches
        As for `place_rows`.

    Returns
    -------
    DataFrame
        A line for each new row: its `label`, the `probability` of that, and whether it `is_novel`, which is that it
        fits no cluster. The label is missing then, and for a row like fitted ones whose cluster has no label.
    """
    result = result_of(model)
    if not isinstance(model, Bayesian):
        raise InputError(f"{result.model} does not place new rows. Fit NBCC to transfer labels.")
    codes, names = pd.factorize(known_values(item_labels(labels, result.fit.rows, "rows", "labels")))
    if not len(names):
        raise InputError("labels has no label for any of the fitted rows.")
    finest = result.fit.result.clustering.rows.labels[:]
    codes = _completed(_completed(codes, finest), model.row_labels_) % (len(names) + 1)
    if model._has_one_cluster_a_row:
        rows = model._new_rows(X_new, batches)
        index, is_novel, chances = rows.names, rows.novel(), _by_examples(rows, codes, model.row_names_)
        if chances is None:
            chances = _by_clusters(rows.finest_memberships, finest, codes)
    else:
        warnings.warn(f"{result.model} cannot tell that a row is of a new kind. NBCC can.", stacklevel=2)
        index, placed, _ = place(
            model._fitted, "rows", X_new, None, model._fitted.predictor(model._fitted.finest), batches=batches
        )
        is_novel, chances = np.zeros(len(index), bool), _by_clusters(placed[:, 0], finest, codes)
    is_known = ~is_novel & (chances.argmax(axis=1) < len(names))
    found = pd.Categorical.from_codes(np.where(is_known, chances.argmax(axis=1), -1), np.asarray(names))
    return pd.DataFrame({"label": found, "probability": chances.max(axis=1) * is_known, "is_novel": is_novel}, index)


def _completed(codes: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """With the commonest code of its cluster for any row that has -1, if the cluster has any."""
    pairs = pd.DataFrame({"cluster": clusters, "code": codes})[(codes >= 0) & (clusters >= 0)]
    commonest = pairs.value_counts().reset_index().drop_duplicates("cluster").set_index("cluster")["code"]
    return np.where(codes >= 0, codes, commonest.reindex(clusters, fill_value=-1))


def _by_clusters(memberships: np.ndarray, clusters: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """(rows, labels), from each label's share of each cluster."""
    counts = (one_hot(clusters + 1, memberships.shape[1] + 1).T @ one_hot(codes, codes.max() + 1)).toarray()[1:]
    return memberships @ (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


def _by_examples(rows: NewRows, codes: np.ndarray, fitted_names: pd.Index) -> np.ndarray | None:
    """(rows, labels), by a regression on the rows that the fit kept as examples. A cluster may hold several labels."""
    if not all(view.fitted.examples for view in rows.views):
        return None
    old, new = zip(*(_coordinates(view, fitted_names) for view in rows.views), strict=True)
    known = pd.concat(old, axis=1).fillna(0)
    points = pd.concat(new, axis=1).reindex(range(len(rows.names))).fillna(0).to_numpy()
    if len(np.unique(codes[known.index])) < 2 or not known.shape[1]:
        return None
    regression = LogisticRegression(C=_FLEXIBILITY, max_iter=2000).fit(known.to_numpy(), codes[known.index])
    chances = np.zeros((len(points), codes.max() + 1))
    chances[:, regression.classes_] = regression.predict_proba(points)
    return chances


def _coordinates(view: SeenView, fitted_names: pd.Index) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Of the examples and of the new rows, by position. Each view varies as much as it counted in the fit."""
    fitted, (examples, points) = view.fitted, view.fitted.beside_examples(view.evidence.means)
    positions = positions_of(fitted_names, fitted.fit.rows.index, "row")[present(fitted.examples).positions]
    old, new = pd.DataFrame(examples, positions), pd.DataFrame(points, view.places)
    scale = np.sqrt(fitted.fit.result.weight / (old.var(ddof=0).sum() or 1))
    return (old - old.mean()) * scale, (new - old.mean()) * scale
