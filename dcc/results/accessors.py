"""The attributes and methods that every fitted model has. All of them read its `Result`."""

import html
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice
from dcc.matrix.names import OTHER
from dcc.results import labelled
from dcc.results.cocluster import Cocluster
from dcc.results.naming import named_summary
from dcc.results.result import Result
from dcc.results.saving import save_fit
from dcc.storage.location import Location, PathLike
from dcc.storage.ownership import Output


class ResultAccessors(ABC):
    @property
    @abstractmethod
    def result_(self) -> Result:
        """The fit as a typed result."""

    @abstractmethod
    def __sklearn_is_fitted__(self) -> bool: ...

    @property
    def coclusters_(self) -> list[Cocluster]:
        """The co-clusters found, best first."""
        return self.result_.coclusters

    @property
    def history_(self) -> pd.DataFrame:
        """The stage and the objective after each step of the fit."""
        return self.result_.history.table()

    @property
    def n_iter_(self) -> int:
        """How many iterations the fit took, or its longest chain."""
        return self.result_.history.n_iterations

    @property
    def row_names_(self) -> pd.Index:
        """The names of the fitted matrix's rows."""
        return self.result_.fit.rows.index

    @property
    def column_names_(self) -> pd.Index:
        """The names of the fitted matrix's columns."""
        return self.result_.names("columns").index

    @property
    def n_features_in_(self) -> int:
        """The number of the fitted matrix's columns."""
        return self.result_.shape[1]

    @property
    def feature_names_in_(self) -> np.ndarray:
        """`column_names_` as scikit-learn has them. It exists only where they are text."""
        if self.column_names_.dtype.kind != "O":
            raise AttributeError("The fitted matrix's columns are not named by text.")
        return self.column_names_.to_numpy(object)

    @property
    def batch_effects_(self) -> pd.DataFrame:
        """What each batch does to each item of the other axis, with the items that differ most first.

        For counts and 0/1 data it is the log2 of a factor. Otherwise it is a difference in the data's own units.
        """
        if (effects := self.result_.effects) is None:
            each = " Each of views_ has its own." if self.result_.views else ""
            raise AttributeError(
                f"Only a fit of one matrix with row_batches= or column_batches= has batch_effects_.{each}"
            )
        return effects.differences(getattr(self.result_.fit, OTHER[effects.axis]).index)

    @property
    def rows_(self) -> np.ndarray:
        """(co-clusters, rows): whether each row is a member."""
        return _indicators([found.rows for found in self.coclusters_], self.result_.shape[0])

    @property
    def columns_(self) -> np.ndarray:
        """(co-clusters, columns): whether each column is a member."""
        return _indicators([found.columns for found in self.coclusters_], self.result_.shape[1])

    @property
    def biclusters_(self) -> tuple[np.ndarray, np.ndarray]:
        """`rows_` and `columns_`."""
        return self.rows_, self.columns_

    def get_indices(self, i: int) -> tuple[np.ndarray, ...]:
        """The positions of the rows, the columns and any layers of co-cluster `i`."""
        return self.coclusters_[i]._indices

    def get_shape(self, i: int) -> tuple[int, ...]:
        """The numbers of rows, of columns and of any layers of co-cluster `i`."""
        return self.coclusters_[i].shape

    def get_submatrix(self, i: int, data: Any) -> np.ndarray:
        """The cells of co-cluster `i` in `data`, the matrix that was fitted, as a dense array."""
        return self.coclusters_[i]._cells(data)

    def summary(self) -> pd.DataFrame:
        """A table with one line per co-cluster: its size, and what the model knows of it."""
        return named_summary(self.result_, self.result_.structure.summary())

    def to_pandas(self, axis: str = "rows") -> pd.DataFrame:
        """What the fit says of each of the "rows", "columns" or any "layers", beside their annotations.

        `cluster` is the label, or where co-clusters overlap the best that holds the item; -1 is none. Bayesian
        models add its `probability`. Overlapping co-clusters add a column each: 1 in, -1 in and mirrored, 0 out.
        """
        check_choice("axis", axis, self.result_.structure.axes)
        return labelled.to_pandas(self.result_, axis)

    def to_xarray(self, axis: str = "rows") -> Any:
        """The labels of a cube's "rows", "columns" or any "layers", as a DataArray with its coordinates and CRS.

        Skipped pixels are -1, which is declared as no data. Co-clusters that overlap get a dimension of their own,
        with values as in `to_pandas`.
        """
        check_choice("axis", axis, self.result_.structure.axes)
        return labelled.to_xarray(self.result_, axis)

    def annotate(self, adata: Any, *, key: str = "dcc", rows: str | None = None) -> None:
        """Write `to_pandas`'s results into `obs` and `var` of an AnnData, and the summary into `uns[key]`.

        A Bayesian model's memberships of every cluster go to `obsm` and `varm`, under `key` + "_memberships".
        Items are matched by name, so a transposed fit and a subset work too. `rows` says whether the fit's rows
        are "obs" or "var", where the names cannot tell.
        """
        check_choice("rows", rows, (None, "obs", "var"))
        labelled.into_anndata(self.result_, adata, self._call, key, rows)

    def save(self, path: PathLike, *, overwrite: bool = False, storage_options: dict[str, Any] | None = None) -> None:
        """Store the fit as Zarr, for `dcc.load`. An existing one is replaced only with `overwrite=True`."""
        location, provenance = Location.of(path, storage_options), self.result_.fit.provenance
        # A loaded fit may be saved over its own store.
        inputs = provenance.inputs if location == provenance.store else provenance.locations
        save_fit(Output.claim(location, inputs=inputs, overwrite=overwrite), self.result_)

    @property
    def _call(self) -> str:
        """The model and its options, without the notes of its repr."""
        return repr(self).partition("\n# ")[0]

    def _repr_html_(self) -> str:
        title = f"<p><code>{html.escape(self._call)}</code></p>"
        if not self.__sklearn_is_fitted__():
            return f"{title}<p>Not fitted yet.</p>"
        table, shape = self.summary(), " x ".join(f"{size:,}" for size in self.result_.shape)
        lines = table.to_html(max_rows=12, float_format="{:.4g}".format)
        notes = "".join(f"<p><b>Note:</b> {html.escape(note)}</p>" for note in self.result_.notes)
        return f"{title}<p>{table.index.nunique():,} co-clusters in {shape}</p>{notes}{lines}"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


def result_of(model: Any) -> Result:
    if not isinstance(model, ResultAccessors):
        raise InputError(f"Expected a fitted dcc model, not {type(model).__name__}. Open a saved fit with dcc.load.")
    return model.result_


def _indicators(members: list[np.ndarray], size: int) -> np.ndarray:
    indicators = np.zeros((len(members), size), bool)
    for line, positions in zip(indicators, members, strict=True):
        line[positions] = True
    return indicators
