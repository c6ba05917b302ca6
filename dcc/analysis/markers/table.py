"""`dcc.markers`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer
from dcc.analysis.groups import Groups, names_by
from dcc.analysis.markers.comparison import Comparison, Search
from dcc.analysis.passes import Reader, with_reader
from dcc.matrix.names import OTHER
from dcc.prepare.views import inputs_by_view
from dcc.results.accessors import result_of
from dcc.results.naming import numbers_of
from dcc.results.result import Result


def markers(
    model: Any,
    X: Any,
    n: int = 20,
    *,
    cluster: Any = None,
    against: Any = None,
    axis: str | None = None,
    direction: str = "up",
    names: str | None = None,
    client: Any = None,
) -> pd.DataFrame:
    """For each cluster of `axis`, the `n` items of the other axis that most set it apart from the rest.

    Parameters
    ----------
    model : a fitted model
        Where co-clusters overlap, each one's members are compared, and its rows of either sign apart.
    X : the matrix that was fitted
        It is read block by block. For a Poisson fit, counts are scaled to equal totals, and logged.
        A `Recommender` is such a fit, whose counts are its choices, with 0 for what was not chosen.
        After a fit with batches, items are compared only with others of their batch.
        After one of several views, it has any of them by name, and each gives its `n` best.
        Given from before `most_variable`, it is searched in what that left out too.
    cluster : number or name, optional
        Describe only this one.
    against : number, name or a list of them, optional
        Compare `cluster` with these, and not with all the rest.
    axis : "rows" or "columns", optional
        Whose clusters to describe; by default the rows.
    direction : "up" or "down"
        Whether to list the items that are higher in the cluster, or lower.
    names : str, optional
        An annotation by which to name the markers, such as "gene_name".
    client : distributed.Client, optional

    Returns
    -------
    DataFrame
        Best first within each cluster: `name`, `position` in the fitted matrix if it is there, `effect_size` (Cohen's
        d), `mean` and `mean_elsewhere`, the `share` and `share_elsewhere` of values that were not zero before any
        `standardize`, and `n_observed` in the cluster. Several views add the `view`. A table's categories add their
        `lift`: the share in the cluster over that in all rows.
    """
    check_choice("direction", direction, ("up", "down"))
    check_integer("n", n, 1, required=True)
    if against is not None and cluster is None:
        raise InputError("Say which cluster to compare, as in cluster=2, against=5.")
    if not (result := result_of(model)).has_one_matrix and axis in (None, "rows"):
        options = {"n": n, "cluster": cluster, "against": against, "direction": direction, "client": client}
        return _of_each_view(model, X, partial(markers, **options), names)
    groups, others = _compared(result, own_axis := axis or "rows", cluster, against)

    def read(reader: Reader) -> pd.DataFrame:
        search = Search.of(result, reader, own_axis)
        labels = names_by(search.items, names, OTHER[own_axis])
        best = search.answer(
            Comparison.of(result, search, own_axis, groups, others).best(n, 1 if direction == "up" else -1)
        )
        return groups.keyed(marker_table(best, search, labels[best["position"]]))

    return with_reader(result, X, client, read)


def _compared(result: Result, axis: str, cluster: Any, against: Any) -> tuple[Groups, Groups | None]:
    groups, titles = Groups.of(result, axis), result.cluster_titles(axis)
    if cluster is None:
        return groups, None
    own = titles[numbers_of(result, axis, cluster)]
    if against is None:
        return groups.titled(own), None
    others = [titles[numbers_of(result, axis, one)[0]] for one in (against if np.ndim(against) else [against])]
    if own[0] in others or not others:
        raise InputError(f"against= must have clusters other than {cluster!r}.")
    return groups.titled(own), groups.titled(np.array(others))


def marker_table(best: pd.DataFrame, search: Search, names: Any) -> pd.DataFrame:
    """As users see the answer to `Comparison.best`."""
    table = best.assign(position=search.in_fit(best["position"]))
    table.insert(1, "name", names)
    if columns := search.items.categories:
        table = _with_lifts(table, columns.is_number[best["position"]])
    return table.drop(columns=["score", "share_overall"])


def _of_each_view(model: Any, X: Any, markers_of: Callable[..., pd.DataFrame], heading: str | None) -> pd.DataFrame:
    views = model.views_
    names_by(result_of(model).fit.columns, heading, "columns")
    tables = {}
    for name, own in inputs_by_view(X, list(views)).items():
        has_heading = heading in result_of(views[name]).fit.columns.table()
        tables[name] = markers_of(views[name], own, names=heading if has_heading else None)
    return of_all_views(tables)


def of_all_views(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    """Within a cluster, the views take turns, and in each turn the larger effect comes first."""
    table = pd.concat(tables, names=["view", None]).reset_index("view").reset_index(drop=True)
    turns = table.groupby(["cluster", "view"]).cumcount()
    order = np.lexsort((-table["effect_size"].abs(), turns, pd.factorize(table["cluster"], sort=True)[0]))
    return table[["cluster", *table.columns.drop("cluster")]].iloc[order].reset_index(drop=True)


def _with_lifts(table: pd.DataFrame, is_number: np.ndarray) -> pd.DataFrame:
    """A number has means, and a category shares."""
    table = table.assign(lift=table["share"] / table["share_overall"])
    table.loc[is_number, ["share", "share_elsewhere", "lift"]] = np.nan
    table.loc[~is_number, ["mean", "mean_elsewhere"]] = np.nan
    return table
