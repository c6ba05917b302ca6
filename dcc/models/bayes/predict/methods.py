"""A Bayesian estimator's methods on cells, and on new rows and columns that have names."""

import copy
import warnings
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer
from dcc.io import opening
from dcc.matrix.blocks import observed_entries
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, listed, positions_of
from dcc.matrix.sources import DenseSource
from dcc.models.base import Model
from dcc.models.bayes.features import checked_table
from dcc.models.bayes.posterior import Posterior
from dcc.models.bayes.predict import placing
from dcc.models.bayes.predict.filling import Aligned, best_unseen
from dcc.models.bayes.predict.predictor import UNSEEN, Predictor
from dcc.models.labels import sum_by_groups
from dcc.results.new_data import open_like
from dcc.results.partition import Partition
from dcc.results.result import Fit
from dcc.storage.changes import watching
from dcc.storage.location import PathLike


class Predicting(Model):
    def perplexity(self, held_out: Any, *, allow_unseen: bool = False) -> float:
        """exp(-mean log probability) of the observed cells of `held_out`, matched by name. Lower is better."""
        aligned = self._aligned(held_out, allow_unseen)
        total, count = 0.0, 0
        for entries in map(observed_entries, aligned.matrix.with_zeros_bounded().blocks()):
            pairs = aligned.rows[entries.start + entries.entry_rows()], aligned.columns[entries.indices]
            total += aligned.predictor.log_likelihoods(*pairs, entries.values).sum()
            count += len(entries.values)
        if not count:
            raise InputError("The held-out data has no observed cell.")
        return float(np.exp(-total / count))

    def impute(self, X: Any, output: PathLike, *, overwrite: bool = False, **options: Any) -> Matrix:
        """Stream `X` to a Zarr store with each missing cell replaced by its prediction, and return the store.

        `options` are those of `dcc.convert`, for the output.
        """
        aligned = self._aligned(X, allow_unseen=False)
        matrix = aligned.matrix
        inputs = (*matrix.inputs, *self._fit.provenance.locations)
        filled = Matrix(DenseSource(aligned), matrix.rows, matrix.columns, inputs=inputs, opened=matrix.opened)
        filled = replace(filled, preparation=matrix.preparation)
        return opening.convert(filled, output, overwrite=overwrite, **options)

    def recommend(self, X: Any, n: int = 10, *, rows: Any = None) -> pd.DataFrame:
        """For each row of `X`, or each named in `rows`, the `n` unseen columns with the highest prediction.

        `X` holds what the rows have seen: usually the fitted matrix. A row that the model knows and `X` lacks,
        such as a newcomer placed by features, has seen nothing.
        The table has `row`, `rank`, `column` and `prediction`.
        """
        check_integer("n", n, 1, required=True)
        seen, columns = self._aligned(X, allow_unseen=False), known_names(self._fit, "columns")
        names, wanted = seen.matrix.row_names, np.arange(seen.shape[0])
        if rows is not None:
            asked = _as_index(rows).unique()
            wanted = positions_of(names, asked, "row")
            newcomers = asked[wanted < 0]
            fitted = positions_of(known_names(self._fit, "rows"), newcomers, "row")
            if (fitted < 0).any() or not len(asked):
                raise InputError(
                    f"X and the model have no row {listed(newcomers[fitted < 0])}. X has {listed(names, 3)}."
                )
            if len(newcomers):
                wanted[wanted < 0] = len(names) + np.arange(len(newcomers))
                names, seen = names.append(newcomers), replace(seen, rows=np.append(seen.rows, fitted))
        with watching(seen.matrix.opened):
            places, best, means = best_unseen(seen, np.sort(wanted), len(columns), n)
        ranks = np.arange(len(places)) - np.searchsorted(places, places) + 1
        return pd.DataFrame({"row": names[places], "rank": ranks, "column": columns[best], "prediction": means})

    def place_rows(self, X: Any = None, *, features: pd.DataFrame | None = None) -> pd.DataFrame:
        """New rows' probabilities of each row cluster, from their entries in `X`, their features, or both."""
        return self._placed_table("rows", X, features)

    def place_columns(self, X: Any = None, *, features: pd.DataFrame | None = None) -> pd.DataFrame:
        """As `place_rows`. `X` has known rows and the new columns."""
        return self._placed_table("columns", X, features)

    def with_rows(self, X: Any = None, *, features: pd.DataFrame | None = None) -> Self:
        """A copy of the model that can also predict for these new rows. Nothing is refitted."""
        return self._extended("rows", X, features)

    def with_columns(self, X: Any = None, *, features: pd.DataFrame | None = None) -> Self:
        """As `with_rows`. `X` has known rows and the new columns."""
        return self._extended("columns", X, features)

    def _predictor(self, posterior: Posterior | None = None) -> Predictor:
        result = self._fit.result
        if result.posterior is None:
            raise InputError("Built from labels alone, or from fits of different kinds, this model cannot predict.")
        factors = result.rows.factors[:], result.columns.factors[:]
        return Predictor(result.family, posterior or result.posterior, *factors, result.weights)

    def _point_predictor(self, axis: str) -> Predictor:
        """Of the one clustering that gave the labels of `axis`."""
        finest = self._fit.result.clustering
        is_refined = finest.level and axis in finest.level.refined_axes
        if (point := (finest.level.refined if is_refined else finest).point) is None:
            raise InputError("This consensus never saw the data, so it cannot place new rows or columns. Use fit.")
        return self._predictor(point)

    def _groups(self, axis: str) -> np.ndarray:
        """The reported cluster of each of `_point_predictor`'s."""
        clustering = self._fit.result.clustering
        return clustering.level.groups[axis] if clustering.level else np.arange(clustering.along(axis).n_clusters)

    @property
    def _partition(self) -> Partition:
        return cast(Partition, self.result_.structure)

    def _positions(self, axis: str, asked: pd.Index, allow_unseen: bool) -> np.ndarray:
        known = known_names(self._fit, axis)
        positions = positions_of(known, asked, axis[:-1])
        unseen = asked[positions == UNSEEN].unique()
        if len(unseen) and not allow_unseen:
            if (positions == UNSEEN).all():
                raise InputError(
                    f"None of the {axis} asked for ({listed(unseen, 3)}) is among the fitted ones "
                    f"({listed(known, 3)}). Check their type, or pass allow_unseen=True if all are new."
                )
            warnings.warn(f"Unknown {axis} are predicted as unseen: {listed(unseen)}.", stacklevel=4)
        return positions

    def _pairs(self, rows: Any, columns: Any, by: str, allow_unseen: bool) -> tuple[np.ndarray, ...]:
        check_choice("by", by, ("name", "position"))
        asked, positions = {"rows": _as_index(rows), "columns": _as_index(columns)}, []
        if len({len(index) for index in asked.values()} - {1}) > 1:
            raise InputError(f"Pairs need as many rows as columns, not {len(rows)} and {len(columns)}.")
        for axis, index in asked.items():
            size = len(known_names(self._fit, axis))
            if by == "name":
                positions.append(self._positions(axis, index, allow_unseen))
            elif len(index) and (index.dtype.kind not in "iu" or index.min() < 0 or index.max() >= size):
                raise InputError(f"Positions of {axis} must be whole numbers from 0 to {size - 1}.")
            else:
                positions.append(index.to_numpy(np.int64))
        return tuple(np.broadcast_arrays(*positions))

    def _aligned(self, X: Any, allow_unseen: bool) -> Aligned:
        matrix = open_like(self._fit, X)
        rows = self._positions("rows", matrix.row_names, allow_unseen)
        return Aligned(matrix, self._predictor(), rows, self._positions("columns", matrix.column_names, allow_unseen))

    def _place(self, axis: str, X: Any, table: Any, predictor: Predictor) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """The new items' names, memberships in each of the predictor's samples, and size factors."""
        features, other = getattr(self._fit.result, axis).features, "columns" if axis == "rows" else "rows"
        if X is None and table is None:
            raise InputError(f"Give the new {axis}' entries, their features, or both.")
        if table is not None and not features.each:
            raise InputError(f"The model was fitted without {axis[:-1]} features, so it cannot use any.")
        predictor = predictor if axis == "rows" else predictor.transposed()
        matrix = None if X is None else opening.open(open_like(self._fit, X, axis), transpose=axis == "columns")
        names = pd.Index([]) if matrix is None else matrix.row_names
        encoded = np.full((len(names), len(features.each)), np.nan, np.float32)
        if table is not None:
            table = checked_table(table, "features")
            if matrix is not None and not table.index.isin(names).any():
                raise InputError(
                    f"The features' names ({listed(table.index, 3)}) match none of X's ({listed(names, 3)})."
                )
            names = table.index if matrix is None else names.append(table.index.difference(names, sort=False))
            encoded = features.encode(table.reindex(names))
        memberships = placing.by_features(predictor.posterior.rows, features, encoded)
        factors = np.ones(len(names), np.float32)
        if matrix is not None:
            across = self._columns_to_place_by(other, matrix, predictor)
            for entries in map(observed_entries, matrix.with_zeros_bounded().blocks()):
                span = slice(entries.start, entries.start + entries.shape[0])
                memberships[span], factors[span] = placing.by_entries(predictor, entries, across, memberships[span])
        return names, memberships, factors

    def _columns_to_place_by(self, axis: str, matrix: Matrix, predictor: Predictor) -> np.ndarray:
        """The position along the fit's `axis` of each of the matrix's columns, as far as the predictor knows them."""
        positions = self._positions(axis, matrix.column_names, allow_unseen=False)
        if predictor.posterior.columns.placed is None:
            positions[positions >= len(predictor.posterior.columns.members)] = UNSEEN
        return positions

    def _placed_table(self, axis: str, X: Any, features: Any) -> pd.DataFrame:
        names, memberships, _ = self._place(axis, X, features, self._point_predictor(axis))
        return pd.DataFrame(sum_by_groups(memberships[:, 0], self._groups(axis), axis=1), names).rename_axis(
            columns="cluster"
        )

    def _extended(self, axis: str, X: Any, features: Any) -> Self:
        result = self._fit.result
        names, memberships, factors = self._place(axis, X, features, self._predictor())
        fitted, model, members = (
            getattr(self._fit, axis).index,
            getattr(result, axis),
            getattr(result.posterior, axis),
        )
        if (is_repeated := names.isin(fitted) | names.duplicated()).any():
            raise InputError(f"New {axis} need new names, but the model has {listed(names[is_repeated])}.")
        # An item that was placed before is placed anew.
        stays = ~model.added.index.isin(names)
        if stays.any():
            names, memberships = (
                model.added.index[stays].append(names),
                np.concatenate([members.placed[:][stays], memberships]),
            )
        factors = np.concatenate([model.factors[:][np.append(np.ones(len(fitted), bool), stays)], factors])
        posterior = replace(result.posterior, **{axis: replace(members, placed=memberships)})
        changes = {axis: replace(model, factors=factors, added=Names.of(names)), "posterior": posterior}
        return copy.copy(self)._adopt(replace(self._fit, result=replace(result, **changes)))


def known_names(fit: Fit, axis: str) -> pd.Index:
    """The fitted names, and then those of the items that were placed."""
    fitted, added = getattr(fit, axis), getattr(fit.result, axis).added
    return fitted.index.append(added.index) if added.size else fitted.index


def _as_index(names: Any) -> pd.Index:
    if isinstance(names, set | dict) or np.ndim(names) > 1:
        raise InputError("Rows and columns must each be one name, or a flat list of names.")
    return names if isinstance(names, pd.Index) else pd.Index(names if np.ndim(names) else [names])
