"""Names that the user gives to clusters, and tables with them in place of the numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice
from dcc.matrix.names import AXES, listed
from dcc.results.overlapping import Overlapping
from dcc.results.result import Result


def with_more_names(result: Result, given: dict[str, Any]) -> dict[str, tuple[str, ...]]:
    """The fit's `cluster_names`, after those that are `given` for some axes."""
    found, is_overlapping = dict(result.fit.cluster_names or {}), isinstance(result.structure, Overlapping)
    for axis, names in given.items():
        check_choice("The axis to name", axis, result.structure.axes)
        if not isinstance(names, Mapping | pd.Series):
            raise InputError(f"Give the names by cluster, as in {axis}={{0: 'T cells'}}.")
        titles = np.array(found.get(axis, list(map(str, result.cluster_titles(axis)))), object)
        for cluster, name in names.items():
            if not isinstance(name, str) or not name.strip() or name.strip().isdecimal():
                raise InputError(f"A cluster's name must be text, and not a number. It cannot be {name!r}.")
            titles[numbers_of(result, axis, cluster)] = " ".join(name.split())
        if is_overlapping and len(set(titles)) < len(titles):
            raise InputError("Co-clusters that may overlap need different names.")
        found |= dict.fromkeys(AXES if is_overlapping else [axis], tuple(titles))
    return found


def numbers_of(result: Result, axis: str, cluster: Any) -> np.ndarray:
    """Of a cluster that is given by its number, or of all that have a name."""
    titles = result.cluster_titles(axis)
    found = np.flatnonzero((titles.astype(str) == str(cluster)) | (np.arange(len(titles)).astype(str) == str(cluster)))
    if not len(found):
        raise InputError(
            f"The {axis} have no cluster {cluster!r}. They have {listed(pd.unique(titles), 10) or 'none'}."
        )
    return found


def named_labels(result: Result, axis: str, labels: np.ndarray) -> Any:
    """Once clusters have names, an item that is in none has a missing one."""
    if (titles := result.cluster_titles(axis)).dtype != object:
        return labels
    codes, names = pd.factorize(titles)
    return pd.Categorical.from_codes(np.append(codes, -1)[labels], names)


def named_summary(result: Result, table: pd.DataFrame) -> pd.DataFrame:
    names = result.fit.cluster_names or {}
    if names and isinstance(result.structure, Overlapping):
        return table.assign(name=names["rows"])[["name", *table.columns]]

    def named(clusters: Any, titles: tuple[str, ...]) -> Any:
        return tuple(titles[own] for own in clusters) if isinstance(clusters, tuple) else titles[clusters]

    columns = {f"{axis[:-1]}_cluster": titles for axis, titles in names.items()}
    return table.assign(**{name: [named(own, titles) for own in table[name]] for name, titles in columns.items()})
