"""`dcc.PONEOCC`."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer, check_number
from dcc.engine.loop import Observer, Steps, run
from dcc.engine.memory import Footprint
from dcc.engine.session import Engine, Session
from dcc.matrix.matrix import Matrix
from dcc.models.base import Model, Seed
from dcc.models.poneocc import placing
from dcc.models.poneocc.algorithm import Poneocc, grid_shape
from dcc.models.poneocc.level.seeds import n_seeds
from dcc.models.poneocc.notes import notes_on
from dcc.models.poneocc.sampling import FEWEST_ROWS
from dcc.models.poneocc.scaling import SAMPLE_CELLS, find_valid, kept_share
from dcc.models.poneocc.wide import column_share, on_column_sample
from dcc.results.fit import Fit
from dcc.results.history import History
from dcc.results.new_data import open_new
from dcc.results.overlapping import Overlapping

# For predicting the memory of a wide fit.
_USUAL_PROFILES = 16


class PONEOCC(Model):
    """Overlapping, arbitrarily placed co-clusters: rows that share a level or a profile in some columns.

    The search for profiles is that of Odibat and Reddy (2011); docs/poneocc.md gives the steps and our departures.

    Parameters
    ----------
    n_row_clusters, n_column_clusters : int, optional
        The size of the search grid (the paper's kappa and ell), not the number of co-clusters found.
        By default about half the square root of the number of rows or columns, up to 20 and 8.
    top_fraction : float, default 0.7
        The share of the grid's blocks that counts in the objective (the paper's r).
    measure : "auto", "level", "correlation" or "residue", default "auto"
        "level" finds rows that are raised or lowered in some columns. "correlation" finds rows that follow a profile
        there, up to a shift, a scale and a sign. "auto" finds both kinds. "residue" is the paper's measure for
        profiles: it allows no scale, and flat rows count as alike.
    max_residue : float, optional
        The largest mean squared residue of a member, on rows scaled to [0, 1]. By default a quarter of
        the whole matrix's residue, and less where rows or columns would meet that by chance.
    min_correlation : float, optional
        The least absolute correlation of a member row with a profile. By default 0.8, and more where
        the typical member is far closer.
    min_rows, min_columns : int, optional
        The smallest co-cluster to report. By default 3 rows, and 4 columns (3 under "residue").
    significance : float or None, default 0.05
        Report only co-clusters whose p-value is at most this. None keeps all.
    effort : float, default 1
        Scales the number of probes and seed rows, which look for small co-clusters. 0 switches them off.
    max_iter : int, optional
        The most iterations of row and column moves. By default 20, and a large matrix makes them on a sample.
    random_state : int, RandomState or None, default 0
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
        measure: str = "auto",
        max_residue: float | None = None,
        min_correlation: float | None = None,
        min_rows: int | None = None,
        min_columns: int | None = None,
        significance: float | None = 0.05,
        effort: float = 1.0,
        max_iter: int | None = None,
        random_state: Seed = 0,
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
        return dict(self.result_.settings)

    @property
    def n_iter_(self) -> int:
        """How many iterations of row and column moves were run, or under measure="level" how many rounds."""
        return self.result_.history.n_iterations - 1

    def place_columns(self, X: Any, *, standardize: bool = False) -> pd.DataFrame:
        """Score new columns, such as the samples of a validation cohort, against each co-cluster.

        Parameters
        ----------
        X : anything that `dcc.open` takes
            Its rows are matched to the fit's by name, and some may be absent.
        standardize : bool, default False
            First give each row of `X` the mean and spread that it had in the fit. Use it for another batch or
            platform whose columns are a similar mix.

        Returns
        -------
        DataFrame
            A line per new column. `table["score"]` and `table["member"]` each have a column per co-cluster.
            A level's score is the mean of its signed, standardised rows. A profile's is the share of their variation
            that one common value explains.
            Where a column has too few of the rows, the score is NaN and it is no member.
        """
        fit, matrix = self._fit, open_new(self._fit, X, "columns", needs_fitted_scale=not standardize)
        for note in matrix.notes:
            warnings.warn(note, stacklevel=2)
        return placing.place_columns(fit, matrix, standardize)

    def _check_options(self) -> None:
        check_choice("measure", self.measure, ("auto", "level", "correlation", "residue"))
        check_integer("n_row_clusters", self.n_row_clusters, 1, 200)
        check_integer("n_column_clusters", self.n_column_clusters, 1, 50)
        check_integer("min_rows", self.min_rows, 2)
        check_integer("min_columns", self.min_columns, 2)
        check_number("top_fraction", self.top_fraction, "(0, 1]", required=True)
        check_number("max_residue", self.max_residue, "(0, 1]")
        check_number("min_correlation", self.min_correlation, "(0, 1]")
        check_number("significance", self.significance, "(0, 1]")
        check_number("effort", self.effort, "[0, 1000]", required=True)
        for option, measures in {"max_residue": ["residue"], "min_correlation": ["correlation", "auto"]}.items():
            if getattr(self, option) is not None and self.measure not in measures:
                allowed = " or ".join(map(repr, measures))
                raise InputError(f"{option} applies only with measure={allowed}, and measure is {self.measure!r}.")

    def _footprint(self, matrix: Matrix) -> Footprint:
        n_blocks = int(np.prod(grid_shape(matrix.shape, self.n_row_clusters, self.n_column_clusters)))
        n_candidates = self.top_fraction * n_blocks + 96 * self.effort**0.5
        if self._may_sample_columns and column_share(matrix.shape):
            n_candidates = _USUAL_PROFILES
        n_levels = n_seeds(matrix.shape[1], self.effort) if self.measure in ("auto", "level") else 0
        n_studied = max(2**23 * np.clip(self.effort, 0.25, 2), FEWEST_ROWS * matrix.shape[1])
        probing = 24 * min(matrix.shape[0] * matrix.shape[1], n_studied)
        is_tall = kept_share(matrix.shape) > 0
        return Footprint(
            per_block_value=8,
            per_block_row=64,
            per_cached_value=12 if matrix.absent else 4,
            statistics=max(24 * n_candidates, 8 * n_levels) * matrix.shape[1],
            per_row=200,
            retained=8 * SAMPLE_CELLS + probing if is_tall else 0,
            once=0 if is_tall else probing,
        )

    def _compute(self, session: Session, seed: int, observe: Observer) -> tuple[Any, Steps]:
        options = self.get_params()
        del options["random_state"]
        # Earlier checkpoints hold a grid of all the rows.
        valid = find_valid(Engine(session), keeps_sample=session.format_version >= 6)
        whole = Poneocc(valid, **options)
        samples_columns = session.format_version >= 7 and self._may_sample_columns
        return run(on_column_sample(Engine(session), whole) if samples_columns else whole, session, seed, observe)

    @property
    def _may_sample_columns(self) -> bool:
        return self.max_iter is None and self.measure != "level"

    def _structure(self, fit: Fit) -> Overlapping:
        found, shape = fit.result, (fit.rows.size, fit.columns.size)
        # A bound may be loose, but it is never 0.
        p_values = np.maximum(np.exp(found.log_p_values), 1e-300)
        statistics = {"score": found.scores, "coherence": found.coherences, "p_value": p_values}
        if found.effect_sizes is not None:
            statistics |= {"effect_size": found.effect_sizes, "stability": found.stabilities}
        if found.signatures is not None and fit.options["measure"] in ("auto", "level"):
            statistics["kind"] = np.array([one.kind for one in found.signatures], object)
        return Overlapping(shape, found.rows, found.columns, found.signs, statistics, found.profiles)

    def _history(self, fit: Fit) -> History:
        stages = ["seed", "level"] if fit.options["measure"] == "level" else ["start", "grid"]
        return History(fit.history, np.isin(fit.history["stage"], stages))

    def _settings(self, fit: Fit) -> dict[str, Any]:
        return fit.options | fit.result.settings

    def _notes(self, fit: Fit) -> list[str]:
        return notes_on(fit)

    def _earlier_options(self, format_version: int) -> dict[str, Any]:
        return {"measure": "correlation"} if format_version < 3 and self.measure == "auto" else {}
