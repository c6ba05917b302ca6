"""The attributes and methods of a fitted Bayesian model. scikit-learn sees a clusterer of rows, its samples."""

import copy
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags

from dcc._utils.errors import InputError
from dcc._utils.validation import check_integer, check_number, present
from dcc.io.table_output import claim_table, write_parts
from dcc.matrix.blocks import observed_entries
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import DenseSource
from dcc.models.base import Model
from dcc.models.bayes.levels.notes import level_notes
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.likelihoods.sparse_binary import SparseBinary
from dcc.models.bayes.predict import newcomers
from dcc.models.bayes.predict.filling import Filled, pair_means
from dcc.models.bayes.predict.fitted import Fitted, as_index
from dcc.models.bayes.predict.new_rows import NewRows
from dcc.models.bayes.predict.ranking import Request
from dcc.models.bayes.predict.recommending import recommendations, with_reasons_as_text
from dcc.models.labels import sum_by_groups
from dcc.prepare import opening
from dcc.results.fit import Fit
from dcc.results.history import History
from dcc.results.naming import named_summary
from dcc.results.new_data import open_like_fit, open_new, warn_of_row_totals
from dcc.results.partition import Partition
from dcc.storage.changes import watching
from dcc.storage.location import PathLike


class Bayesian(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Model):
    @property
    def row_labels_(self) -> np.ndarray:
        """Each row's cluster, numbered from the largest down. -1 if nothing is known of the row."""
        return self._partition.rows.labels[:].copy()

    @property
    def column_labels_(self) -> np.ndarray:
        """As `row_labels_`, for the columns. In a fit of counts, each has the number of its partner row cluster."""
        return self._partition.columns.labels[:].copy()

    @property
    def row_probabilities_(self) -> np.ndarray:
        """(rows, row clusters): each row's membership of each cluster."""
        return present(self._partition.rows.probabilities)[:]

    @property
    def column_probabilities_(self) -> np.ndarray:
        """(columns, column clusters): each column's membership of each cluster."""
        return present(self._partition.columns.probabilities)[:]

    @property
    def likelihood_(self) -> str | None:
        """The likelihood that was used, which "auto" chose."""
        return cast(str | None, self.result_.settings["likelihood"])

    @property
    def classes_(self) -> np.ndarray:
        """The values of a categorical or Bernoulli fit, in the order of `predict_proba`."""
        if not isinstance(getattr(self._fit.result, "family", None), Categorical | SparseBinary):
            raise AttributeError("Only categorical and bernoulli fits have classes_.")
        return self._fit.result.family.classes

    @property
    def rhat_(self) -> float:
        """Split R-hat of the objective after burn-in: near 1 if the chains agree. NaN if nothing was sampled."""
        return self._fit.result.rhat

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """One line per co-cluster: its size, its mean with a credible interval, and its other parameters.

        For a table with categories, a co-cluster has a line for each of its columns: a number's `mean` in its own unit
        or a category's `share`, the same `overall`, and the `lift`, which is the share over the overall one.
        """
        check_number("level", level, "(0, 1)", required=True)
        return named_summary(self.result_, self._partition_of(self._fit, level).summary())

    def _structure(self, fit: Fit) -> Partition:
        return self._partition_of(fit)

    def _partition_of(self, fit: Fit, level: float = 0.95) -> Partition:
        return fit.result.partition(level)

    def _history(self, fit: Fit) -> History:
        is_burn_in = (fit.history["stage"] == "burn-in") & (fit.history["chain"] == 0)
        return History(fit.history, burn_in=int(is_burn_in.sum()))

    def _settings(self, fit: Fit) -> dict[str, Any]:
        settings, finest = {"likelihood": fit.result.family and fit.result.family.name}, fit.result.clustering
        if finest.level:
            settings["finest level"] = f"{finest.rows.n_clusters} x {finest.columns.n_clusters} clusters"
        return fit.options | settings

    def _notes(self, fit: Fit) -> list[str]:
        on_features = (*fit.result.rows.features.notes, *fit.result.columns.features.notes)
        return [*on_features, *fit.result.notes, *level_notes(fit.result.clustering)]

    @property
    def labels_(self) -> np.ndarray:
        """`row_labels_`, under the name that scikit-learn's clusterers use."""
        return self._partition.rows.labels[:].copy()

    def predict(
        self,
        X: Any = None,
        columns: Any = None,
        *,
        rows: Any = None,
        by: str = "name",
        allow_unseen: bool = False,
        client: Any = None,
        output: PathLike | None = None,
        overwrite: bool = False,
    ) -> Any:
        """With a matrix `X` alone, each row's likeliest cluster. With `rows` and `columns`, the mean of those cells.

        Cells are the pairs `rows[i]`, `columns[i]`, and a single name is repeated. `by` is "name" or "position".
        Unknown names are predicted as unseen, with a warning, but it is an error if no name is known.
        `allow_unseen=True` accepts both quietly. With a `client`, the workers predict the pairs. With `output`, a
        .parquet file or .zarr store gets their `row`, `column` and `prediction`, and nothing is returned.
        """
        rows = _either(X, rows)
        if columns is None:
            if client is not None or output is not None:
                raise InputError("client and output apply to pairs. Give both rows and columns.")
            return self._row_groups[self._finest_memberships(rows).argmax(axis=1)].astype(np.int32)
        claimed = output and claim_table(output, self._fit.provenance.locations, overwrite)
        predictor, pairs = self._fitted.predictor(), self._fitted.pairs(rows, columns, by, allow_unseen)
        means = np.concatenate([np.empty(0), *pair_means(predictor, pairs[0], pairs[1], client)])
        if not claimed:
            return means
        asked = np.broadcast_arrays(as_index(rows), as_index(columns))
        return write_parts([pd.DataFrame({"row": asked[0], "column": asked[1], "prediction": means})], claimed)

    def predict_proba(
        self, X: Any = None, columns: Any = None, *, rows: Any = None, by: str = "name", allow_unseen: bool = False
    ) -> np.ndarray:
        """With a matrix alone, as `transform`. For pairs as in `predict`, the probability of each of `classes_`."""
        rows = _either(X, rows)
        if columns is None:
            return self._row_memberships(rows)
        predictor = self._fitted.predictor()
        if not isinstance(predictor.family, Categorical | SparseBinary):
            raise InputError(f"A {predictor.family.name} fit has no classes. Use predict, or perplexity.")
        return predictor.probabilities(*self._fitted.pairs(rows, columns, by, allow_unseen))

    def transform(self, X: Any) -> np.ndarray:
        """(rows, row clusters): each row's membership of each cluster, from its entries in `X`.

        Columns are matched by name if both `X` and the fit have names, and else by position.
        """
        return self._row_memberships(X)

    def fit_transform(self, X: Any, y: Any = None, **inputs: Any) -> np.ndarray:
        """`fit`, and then `transform` with any `row_batches` that it was given."""
        batches = inputs.get("row_batches")
        return self.fit(X, y, **inputs)._row_memberships(X, batches)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of the observed cells of new rows. Higher is better.

        Each row is placed by every other one of its cells and scored on the rest, and then the other way round.
        """
        return newcomers.mean_log_probability(self._fitted, X)

    def perplexity(self, held_out: Any, *, allow_unseen: bool = False) -> float:
        """exp(-mean log probability) of the observed cells of `held_out`, matched by name. Lower is better."""
        fitted, held_out = self._fitted, open_like_fit(held_out, self._fit)
        warn_of_row_totals(self._fit, held_out)
        aligned = fitted.aligned(held_out, allow_unseen)
        total, count = 0.0, 0
        for entries in map(observed_entries, aligned.matrix.with_zeros_bounded().blocks()):
            pairs = aligned.rows[entries.start + entries.entry_rows()], aligned.columns[entries.indices]
            total += aligned.predictor.log_likelihoods(*pairs, entries.values).sum()
            count += len(entries.values)
        if not count:
            raise InputError("The held-out data has no observed cell.")
        return float(np.exp(-total / count))

    def impute(
        self, X: Any, output: PathLike, *, overwrite: bool = False, client: Any = None, **options: Any
    ) -> Matrix:
        """Stream `X` to a Zarr store with each missing cell replaced by its prediction, and return the store.

        With a `client`, the workers predict. `options` are those of `dcc.convert`, for the output.
        """
        aligned = self._fitted.aligned(X, allow_unseen=False)
        matrix = aligned.matrix
        inputs = (*matrix.inputs, *self._fit.provenance.locations)
        filled = Matrix(DenseSource(Filled(aligned, client)), matrix.rows, matrix.columns, inputs=inputs)
        filled = replace(filled, opened=matrix.opened, preparation=matrix.preparation)
        return opening.convert(filled, output, overwrite=overwrite, **options)

    def recommend(
        self,
        X: Any,
        n: int = 10,
        *,
        rows: Any = None,
        columns: Any = None,
        include_seen: bool = False,
        explain: bool = False,
        client: Any = None,
        output: PathLike | None = None,
        overwrite: bool = False,
    ) -> Any:
        """For each row of `X`, the `n` unseen columns with the highest prediction.

        Parameters
        ----------
        X : anything that `dcc.open` takes
            What the rows have seen: usually the fitted matrix. A `Recommender` adds what it has kept of them, so their
            latest entries are enough, and it places any row by its new entries. To other models, a row that `X` lacks
            has seen nothing.
        rows, columns : names, optional
            Only for these rows, and only among these columns.
        include_seen : bool, default False
            Also list what a row has seen. A `Recommender` then weighs the row's own repeats, and bars only dislikes.
        explain : bool, default False
            For a `Recommender`: add `because`, a list of the row's three columns that add most to the pick.
        client : distributed.Client, optional
            The cluster to score on. By default, threads.
        output : path or URL, optional
            Stream the table to this .parquet file or .zarr store, and return nothing.

        Returns
        -------
        DataFrame
            With `row`, `rank`, `column` and `prediction`. A `Recommender` adds `cocluster`: the line of `summary()`
            that holds the pair.
        """
        check_integer("n", n, 1, required=True)
        matrix = open_new(self._fitted.fit, X, needs_fitted_scale=False)
        claimed = output and claim_table(output, (*matrix.inputs, *self._fit.provenance.locations), overwrite)
        if explain and not self._fitted.ranks_choices:
            raise InputError(f"{type(self).__name__} cannot explain its picks. A Recommender can.")
        trend = self._fit.result.counts and self._fit.result.counts.trend
        request = Request(n, bool(include_seen), bool(explain), trend=trend and trend.factors)
        tables = recommendations(self._fitted, matrix, request, rows, columns, client)
        tables = map(with_reasons_as_text, tables) if claimed else tables
        with watching(matrix.opened):
            return write_parts(tables, claimed) if claimed else pd.concat(tables, ignore_index=True)

    def place_rows(self, X: Any = None, *, features: pd.DataFrame | None = None, batches: Any = None) -> pd.DataFrame:
        """New rows' probabilities of each row cluster, from their entries in `X`, their features, or both.

        After a fit with `row_batches`, `batches` gives theirs in the same way; by default the same annotation does.
        The effects of a batch that the fit did not have are estimated from its rows. After a fit of several views,
        `X` has any of them, by name. If its entries fit no cluster, a row gets equal probabilities, with a warning.
        """
        if X is not None and features is None and self._has_one_cluster_a_row:
            return self._new_rows(X, batches).placed_table()
        if self.result_.views:
            raise InputError("Give the new rows' entries as X. This model has no features.")
        return newcomers.placed_table(self._fitted, "rows", X, features, batches)

    def place_columns(
        self, X: Any = None, *, features: pd.DataFrame | None = None, batches: Any = None
    ) -> pd.DataFrame:
        """As `place_rows`. `X` has known rows and the new columns."""
        return newcomers.placed_table(self._fitted, "columns", X, features, batches)

    def with_rows(self, X: Any = None, *, features: pd.DataFrame | None = None) -> Self:
        """A copy of the model that can also predict for these rows. Nothing is refitted.

        A row that the model knows is placed again, so give all of its entries, old and new.
        """
        return self._extended("rows", X, features)

    def with_columns(self, X: Any = None, *, features: pd.DataFrame | None = None) -> Self:
        """As `with_rows`. `X` has known rows and the new columns."""
        return self._extended("columns", X, features)

    @property
    def _fitted(self) -> Fitted:
        return Fitted(self.result_)

    @property
    def _partition(self) -> Partition:
        return cast(Partition, self.result_.structure)

    @property
    def _row_groups(self) -> np.ndarray:
        return Fitted(self.result_).groups("rows")

    @property
    def _has_one_cluster_a_row(self) -> bool:
        point = self._fit.result.clustering.point
        return point is not None and not point.rows.is_soft

    def _new_rows(self, X: Any, batches: Any) -> NewRows:
        return NewRows.of([("", self._fitted, self.result_.open_new(X, "rows"))], batches)

    def _finest_memberships(self, X: Any, batches: Any = None) -> np.ndarray:
        return newcomers.finest_memberships(self._fitted, X, batches)

    def _row_memberships(self, X: Any, batches: Any = None) -> np.ndarray:
        return sum_by_groups(self._finest_memberships(X, batches), self._row_groups, axis=1)

    def _extended(self, axis: str, X: Any, features: Any) -> Self:
        extended = copy.copy(self)
        extended._result = newcomers.extended(self._fitted, axis, X, features).result
        return extended

    @property
    def _n_features_out(self) -> int:
        return self._partition.rows.n_clusters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _either(X: Any, rows: Any) -> Any:
    """scikit-learn's name for the first argument, and that which suits pairs."""
    if (X is None) == (rows is None):
        raise InputError("Give a matrix as X, or the rows and columns of some cells.")
    return rows if X is None else X
