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
from dcc.matrix.names import Names, listed
from dcc.results.partition import Partition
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
        """A co-cluster's rows of either sign are a group of their own."""
        check_choice("axis", axis, result.structure.axes)
        n_items = result.names(axis).size
        if isinstance(result.structure, Partition | Tripartition):
            labels = result.structure.along(axis).labels[:]
            found = {label: own for label, own in pd.Series(labels).groupby(labels).indices.items() if label >= 0}
            return cls(pd.DataFrame({"cluster": list(found)}, dtype=int), list(found.values()), n_items)
        if axis == "columns":
            return cls.of_coclusters(result, axis)
        signed = {
            (number, sign): one.rows[one.signs == sign]
            for number, one in enumerate(result.coclusters)
            for sign in np.unique(one.signs)[::-1]
        }
        return cls(pd.DataFrame(list(signed), columns=["cocluster", "sign"], dtype=int), list(signed.values()), n_items)

    @classmethod
    def of_coclusters(cls, result: Result, axis: str) -> "Groups":
        members = [getattr(one, axis) for one in result.coclusters]
        return cls(pd.DataFrame({"cocluster": np.arange(len(members))}), members, result.names(axis).size)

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


def spelled(names: Any) -> pd.Index:
    """As text. A gap turns whole numbers into floats, and they must still match."""
    return pd.Index(pd.Series(names.to_numpy()).convert_dtypes().astype("string").to_numpy(object, na_value=""))


def aligned_annotations(annotations: Any, names: Names, axis: str) -> pd.DataFrame:
    """A line for each of the fit's items."""
    if annotations is None:
        if (own := names.table()).empty:
            raise InputError(f"The {axis} came with no annotations. Pass a DataFrame, or choose another axis=.")
        return own
    if not isinstance(annotations, pd.DataFrame | pd.Series):
        raise InputError(f"annotations must be a DataFrame or a Series, not {type(annotations).__name__}.")
    table, known = pd.DataFrame(annotations).convert_dtypes(), spelled(names.index)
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
