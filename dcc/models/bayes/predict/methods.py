"""A Bayesian estimator's methods on cells: scoring, imputing and recommending."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_integer
from dcc.io import opening
from dcc.io.table_output import claim_table, write_parts
from dcc.matrix.blocks import observed_entries
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import counted, listed, positions_of
from dcc.matrix.sources import DenseSource
from dcc.models.bayes.counts.entries import counts_of
from dcc.models.bayes.predict.base import as_index, known_names, known_positions
from dcc.models.bayes.predict.filling import Aligned, Filled
from dcc.models.bayes.predict.newcomers import Placing
from dcc.models.bayes.predict.ranking import Request, best_unseen
from dcc.results.new_data import open_new, warn_of_row_totals
from dcc.storage.changes import watching
from dcc.storage.location import PathLike


class Predicting(Placing):
    def perplexity(self, held_out: Any, *, allow_unseen: bool = False) -> float:
        """exp(-mean log probability) of the observed cells of `held_out`, matched by name. Lower is better."""
        held_out = opening.open(held_out)
        warn_of_row_totals(self._fit, held_out)
        aligned = self._aligned(held_out, allow_unseen)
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
        aligned = self._aligned(X, allow_unseen=False)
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
        client: Any = None,
        output: PathLike | None = None,
        overwrite: bool = False,
    ) -> Any:
        """For each row of `X`, the `n` unseen columns with the highest prediction.

        Parameters
        ----------
        X : anything that `dcc.open` takes
            What the rows have seen: usually the fitted matrix. A row that the model knows and `X` lacks, such as
            a newcomer placed by features, has seen nothing. A `Recommender` places new rows by their entries.
        rows, columns : names, optional
            Only for these rows, and only among these columns.
        client : distributed.Client, optional
            The cluster to score on. By default, threads.
        output : path or URL, optional
            Stream the table to this .parquet file or .zarr store, and return nothing.

        Returns
        -------
        DataFrame
            With `row`, `rank`, `column` and `prediction`. A `Recommender` adds `cocluster`: the line of `summary()`
            that gives the pick the most of its prediction.
        """
        check_integer("n", n, 1, required=True)
        matrix = open_new(self._fit, X, needs_fitted_scale=False)
        claimed = output and claim_table(output, (*matrix.inputs, *self._fit.provenance.locations), overwrite)
        model = self._with_unknown_rows(matrix, rows) if self._RANKS_CHOICES else self
        seen = Aligned(
            matrix,
            model._predictor(),
            model._positions("rows", matrix.row_names, allow_unseen=self._RANKS_CHOICES),
            model._positions("columns", matrix.column_names, allow_unseen=False),
        )
        tables = model._recommendations(seen, n, rows, columns, client)
        with watching(matrix.opened):
            return write_parts(tables, claimed) if claimed else pd.concat(tables, ignore_index=True)

    def _with_unknown_rows(self, matrix: Matrix, rows: Any) -> "Predicting":
        """With the rows placed that have entries in `matrix`, and had none in the fit."""
        fitted = self._fit.rows
        positions = positions_of(fitted.index, matrix.row_names, "row")
        is_new = np.append(self._partition.rows.labels[:], -1)[positions] < 0
        # Without names, the rows of a slice are not the fit's first ones.
        is_new |= matrix.rows.labels is None and not matrix.is_log and matrix.shape[0] != fitted.size
        if rows is not None:
            is_new &= matrix.row_names.isin(as_index(rows))
        if is_new.any():
            is_known = known_positions(self._fit, "columns", matrix.column_names) >= 0
            entries = (counts_of(block, is_binary=True) for block in matrix[is_new].blocks())
            is_new[is_new] = np.concatenate([own.sums(is_known[own.indices], "rows") > 0 for own in entries])
        if not is_new.any():
            return self
        # `recommend` itself tells of unknown columns.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return self._extended("rows", matrix[is_new], None, needs_names=False)

    def _recommendations(self, seen: Aligned, n: int, rows: Any, columns: Any, client: Any) -> Iterator[pd.DataFrame]:
        seen, names, wanted = self._with_wanted_rows(seen, rows)
        known, n_served = known_names(self._fit, "columns"), 0
        request = Request(n, self._candidates(columns), self._cocluster_numbers() if self._RANKS_CHOICES else None)
        for picks in best_unseen(seen, wanted, request, client):
            ranks = np.arange(len(picks.rows)) - np.searchsorted(picks.rows, picks.rows) + 1
            table = {"row": names[picks.rows], "rank": ranks, "column": known[picks.columns], "prediction": picks.means}
            n_served += int(np.count_nonzero(ranks == 1))
            yield pd.DataFrame(table | ({"cocluster": picks.coclusters} if self._RANKS_CHOICES else {}))
        if n_served < len(wanted) and columns is None:
            warnings.warn(
                f"{counted(len(wanted) - n_served, 'row')} of X had a value in every column, which leaves nothing to "
                "recommend. If zeros mean unseen, pass dcc.open(X, missing=0), or fit a Recommender.",
                stacklevel=2,
            )

    def _with_wanted_rows(self, seen: Aligned, rows: Any) -> tuple[Aligned, pd.Index, np.ndarray]:
        """With the wanted rows that the matrix lacks after its own. Also the names of all, and the wanted positions."""
        names = seen.matrix.row_names
        if rows is None:
            return seen, names, np.arange(len(names))
        asked = as_index(rows).unique()
        wanted = positions_of(names, asked, "row")
        newcomers = asked[wanted < 0]
        fitted = known_positions(self._fit, "rows", newcomers)
        if (fitted < 0).any() or not len(asked):
            raise InputError(f"X and the model have no row {listed(newcomers[fitted < 0])}. X has {listed(names, 3)}.")
        if len(newcomers):
            wanted[wanted < 0] = len(names) + np.arange(len(newcomers))
            names, seen = names.append(newcomers), replace(seen, rows=np.append(seen.rows, fitted))
        return seen, names, np.sort(wanted)

    def _candidates(self, columns: Any) -> np.ndarray:
        if columns is None:
            return np.arange(len(self._fit.result.columns.factors))
        asked = as_index(list(columns) if isinstance(columns, set) else columns)
        positions = known_positions(self._fit, "columns", asked)
        if not (positions >= 0).any():
            known = known_names(self._fit, "columns")
            raise InputError(f"None of the columns {listed(asked, 3)} is among the model's ({listed(known, 3)}).")
        if (positions < 0).any():
            warnings.warn(f"Unknown columns cannot be recommended: {listed(asked[positions < 0])}.", stacklevel=2)
        return np.unique(positions[positions >= 0])

    def _cocluster_numbers(self) -> np.ndarray:
        """Each block's line in the summary of a grid, or -1 if it has no member."""
        is_occupied = np.outer(self._partition.rows.sizes > 0, self._partition.columns.sizes > 0)
        return np.where(is_occupied, is_occupied.cumsum().reshape(is_occupied.shape) - 1, -1)
