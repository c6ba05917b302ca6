"""The sets of items that the page lets one choose: each axis's clusters, and any subclusters."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dcc.analysis.groups import Groups
from dcc.analysis.plots.style import sign_titles
from dcc.results.accessors import result_of
from dcc.results.cocluster import Cocluster
from dcc.results.naming import numbers_of
from dcc.results.result import Result


@dataclass(frozen=True, eq=False)
class Grouping:
    """`groups` of the `result`'s `axis`. Subclusters have `parents`: a line for each cluster that one is part of."""

    result: Result
    axis: str
    groups: Groups
    parents: pd.DataFrame | None = None

    @property
    def key(self) -> tuple[str, bool]:
        return self.axis, self.parents is not None

    @property
    def noun(self) -> str:
        if "cocluster" in self.groups.keys:
            return "Co-cluster"
        return f"{self.axis[:-1].capitalize()} {'cluster' if self.parents is None else 'subcluster'}"

    def entry_title(self, cluster: Any) -> str:
        return f"{self.noun} {cluster}" if str(cluster).isdecimal() else f"{self.noun}: {cluster}"

    @property
    def entry_titles(self) -> list[str]:
        """For each group. A co-cluster is one entry, with groups on both axes."""
        return list(map(self.entry_title, self.groups.keys.iloc[:, 0]))

    def within(self, positions: np.ndarray | None) -> "Grouping":
        """For a view that has only the items at these positions. None stands for all."""
        if positions is None:
            return self
        members = [np.flatnonzero(np.isin(positions, own)) for own in self.groups.members]
        return replace(self, groups=Groups(self.groups.keys, members, len(positions)))

    def cocluster(self, group: int) -> Cocluster | None:
        if "cocluster" not in self.groups.keys:
            return None
        return self.result.coclusters[numbers_of(self.result, self.axis, self.groups.keys.iloc[group, 0])[0]]

    def members_title(self, group: int) -> str:
        if "sign" not in self.groups.keys:
            return self.axis
        word = sign_titles(self.cocluster(group))[self.groups.keys["sign"].iloc[group]]
        return self.axis if word == self.axis else f"{word} {self.axis}"


def groupings_of(model: Any) -> list[Grouping]:
    result, finest = result_of(model), result_of(getattr(model, "finest_", model))
    found = [Grouping(result, axis, Groups.of(result, axis)) for axis in result.structure.axes]
    axes = () if finest is result else result.structure.axes if result.has_one_matrix else ["rows"]
    for axis in axes:
        coarse, fine = result.labels(axis), finest.labels(axis)
        codes, titles = pd.factorize(result.cluster_titles(axis))
        pairs = pd.DataFrame({"cluster": codes[coarse], "subcluster": fine})[(coarse >= 0) & (fine >= 0)]
        parents = pairs.value_counts().reset_index(name="members")
        parents = parents[parents.duplicated("cluster", keep=False)].assign(
            cluster=lambda own, titles=titles: titles[own["cluster"]]
        )
        if len(parents) and pairs["subcluster"].nunique() > len(titles):
            numbered = Groups.of(replace(finest, fit=replace(finest.fit, cluster_names=None)), axis)
            found.append(Grouping(finest, axis, numbered.titled(np.unique(parents["subcluster"])), parents))
    return found
