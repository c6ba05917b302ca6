"""The attributes and methods of a fitted model that has levels of detail."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.validation import check_integer, present
from dcc.matrix.names import AXES
from dcc.models.bayes.estimator import Bayesian
from dcc.models.bayes.posterior.clustering import Clustering, Level
from dcc.models.bayes.posterior.hierarchy import at_finest_level, at_level, hierarchy_of_blocks, reported
from dcc.models.bayes.posterior.result import BayesResult
from dcc.models.hierarchy.linkage import cut_linkage


class Hierarchical(Bayesian):
    @property
    def finest_(self) -> Self:
        """The sampler's own partition, as a fitted model. Predictions of cells use it at every level."""
        return self._reporting(lambda own: at_finest_level(own.clustering) if own.clustering.level else own.clustering)

    @property
    def row_linkage_(self) -> np.ndarray:
        """The hierarchy of the rows, as a SciPy linkage matrix. Its leaves are the row clusters of `finest_`."""
        return present(_with_hierarchy(self._fit.result).hierarchy).linkages["rows"].copy()

    @property
    def column_linkage_(self) -> np.ndarray:
        """As `row_linkage_`, for the columns."""
        return present(_with_hierarchy(self._fit.result).hierarchy).linkages["columns"].copy()

    def cut(self, n_row_clusters: int | None = None, n_column_clusters: int | None = None) -> Self:
        """Another level of the hierarchies, as a fitted model. It needs no data, and this model stays as it is.

        An axis that is left out keeps its number of clusters. There can be at most as many as `finest_` has.
        Changing a number that the fit was given returns both axes to the hierarchies, without the fit's refinement.
        """
        if n_row_clusters is None and n_column_clusters is None:
            raise InputError("Give n_row_clusters, n_column_clusters, or both.")
        asked = dict(zip(AXES, (n_row_clusters, n_column_clusters), strict=True))
        for axis, number in asked.items():
            check_integer(f"n_{axis[:-1]}_clusters", number, 1)
        return self._reporting(partial(_cut, asked))

    @property
    def _layout(self) -> Any:
        """The tree at this level, if the blocks are nested."""
        clustering = self._fit.result.clustering
        return (clustering.level or clustering).layout

    @property
    def _are_rows_blurred(self) -> bool:
        level = self._fit.result.clustering.level
        return bool(level and "rows" in level.blurred_axes)

    def _reporting(self, clustering_of: Callable[[BayesResult], Clustering]) -> Self:
        result = self._fit.result.with_each(lambda own: replace(own, clustering=clustering_of(own)))
        model = copy.copy(self)._adopt(replace(self._fit, result=result))
        # At another level, the numbers stand for other clusters.
        names = {
            axis: own
            for axis, own in (self._fit.cluster_names or {}).items()
            if np.array_equal(model.result_.labels(axis), self.result_.labels(axis))
        }
        return model._adopt(replace(model._fit, cluster_names=names or None)) if self._fit.cluster_names else model


def _with_hierarchy(result: BayesResult) -> Clustering:
    clustering = result.clustering
    if clustering.hierarchy is not None:
        return clustering
    if clustering.point is None:
        raise InputError("This consensus was saved without a hierarchy. Run Ensemble.from_results again.")
    return replace(clustering, hierarchy=hierarchy_of_blocks(clustering, present(result.family)))


def _cut(asked: dict[str, int | None], result: BayesResult) -> Clustering:
    finest, now = _with_hierarchy(result), reported(result.clustering)[0]
    numbers, before = {axis: number or now.along(axis).n_clusters for axis, number in asked.items()}, finest.level
    refined_axes = before.refined_axes if before else ()
    keeps_refined = all(numbers[axis] == now.along(axis).n_clusters for axis in refined_axes)
    groups = {}
    for axis, number in numbers.items():
        name, most = f"n_{axis[:-1]}_clusters", finest.along(axis).n_clusters
        if number > most and not (keeps_refined and axis in refined_axes):
            raise InputError(
                f"{name}={number} is too many: the finest level has {most}. Ask for at most {most}, "
                f"or fit NBCC({name}={number})."
            )
        groups[axis] = cut_linkage(present(finest.hierarchy).linkages[axis], min(number, most))
    coarse = at_level(finest, result.family, groups)
    if refined_axes and keeps_refined:
        return replace(coarse, level=_keeping_refined(present(coarse.level), present(before)))
    return coarse


def _keeping_refined(level: Level, before: Level) -> Level:
    groups = level.groups | {axis: before.groups[axis] for axis in before.refined_axes}
    ranks = level.ranks | {axis: before.ranks[axis] for axis in before.refined_axes}
    return Level.of_grid(groups, ranks, present(before.refined), before.refined_axes)
