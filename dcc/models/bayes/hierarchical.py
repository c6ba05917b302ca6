"""The attributes and methods of a fitted model that has levels of detail."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.validation import check_integer, present
from dcc.matrix.names import AXES
from dcc.models.bayes.estimator import Bayesian
from dcc.models.bayes.posterior.clustering import Clustering, Level
from dcc.models.bayes.posterior.hierarchy import at_finest_level, at_level, hierarchy_of_blocks
from dcc.models.hierarchy.linkage import cut_linkage


class Hierarchical(Bayesian):
    @property
    def finest_(self) -> Self:
        """The sampler's own partition, as a fitted model. Predictions of cells use it at every level."""
        finest = self._fit.result.clustering
        return self._reporting(at_finest_level(finest) if finest.level else finest)

    @property
    def row_linkage_(self) -> np.ndarray:
        """The hierarchy of the rows, as a SciPy linkage matrix. Its leaves are the row clusters of `finest_`."""
        return present(self._with_hierarchy().hierarchy).linkages["rows"].copy()

    @property
    def column_linkage_(self) -> np.ndarray:
        """As `row_linkage_`, for the columns."""
        return present(self._with_hierarchy().hierarchy).linkages["columns"].copy()

    def cut(self, n_row_clusters: int | None = None, n_column_clusters: int | None = None) -> Self:
        """Another level of the hierarchies, as a fitted model. It needs no data, and this model stays as it is.

        An axis that is left out keeps its number of clusters. There can be at most as many as `finest_` has.
        Changing a number that the fit was given returns both axes to the hierarchies, without the fit's refinement.
        """
        finest, asked = self._with_hierarchy(), dict(zip(AXES, (n_row_clusters, n_column_clusters), strict=True))
        if n_row_clusters is None and n_column_clusters is None:
            raise InputError("Give n_row_clusters, n_column_clusters, or both.")
        numbers = {}
        for axis, number in asked.items():
            check_integer(f"n_{axis[:-1]}_clusters", number, 1)
            numbers[axis] = number or self._partition.along(axis).n_clusters
        before = finest.level
        refined_axes = before.refined_axes if before else ()
        keeps_refined = all(numbers[axis] == self._partition.along(axis).n_clusters for axis in refined_axes)
        groups = {}
        for axis, number in numbers.items():
            name, most = f"n_{axis[:-1]}_clusters", finest.along(axis).n_clusters
            if number > most and not (keeps_refined and axis in refined_axes):
                raise InputError(
                    f"{name}={number} is too many: the finest level has {most}. Ask for at most {most}, "
                    f"or fit NBCC({name}={number})."
                )
            groups[axis] = cut_linkage(present(finest.hierarchy).linkages[axis], min(number, most))
        coarse = at_level(finest, self._fit.result.family, groups)
        if refined_axes and keeps_refined:
            coarse = replace(coarse, level=_keeping_refined(present(coarse.level), present(before)))
        return self._reporting(coarse)

    @property
    def _layout(self) -> Any:
        """The tree at this level, if the blocks are nested."""
        clustering = self._fit.result.clustering
        return (clustering.level or clustering).layout

    @property
    def _are_rows_blurred(self) -> bool:
        level = self._fit.result.clustering.level
        return bool(level and "rows" in level.blurred_axes)

    def _with_hierarchy(self) -> Clustering:
        clustering, family = self._fit.result.clustering, self._fit.result.family
        if clustering.hierarchy is not None:
            return clustering
        if clustering.point is None:
            raise InputError("This consensus was saved without a hierarchy. Run Ensemble.from_results again.")
        return replace(clustering, hierarchy=hierarchy_of_blocks(clustering, family))

    def _reporting(self, clustering: Clustering) -> Self:
        return copy.copy(self)._adopt(replace(self._fit, result=replace(self._fit.result, clustering=clustering)))


def _keeping_refined(level: Level, before: Level) -> Level:
    groups = level.groups | {axis: before.groups[axis] for axis in before.refined_axes}
    ranks = level.ranks | {axis: before.ranks[axis] for axis in before.refined_axes}
    return Level.of_grid(groups, ranks, present(before.refined), before.refined_axes)
