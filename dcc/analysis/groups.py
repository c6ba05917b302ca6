"""The sets of one axis's items that a fit has found: its clusters, or the members of co-clusters that overlap."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy import stats

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice
from dcc.matrix.names import Names, listed, spelled
from dcc.results.partition import Partition, cluster_sizes
from dcc.results.result import Result
from dcc.results.tripartition import Tripartition

CORRECTIONS = ("bonferroni", "fdr")


@dataclass(frozen=True)
class Groups:
    """`keys` has a line per group that names it, and `members` its positions among `n_items`."""

    keys: pd.DataFrame
    members: list[np.ndarray]
    n_items: int

    @classmethod
    def of(cls, result: Result, axis: str) -> "Groups":
        """Clusters of one name are one group. A co-cluster's rows of either sign are a group of their own."""
        check_choice("axis", axis, result.structure.axes)
        n_items, titles = result.names(axis).size, result.cluster_titles(axis)
        if isinstance(result.structure, Partition | Tripartition):
            codes, titles = pd.factorize(titles)
            labels = np.append(codes, -1).astype(np.int16)[result.structure.along(axis).labels[:]]
            used = np.flatnonzero(cluster_sizes(labels))
            members = [np.flatnonzero(labels == own) for own in used]
            return cls(pd.DataFrame({"cluster": titles[used]}), members, n_items)
        if axis == "columns":
            return cls(pd.DataFrame({"cocluster": titles}), [one.columns for one in result.coclusters], n_items)
        signed = {
            (number, sign): one.rows[one.signs == sign]
            for number, one in enumerate(result.coclusters)
            for sign in np.unique(one.signs)[::-1]
        }
        numbers, signs = np.array(list(signed), int).reshape(-1, 2).T
        return cls(pd.DataFrame({"cocluster": titles[numbers], "sign": signs}), list(signed.values()), n_items)

    def titled(self, titles: np.ndarray) -> "Groups":
        """Those of the clusters with these numbers or names."""
        kept = np.flatnonzero(self.keys.iloc[:, 0].isin(titles))
        return Groups(self.keys.iloc[kept], [self.members[group] for group in kept], self.n_items)

    def indicators(self) -> scipy.sparse.csr_array:
        """(groups, items)."""
        indices, indptr = np.concatenate([np.empty(0, int), *self.members]), np.cumsum([0, *map(len, self.members)])
        return scipy.sparse.csr_array((np.ones(len(indices)), indices, indptr), (len(self.members), self.n_items))

    def keyed(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the keys of the groups that its column "group" numbers, in place of that."""
        keys = self.keys.iloc[table["group"].to_numpy(int)].reset_index(drop=True)
        return pd.concat([keys, table.drop(columns="group").reset_index(drop=True)], axis=1)


def adjusted(p_values: np.ndarray, correction: str) -> np.ndarray:
    if correction == "bonferroni" or not len(p_values):
        return np.minimum(p_values * len(p_values), 1)
    return stats.false_discovery_control(p_values)


def own_annotations(names: Names, headings: list[Any], axis: str) -> pd.DataFrame:
    table = names.table()
    if unknown := [heading for heading in headings if heading not in table]:
        raise InputError(
            f"The {axis} have no annotation {listed(unknown)}. They have {listed(table.columns) or 'none'}."
        )
    return table[headings]


def names_by(names: Names, heading: Any, axis: str) -> pd.Index:
    """The items' own names, or those in an annotation. An item whose annotation is empty keeps its own."""
    if heading is None:
        return names.index
    described = spelled(own_annotations(names, [heading], axis)[heading])
    return described.where(described != "", names.index.astype(str))


def annotated_axis(result: Result, annotations: Any) -> str:
    """The axis whose names index the table. Without one, the first axis that has annotations of its own."""
    axes = result.structure.axes
    if annotations is None:
        return next((axis for axis in axes if result.names(axis).annotations), "rows")
    given = spelled(_as_table(annotations).index)
    matches = {axis: given.isin(spelled(result.names(axis).index)) for axis in axes}
    # Positions are names too, and those of the shorter axis are among the longer one's.
    ranks = {axis: (own.any(), own.all(), own.sum() == result.names(axis).size) for axis, own in matches.items()}
    best = [axis for axis in axes if ranks[axis] == max(ranks.values())]
    if not matches[best[0]].any():
        raise InputError(
            f"The annotations' names ({listed(given, 3)}) are those of no row or column. Index them by name."
        )
    if len(best) > 1:
        raise InputError(
            f"The annotations' names match both {' and '.join(best)}. Say which with axis=, or in a report "
            "as in annotations={'rows': table} (--annotated rows)."
        )
    return best[0]


def _as_table(annotations: Any) -> pd.DataFrame:
    if not isinstance(annotations, pd.DataFrame | pd.Series):
        raise InputError(f"annotations must be a DataFrame or a Series, not {type(annotations).__name__}.")
    return pd.DataFrame(annotations)


def aligned_annotations(annotations: Any, names: Names, axis: str) -> pd.DataFrame:
    """A line for each of the fit's items."""
    if annotations is None:
        if (own := names.table()).empty:
            raise InputError(f"The {axis} came with no annotations. Pass a DataFrame, or choose another axis=.")
        return own
    table, known = _as_table(annotations).convert_dtypes(), spelled(names.index)
    if (given := spelled(table.index)).equals(known):
        return table
    if given.has_duplicates:
        raise InputError(f"The annotations have more than one line for {listed(given[given.duplicated()].unique())}.")
    if (is_absent := ~known.isin(given)).all():
        raise InputError(
            f"None of the fit's {axis} ({listed(known, 3)}) is in the annotations' index ({listed(given, 3)}). "
            "Index them by name, with set_index, or choose another axis=."
        )
    if is_absent.any():
        message = f"{is_absent.sum():,} of {len(known):,} {axis} have no annotations: {listed(known[is_absent])}."
        warnings.warn(message, stacklevel=3)
    return table.set_axis(given).reindex(known)
