"""`dcc.PONEOCC`."""

from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer, check_number
from dcc.engine.loop import History, Observer, run
from dcc.engine.memory import Footprint
from dcc.engine.session import Session
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import listed
from dcc.models.base import Model
from dcc.models.poneocc.algorithm import Poneocc, grid_shape
from dcc.results.cocluster import Cocluster
from dcc.results.labelled import overlapping_memberships


class PONEOCC(Model):
    """Overlapping, arbitrarily placed co-clusters whose rows follow a profile or its mirror image.

    The method of Odibat and Reddy (2011); docs/poneocc.md gives the steps and our departures.

    Parameters
    ----------
    n_row_clusters, n_column_clusters : int, optional
        The size of the search grid (the paper's kappa and ell), not the number of co-clusters found.
        By default about half the square root of the number of rows or columns, up to 20 and 8.
    top_fraction : float, default 0.7
        The share of the grid's blocks that counts in the objective (the paper's r).
    measure : {"correlation", "residue"}, default "correlation"
        How a row's fit to a profile is measured. "residue" is the paper's: rows may differ by a shift, and
        flat rows count as alike. "correlation" also allows a scale, and leaves flat rows out.
    max_residue : float, optional
        The largest mean squared residue of a member, on rows scaled to [0, 1]. By default a quarter of
        the whole matrix's residue, and less where rows or columns would meet that by chance.
    min_correlation : float, optional
        The least absolute correlation of a member row with the profile. By default 0.8, and more where
        rows or columns would meet that by chance.
    min_rows, min_columns : int, optional
        The smallest co-cluster to report. By default 3 rows, and 4 columns (3 under "residue").
    significance : float or None, default 0.05
        Report only co-clusters whose p-value is at most this. None keeps all.
    effort : float, default 1
        Scales the number of probes, which look for co-clusters too small for the grid. 0 switches them off.
    max_iter : int, optional
        The most iterations of row and column moves; 20 by default.
    random_state : int, default 0
        The seed of any random choice.

    Attributes
    ----------
    coclusters_ : list of Cocluster
    left_out_rows_, left_out_columns_ : ndarray of int
    settings_ : dict
    history_ : DataFrame

    Examples
    --------
    >>> import dcc
    >>> planted = dcc.datasets.make_planted()
    >>> model = dcc.PONEOCC().fit(planted.matrix)
    >>> [cocluster.shape for cocluster in model.coclusters_]
    [(50, 50), (50, 50)]
    """

    def __init__(
        self,
        *,
        n_row_clusters: int | None = None,
        n_column_clusters: int | None = None,
        top_fraction: float = 0.7,
        measure: str = "correlation",
        max_residue: float | None = None,
        min_correlation: float | None = None,
        min_rows: int | None = None,
        min_columns: int | None = None,
        significance: float | None = 0.05,
        effort: float = 1.0,
        max_iter: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_row_clusters = n_row_clusters
        self.n_column_clusters = n_column_clusters
        self.top_fraction = top_fraction
        self.measure = measure
        self.max_residue = max_residue
        self.min_correlation = min_correlation
        self.significance = significance
        self.effort = effort
        self.min_rows = min_rows
        self.min_columns = min_columns
        self.max_iter = max_iter
        self.random_state = random_state

    @property
    def left_out_rows_(self) -> np.ndarray:
        """Positions of the rows that are constant or all missing, and so took no part."""
        return self._fit.result.left_out_rows[:]

    @property
    def left_out_columns_(self) -> np.ndarray:
        """Positions of the columns that are constant or all missing, and so took no part."""
        return self._fit.result.left_out_columns[:]

    @property
    def settings_(self) -> dict[str, Any]:
        """The options as used, with defaults worked out from the data."""
        return {**self._fit.options, **self._fit.result.settings}

    @property
    def n_iter_(self) -> int:
        """How many iterations of row and column moves were run."""
        return int(np.sum(self._fit.history["stage"] == "grid"))

    def summary(self) -> pd.DataFrame:
        """A table with one line per co-cluster: its size, mirrored rows, score, coherence and p-value."""
        result = self._fit.result
        n_rows, n_columns = np.diff(result.rows.offsets), np.diff(result.columns.offsets)
        table = {
            "n_rows": n_rows,
            "n_columns": n_columns,
            "volume": n_rows * n_columns,
            "n_mirrored": np.array([np.sum(found.signs < 0) for found in self.coclusters_], int),
            "score": result.scores,
            "coherence": result.coherences,
            "p_value": _p_values(result.log_p_values),
        }
        return pd.DataFrame(table).rename_axis("cocluster")

    def _check_options(self) -> None:
        check_choice("measure", self.measure, ("correlation", "residue"))
        check_integer("n_row_clusters", self.n_row_clusters, 1, 200)
        check_integer("n_column_clusters", self.n_column_clusters, 1, 50)
        check_integer("min_rows", self.min_rows, 2)
        check_integer("min_columns", self.min_columns, 2)
        check_number("top_fraction", self.top_fraction, "(0, 1]", required=True)
        check_number("max_residue", self.max_residue, "(0, 1]")
        check_number("min_correlation", self.min_correlation, "(0, 1]")
        check_number("significance", self.significance, "(0, 1]")
        check_number("effort", self.effort, "[0, 1000]", required=True)
        for option, measure in {"max_residue": "residue", "min_correlation": "correlation"}.items():
            if getattr(self, option) is not None and self.measure != measure:
                raise InputError(f"{option} applies only with measure={measure!r}, and measure is {self.measure!r}.")

    def _footprint(self, matrix: Matrix) -> Footprint:
        n_blocks = int(np.prod(grid_shape(matrix.shape, self.n_row_clusters, self.n_column_clusters)))
        n_candidates = self.top_fraction * n_blocks + 96 * self.effort**0.5
        return Footprint(
            per_block_value=8,
            per_block_row=64,
            per_cached_value=12 if matrix.absent else 4,
            statistics=24 * n_candidates * matrix.shape[1],
            per_row=200,
            once=24 * min(matrix.shape[0] * matrix.shape[1], 2**23 * np.clip(self.effort, 0.25, 2)),
        )

    def _compute(self, session: Session, seed: int, observe: Observer) -> tuple[Any, History]:
        options = self.get_params()
        del options["random_state"]
        return run(Poneocc(**options), session, seed, observe)

    def _memberships(self, axis: str) -> dict[str, np.ndarray]:
        return overlapping_memberships(self.coclusters_, axis, getattr(self._fit, axis).size)

    def _coclusters(self) -> list[Cocluster]:
        fit, result = self._fit, self._fit.result
        return [
            Cocluster(
                result.rows[number],
                result.columns[number],
                result.signs[number],
                fit.rows,
                fit.columns,
                result.profiles[number],
                float(result.scores[number]),
                float(result.coherences[number]),
                float(_p_values(result.log_p_values[number])),
            )
            for number in range(len(result.scores))
        ]

    def _warnings(self) -> list[str]:
        messages = [
            f"Left out {len(positions):,} constant or all-missing {noun}: {listed(names[positions])}."
            for noun, positions, names in [
                ("row(s)", self.left_out_rows_, self.row_names_),
                ("column(s)", self.left_out_columns_, self.column_names_),
            ]
            if len(positions)
        ]
        if not len(self._fit.result.scores):
            other = "residue" if self._fit.options["measure"] == "correlation" else "correlation"
            messages.append(
                f"No {'significant ' * bool(self._fit.options['significance'])}co-cluster was found. "
                f"Try measure={other!r} or a larger effort; for blocks that differ only in level, use NBCC."
            )
        return messages


def _p_values(logs: np.ndarray) -> np.ndarray:
    """A bound may be loose, but it is never 0."""
    return np.maximum(np.exp(logs), 1e-300)
