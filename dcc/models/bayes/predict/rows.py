"""A Bayesian estimator as scikit-learn sees it: a clusterer of rows, which are its samples."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags

from dcc._utils.errors import InputError
from dcc.io.table_output import claim_table, write_parts
from dcc.matrix.blocks import observed_entries
from dcc.matrix.matrix import Matrix
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.predict import placing
from dcc.models.bayes.predict.base import as_index
from dcc.models.bayes.predict.filling import pair_means
from dcc.models.bayes.predict.methods import Predicting
from dcc.models.labels import sum_by_groups
from dcc.storage.location import PathLike


class RowClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Predicting):
    @property
    def labels_(self) -> np.ndarray:
        """`row_labels_`, under the name that scikit-learn's clusterers use."""
        return self._partition.rows.labels[:].copy()

    def predict(
        self,
        rows: Any,
        columns: Any = None,
        *,
        by: str = "name",
        allow_unseen: bool = False,
        client: Any = None,
        output: PathLike | None = None,
        overwrite: bool = False,
    ) -> Any:
        """With a matrix alone, each row's likeliest cluster. With `rows` and `columns`, the mean of those cells.

        Cells are the pairs `rows[i]`, `columns[i]`, and a single name is repeated. `by` is "name" or "position".
        Unknown names are predicted as unseen, with a warning, but it is an error if no name is known.
        `allow_unseen=True` accepts both quietly. With a `client`, the workers predict the pairs. With `output`, a
        .parquet file or .zarr store gets their `row`, `column` and `prediction`, and nothing is returned.
        """
        if columns is None:
            if client is not None or output is not None:
                raise InputError("client and output apply to pairs. Give both rows and columns.")
            return self._groups("rows")[self._finest_memberships(rows).argmax(axis=1)].astype(np.int32)
        claimed = output and claim_table(output, self._fit.provenance.locations, overwrite)
        predictor, pairs = self._predictor(), self._pairs(rows, columns, by, allow_unseen)
        means = np.concatenate([np.empty(0), *pair_means(predictor, pairs[0], pairs[1], client)])
        if not claimed:
            return means
        asked = np.broadcast_arrays(as_index(rows), as_index(columns))
        return write_parts([pd.DataFrame({"row": asked[0], "column": asked[1], "prediction": means})], claimed)

    def predict_proba(
        self, rows: Any, columns: Any = None, *, by: str = "name", allow_unseen: bool = False
    ) -> np.ndarray:
        """With a matrix alone, as `transform`. For pairs as in `predict`, the probability of each of `classes_`."""
        if columns is None:
            return self._row_memberships(rows)
        predictor = self._predictor()
        if not isinstance(predictor.family, Categorical):
            raise InputError(f"A {predictor.family.name} fit has no classes. Use predict, or perplexity.")
        return predictor.probabilities(*self._pairs(rows, columns, by, allow_unseen))

    def transform(self, X: Any) -> np.ndarray:
        """(rows, row clusters): each row's membership of each cluster, from its entries in `X`.

        Columns are matched by name if both `X` and the fit have names, and else by position.
        """
        return self._row_memberships(X)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of the observed cells of new rows. Higher is better.

        Each row is placed by every other one of its cells and scored on the rest, and then the other way round.
        """
        predictor, matrix = self._point_predictor("rows"), self._with_fitted_columns(X)
        total, count = 0.0, 0
        for block, columns in self._blocks_to_place("columns", matrix.with_zeros_bounded(), predictor):
            entries = observed_entries(block)
            total += placing.completion_log_likelihood(predictor, entries, columns)
            count += len(entries.values)
        if not count:
            raise InputError("The matrix has no observed cell to score.")
        return total / count

    def _row_memberships(self, X: Any) -> np.ndarray:
        return sum_by_groups(self._finest_memberships(X), self._groups("rows"), axis=1)

    def _finest_memberships(self, X: Any) -> np.ndarray:
        predictor = self._point_predictor("rows")
        return self._place("rows", self._with_fitted_columns(X), None, predictor)[1][:, 0]

    def _with_fitted_columns(self, X: Any) -> Matrix:
        matrix, fitted = self.result_.open_new(X, "rows"), self._fit.columns
        has_other_names = fitted.labels is None and matrix.column_names.dtype.kind not in "iu"
        if (matrix.columns.labels is not None or matrix.is_log) and not has_other_names:
            return matrix
        if matrix.shape[1] != fitted.size:
            raise InputError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting {fitted.size} features as "
                "input. Give it the fitted columns in their order, or name the columns of both."
            )
        return replace(matrix, columns=fitted)

    @property
    def _n_features_out(self) -> int:
        return self._partition.rows.n_clusters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
