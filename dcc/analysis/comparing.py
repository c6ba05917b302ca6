"""Matching the clusters of two fits."""

from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.analysis.groups import Groups
from dcc.matrix.names import listed, spelled
from dcc.results.accessors import result_of


def compare(model: Any, other: Any, *, axis: str | None = None) -> pd.DataFrame:
    """Each cluster of `model` beside the one of `other` that is most like it.

    Use it on two seeds or two halves of the data, to see which clusters recur. Items are matched by name, and only
    those that both fits have count. `axis` says whose clusters to compare, by default the rows.

    Returns
    -------
    DataFrame
        A line per cluster: its `size`, its `match` and that one's `match_size`, how many items they have in common as
        `shared`, and their `jaccard` index, from 0 to 1. The match is missing if no cluster shares an item with it.
        Where co-clusters overlap, their rows of either sign are apart, and there is a `match_sign` too.
    """
    axis, results = axis or "rows", (result_of(model), result_of(other))
    ours, theirs = (Groups.of(result, axis) for result in results)
    places = _common_places(spelled(results[0].names(axis).index), spelled(results[1].names(axis).index), axis)
    members, other_members = ours.indicators()[:, places[0]], theirs.indicators()[:, places[1]]
    # A first column stands for no match.
    shared = np.pad((members @ other_members.T).toarray(), [(0, 0), (1, 0)]).astype(int)
    sizes, other_sizes = members.sum(axis=1).astype(int), np.append(0, other_members.sum(axis=1)).astype(int)
    jaccard = shared / np.maximum(sizes[:, None] + other_sizes - shared, 1)
    groups, best = np.arange(len(sizes)), jaccard.argmax(axis=1)
    matches = theirs.keys.convert_dtypes().reindex(best - 1).reset_index(drop=True)
    table = matches.set_axis(["match", "match_sign"][: matches.shape[1]], axis=1)
    table.insert(0, "size", sizes)
    figures = {"match_size": other_sizes[best], "shared": shared[groups, best], "jaccard": jaccard[groups, best]}
    return ours.keyed(table.assign(group=groups, **figures))


def _common_places(ours: pd.Index, theirs: pd.Index, axis: str) -> tuple[np.ndarray, np.ndarray]:
    if ours.equals(theirs):
        return np.arange(len(ours)), np.arange(len(ours))
    if ours.has_duplicates or theirs.has_duplicates:
        raise InputError(f"Some of the {axis} share a name, so the fits cannot be matched. Give each its own.")
    if not (is_common := ours.isin(theirs)).any():
        raise InputError(f"The fits have no {axis} in common: {listed(ours, 3)} against {listed(theirs, 3)}.")
    return np.flatnonzero(is_common), theirs.get_indexer(ours[is_common])
