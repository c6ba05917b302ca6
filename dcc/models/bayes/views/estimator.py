"""The attributes and methods of a model that can be fitted to several views."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.engine.stages import Observer
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import listed
from dcc.models.base import Where
from dcc.models.bayes.hierarchical import Hierarchical
from dcc.models.bayes.levels.nodes import wanted_of_nodes
from dcc.models.bayes.levels.notes import level_notes
from dcc.models.bayes.posterior.joint import JointResult
from dcc.models.bayes.posterior.result import BayesResult
from dcc.models.bayes.predict.fitted import Fitted
from dcc.models.bayes.predict.new_rows import NewRows
from dcc.models.bayes.predict.newcomers import with_fitted_columns
from dcc.models.bayes.views.fitting import joint_fit
from dcc.models.bayes.views.own_rows import on_own_rows
from dcc.models.bayes.views.profiles import profiles_of, with_column_sums
from dcc.prepare.networks import unequal_node_notes, with_even_weights
from dcc.prepare.views import as_swept, inputs_by_view, naming_faults, open_views, view_inputs, views_of
from dcc.results.fit import Fit, ViewFit
from dcc.results.new_data import open_like_fit
from dcc.results.partition import Partition
from dcc.results.result import one_view_needed


class OfViews(Hierarchical):
    _TAKES_VIEWS = True

    likelihood: str | dict[str, str]

    @property
    def views_(self) -> dict[str, Self]:
        """By name, each view as a fitted model: with its own rows and column clusters, and the row clusters of all.

        It can also predict its cells for the rows that only other views have. A table with both has the views
        "numbers" and "categories".
        """
        if self._fit.view_name is not None:
            return {self._fit.view_name: copy.copy(self)._adopt(replace(self._fit, view_name=None))}
        if not self.result_.views:
            raise AttributeError("Only a fit of several views, or of a table of numbers and categories, has views_.")
        return self._models()

    @property
    def view_weights_(self) -> pd.Series:
        """How much each view counted in grouping the rows. They sum to 1."""
        weights = {name: view._fit.result.weight for name, view in self.views_.items()}
        return pd.Series(weights, name="weight").rename_axis("view") / sum(weights.values())

    @property
    def column_linkage_(self) -> np.ndarray:
        """As `row_linkage_`, for the columns. Each of several views has its own."""
        self._check_has_no_views()
        return super().column_linkage_

    def cut(self, n_row_clusters: int | None = None, n_column_clusters: int | None = None) -> Self:
        """Another level of the hierarchies, as a fitted model. It needs no data, and this model stays as it is.

        An axis that is left out keeps its number of clusters. There can be at most as many as `finest_` has.
        Changing a number that the fit was given returns both axes to the hierarchies, without the fit's refinement.
        The columns of several views are cut one view at a time, and a network's with its rows.
        """
        if n_column_clusters is not None:
            self._check_has_no_views()
        if self._is_of_network:
            given = {"rows": n_row_clusters, "columns": n_column_clusters}
            number = wanted_of_nodes({axis: own for axis, own in given.items() if own is not None}).get("rows")
            return super().cut(number, number)
        return super().cut(n_row_clusters, n_column_clusters)

    def _new_rows(self, X: Any, batches: Any) -> NewRows:
        if not self.result_.views:
            return super()._new_rows(X, batches)
        given = []
        for name, fitted, own in self._with_inputs(X):
            with naming_faults(name):
                given.append((name, fitted, with_fitted_columns(fitted, own)))
        return NewRows.of(given, batches)

    def _finest_memberships(self, X: Any, batches: Any = None) -> np.ndarray:
        return self._new_rows(X, batches).memberships if self.result_.views else super()._finest_memberships(X, batches)

    def _with_inputs(self, X: Any, name: str = "") -> Iterator[tuple[str, Fitted, Any]]:
        """Each matrix that `X` has something for."""
        if not self.result_.views:
            yield name, self._fitted, X
            return
        models = self._models()
        if not self.result_.has_one_matrix:
            for view, own in inputs_by_view(X, list(models)).items():
                yield from models[view]._with_inputs(own, view)
            return
        with naming_faults(name):
            table = open_like_fit(X, self._fit)
        for part in models.values():
            if table.columns.labels is None or table.column_names.isin(part.column_names_).any():
                yield name, part._fitted, table

    def _models(self) -> dict[str, Self]:
        return {view.name: copy.copy(self)._adopt(self._fit_of(view)) for view in self.result_.views}

    def _fit_of(self, view: ViewFit) -> Fit:
        names = (self._fit.cluster_names or {}).get("rows")
        fit = replace(view.fit, provenance=self._fit.provenance, cluster_names={"rows": names} if names else None)
        if view.rows is None:
            return fit
        return replace(
            fit, result=fit.result.with_each(partial(on_own_rows, positions=view.rows, all_rows=self._fit.rows))
        )

    def _check_has_no_views(self) -> None:
        if self.result_.views:
            raise one_view_needed(self.result_.views)

    @property
    def _fitted(self) -> Fitted:
        self._check_has_no_views()
        return super()._fitted

    @property
    def _is_of_network(self) -> bool:
        return not self.result_.views and self._fit.result.is_network

    def _open(self, X: Any, **options: Any) -> Matrix:
        if isinstance(X, Matrix) and X.views:
            return X
        inputs = None if "variable" in options else view_inputs(X, options.get("storage_options"))
        return (
            open_views(inputs, super()._open, options)
            if inputs and len(inputs.each) > 1
            else super()._open(X, **options)
        )

    def _new_fit(self, matrix: Matrix, where: Where, observe: Observer, features: dict[str, Any]) -> Fit:
        names = {matrix.view_name, *(view.name for view in views_of(matrix))}
        if isinstance(self.likelihood, dict) and (unknown := [name for name in self.likelihood if name not in names]):
            raise InputError(f"likelihood names {listed(unknown)}, which is no view of the data.")
        if not views_of(matrix):
            matrix = with_even_weights(matrix) if matrix.is_network and self.likelihood == "auto" else matrix
            fit = with_column_sums(super()._new_fit(matrix, where, observe, features), matrix, None, where.client)
            return replace(fit, notes=fit.notes + unequal_node_notes(matrix))
        for option in ("row_features", "column_features", "init"):
            if features.get(option) is not None:
                raise InputError(
                    f"{option} does not apply to several views, or to a table of numbers and categories. "
                    "A table that describes the rows can be one more view: dcc.open(table, categorical=True)."
                )
        return joint_fit(matrix, super()._new_fit(as_swept(matrix), where, observe, features), where.client)

    def _likelihood_of(self, name: str | None, matrix: Matrix) -> str:
        """In a table, a column of few values is a number all the same."""
        is_numbers = matrix.columns.categories and matrix.columns.categories.is_number.all()
        name = name or ("numbers" if is_numbers else "categories")
        given = self.likelihood.get(name, "auto") if isinstance(self.likelihood, dict) else self.likelihood
        return "gaussian" if is_numbers and given == "auto" else given

    def _partition_of(self, fit: Fit, level: float = 0.95) -> Partition:
        partition = super()._partition_of(fit, level)
        return (
            replace(partition, profiles=profiles_of(fit, partition.columns.labels[:])) if fit.column_sums else partition
        )

    def _settings(self, fit: Fit) -> dict[str, Any]:
        if not isinstance(fit.result, JointResult):
            return super()._settings(fit)
        each = ", ".join(f"{view.name}: {self._settings(view.fit)['likelihood']}" for view in fit.result.views)
        return fit.options | {
            "likelihood": each,
            "finest level": f"{fit.result.clustering.rows.n_clusters} row clusters",
        }

    def _notes(self, fit: Fit) -> list[str]:
        """What holds for all the views is said once."""
        if not isinstance(fit.result, JointResult):
            return super()._notes(fit)
        of_rows = level_notes(fit.result.clustering, ["rows"])
        each = {
            view.name: self._notes(replace(view.fit, result=view.fit.result.with_each(_without_level)))
            for view in fit.result.views
        }
        shared = [note for note in next(iter(each.values())) if all(note in notes for notes in each.values())]
        own = [f"In {name!r}: {note}" for name, notes in each.items() for note in notes if note not in shared]
        return [*shared, *own, *of_rows]


def _without_level(result: BayesResult) -> BayesResult:
    return replace(result, clustering=replace(result.clustering, level=None))
