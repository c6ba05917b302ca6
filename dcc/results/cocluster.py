"""One co-cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names
from dcc.results.submatrices import fitted_matrix, take


@dataclass(frozen=True, repr=False, eq=False)
class Cocluster:
    """A set of rows that behave alike under a set of columns.

    The attributes from `kind` on are PONEOCC's. A Bayesian model leaves them None, and has each block's parameters
    in its `summary()`.

    Attributes
    ----------
    rows, columns : ndarray of int
        Positions in the matrix, ascending.
    signs : ndarray of int
        +1 or -1 per row. A row of -1 is lowered and not raised, or mirrors the profile.
    kind : "level" or "profile"
        Whether the rows are raised or lowered in these columns, or follow a profile across them.
    effect_size : float
        For a level, the rows' mean shift against their other columns, in pooled standard deviations. For a profile,
        the shift of an even step that would explain as much.
    stability : float
        From 0 to 1: how clearly its rows and columns pass the limits of membership. Below 0.7, expect it to change.
    profile : ndarray
        Per column, the mean of the signed, standardised rows. A level's rows are standardised over all columns.
    score : float
        The paper's H': one minus the mean squared residue, on rows scaled to [0, 1].
    coherence : float
        The share of the rows' variance that the profile or the step explains. 1 is perfect.
    p_value : float
        An approximate bound on the chance that a search finds as much in unrelated rows.
    """

    rows: np.ndarray
    columns: np.ndarray
    signs: np.ndarray
    _all_rows: Names
    _all_columns: Names
    profile: np.ndarray | None = None
    score: float | None = None
    coherence: float | None = None
    p_value: float | None = None
    effect_size: float | None = None
    stability: float | None = None
    kind: str | None = None
    # Set by the result that it belongs to.
    _open_modelled: Callable[[object], Matrix] | None = None

    @property
    def row_names(self) -> pd.Index:
        """The names of `rows`."""
        return self._all_rows.index[self.rows]

    @property
    def column_names(self) -> pd.Index:
        """The names of `columns`."""
        return self._all_columns.index[self.columns]

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns, and of any layers."""
        return tuple(map(len, self._indices))

    def submatrix(self, X: Any) -> pd.DataFrame:
        """This co-cluster's cells of `X`, the matrix that was fitted."""
        return pd.DataFrame(self._cells(X), self.row_names, self.column_names)

    @property
    def _indices(self) -> tuple[np.ndarray, ...]:
        return self.rows, self.columns

    @property
    def _unfolded(self) -> "Cocluster":
        """As it lies in the fitted matrix, which has any layers side by side."""
        return self

    def _modelled(self, X: Any) -> Matrix:
        return self._open_modelled(X) if self._open_modelled else fitted_matrix(X, self._all_rows, self._all_columns)

    def _cells(self, X: Any) -> np.ndarray:
        try:
            matrix: Matrix = fitted_matrix(X, self._all_rows, self._all_columns)
        except InputError:
            # It may be from before the fit's steps.
            matrix = self._modelled(X)
        return take(matrix, self.rows, self.columns)

    def __repr__(self) -> str:
        mirrored = int(np.sum(self.signs < 0))
        size = " x ".join(f"{size:,}" for size in self.shape)
        if self.score is None:
            return f"<Cocluster {size}>"
        if self.kind == "level":
            return f"<Cocluster {size}, level, {mirrored:,} lowered, effect size {self.effect_size:.1f}>"
        return f"<Cocluster {size}, {mirrored:,} mirrored, score {self.score:.4f}>"
