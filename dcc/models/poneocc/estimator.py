"""`dcc.PONEOCC`."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer, check_number
from dcc.engine.memory import Footprint
from dcc.engine.session import Engine
from dcc.engine.stages import Observer, Run, Steps, milestones
from dcc.matrix.batches import Batches
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES
from dcc.models.base import Model, Seed, Where
from dcc.models.poneocc import counts, placing
from dcc.models.poneocc.grid.scoring import Grid
from dcc.models.poneocc.grid.search import GridSearch, GridState, grid_shape
from dcc.models.poneocc.joint.regression import Criteria
from dcc.models.poneocc.level import candidates as level
from dcc.models.poneocc.level.search import LevelSearch
from dcc.models.poneocc.level.seeds import n_seeds
from dcc.models.poneocc.notes import notes_on
from dcc.models.poneocc.prepare.cleaning import Cleaning
from dcc.models.poneocc.prepare.column_effects import ColumnEffects, find_column_effects
from dcc.models.poneocc.prepare.scaling import ValidMask, find_valid, sample_shares
from dcc.models.poneocc.prepare.sizes import FEW_CELLS, FEWEST_ROWS, SAMPLE_CELLS
from dcc.models.poneocc.profile.searched_part import SearchedPart, searched_part
from dcc.models.poneocc.profile.stages import LATE_ROUNDS, Candidates, Proposal, Refinement, earlier_candidates
from dcc.models.poneocc.result import PoneoccResult
from dcc.models.poneocc.rules import Rules
from dcc.models.poneocc.selection.choice import choose, lifted
from dcc.models.poneocc.selection.found import ranked
from dcc.models.poneocc.selection.listing import list_members
from dcc.results.fit import Fit
from dcc.results.history import History
from dcc.results.new_data import open_new
from dcc.results.overlapping import Overlapping

_USUAL_CORRELATION = 0.8
_USUAL_ITERATIONS = 20
# For predicting the memory of a wide fit.
_USUAL_PROFILES = 16


@dataclass(repr=False, eq=False)
class PONEOCC(Model):
    """Overlapping, arbitrarily placed co-clusters: rows that share a level or a profile in some columns.

    The search for profiles is that of Odibat and Reddy (2011); docs/poneocc.md gives the steps and our departures.

    Parameters
    ----------
    n_row_clusters, n_column_clusters : int, optional
        The size of the paper's grid (its kappa and ell), not the number of co-clusters found.
        By default about half the square root of the number of rows or columns, up to 20 and 8.
    top_fraction : float, default 0.7
        The share of the grid's blocks that counts in the objective (the paper's r).
    measure : "auto", "level", "correlation" or "residue", default "auto"
        "level" finds rows that are raised or lowered in some columns. "correlation" finds rows that follow a profile
        there, up to a shift, a scale and a sign. "auto" finds both kinds. "residue" is the paper's measure for
        profiles: it allows no scale, and flat rows count as alike.
    search : "auto" or "grid", default "auto"
        How profiles are found. "grid" is the paper's four steps alone. "auto" uses probes, and a grid beside them if
        its size is given, the measure is "residue" or the matrix is tiny.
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
        The most iterations of the grid's row and column moves. By default 20. A large matrix makes them on a sample.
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

    _: KW_ONLY
    n_row_clusters: int | None = None
    n_column_clusters: int | None = None
    top_fraction: float = 0.7
    measure: str = "auto"
    search: str = "auto"
    max_residue: float | None = None
    min_correlation: float | None = None
    min_rows: int | None = None
    min_columns: int | None = None
    significance: float | None = 0.05
    effort: float = 1.0
    max_iter: int | None = None
    random_state: Seed = 0

    _INPUTS = ("column_batches",)

    @property
    def left_out_rows_(self) -> np.ndarray:
        """Positions of the rows that are constant, all missing or nearly empty of counts, and so took no part."""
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
        """How many iterations of row and column moves were run, or without a grid how many rounds of refinement."""
        return self.result_.history.n_iterations - 1

    def place_columns(self, X: Any, *, standardize: bool = False, batches: Any = None) -> pd.DataFrame:
        """Score new columns, such as the samples of a validation cohort, against each co-cluster.

        Parameters
        ----------
        X : anything that `dcc.open` takes
            Its rows are matched to the fit's by name, and some may be absent.
        standardize : bool, default False
            First give each row of `X` the mean and spread that it had in the fit. Use it for another batch or
            platform whose columns are a similar mix.
        batches : annotation's heading, Series or labels, optional
            Each new column's batch. A batch that the fit had keeps its fitted effects; a new one's are estimated from
            its columns. After a fit with `column_batches`, the same annotation is the default, or else one new batch.

        Returns
        -------
        DataFrame
            A line per new column. `table["score"]` and `table["member"]` each have a column per co-cluster.
            A level's score is the mean of its signed, standardised rows. A profile's is the share of their variation
            that one common value explains.
            Where a column has too few of the rows, both are missing.
        """
        matrix = open_new(self._fit, X, "columns", needs_fitted_scale=not standardize and batches is None)
        for note in matrix.notes:
            warnings.warn(note, stacklevel=2)
        return placing.place_columns(self._fit, matrix, standardize, batches)

    def _check_options(self) -> None:
        check_choice("measure", self.measure, ("auto", "level", "correlation", "residue"))
        check_choice("search", self.search, ("auto", "grid"))
        if self.search == "grid" and self.measure == "level":
            raise InputError("search='grid' finds profiles, and measure='level' asks for none. Leave one out.")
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
        row_share, column_share = sample_shares(matrix.shape, may_sample_columns=self.measure != "level")
        if column_share:
            n_candidates = _USUAL_PROFILES
        n_levels = n_seeds(matrix.shape[1], self.effort) if self.measure in ("auto", "level") else 0
        n_studied = max(2 * SAMPLE_CELLS * np.clip(self.effort, 0.25, 2), FEWEST_ROWS * matrix.shape[1])
        probing = 24 * min(matrix.shape[0] * matrix.shape[1], n_studied)
        # The selection runs on the coordinator, whatever the effort.
        selecting = 24 * min(matrix.shape[0] * matrix.shape[1], 2 * SAMPLE_CELLS)
        return Footprint(
            per_block_value=8,
            per_block_row=64,
            per_cached_value=0 if row_share else 12 if matrix.absent else 4,
            statistics=max(24 * n_candidates, 8 * n_levels) * matrix.shape[1],
            per_row=200,
            retained=8 * row_share * matrix.shape[0] * matrix.shape[1] + max(probing, selecting),
            once=probing,
        )

    def _new_fit(self, matrix: Matrix, where: Where, observe: Observer, features: dict[str, Any]) -> Fit:
        if not matrix.is_prepared:
            counts.refuse_row_totals(matrix)
        if matrix.is_prepared or self.measure == "residue" or not counts.has_raw_counts(matrix):
            return super()._new_fit(matrix, where, observe, features)
        logged = counts.as_log_per_million(matrix, where.client, where.n_threads)
        fit = super()._new_fit(logged, where, observe, features)
        return replace(fit, notes=(counts.NOTE, *fit.notes))

    def _compute(self, run: Run, batches: Batches | None = None) -> tuple[PoneoccResult, Steps]:
        shares = sample_shares(run.matrix.shape, may_sample_columns=self.measure != "level")
        cleaning = Cleaning(batches.codes if batches else None, counts.faintest(run.matrix), self.min_columns or 4)
        ends = self._milestones(run.matrix.shape)
        valid = run.once("summarise", partial(find_valid, shares=shares, cleaning=cleaning), ends["summarise"])
        self._check_sizes(valid)
        rules, grid, sets, profiles = self._rules(valid), None, level.Candidates.none(valid.shape[1]), Candidates()
        effects = run.kept("find column effects", partial(find_column_effects, valid=valid), ends["effects"])
        if rules.finds_profiles:
            grid, profiles = self._find_profiles(run, valid, effects, rules)
        criteria = Criteria.of(valid, effects, rules)
        if rules.finds_levels:
            sets = _find_levels(
                run, LevelSearch(valid, criteria, self.effort, grid.objective if grid else None), ends["levels"]
            )
        select = partial(choose, valid=valid, criteria=criteria, sets=sets, refined=profiles, effort=self.effort)
        chosen = run.once("select", select, ends["select"])

        def report(engine: Engine) -> PoneoccResult:
            found = list_members(engine, valid, chosen)
            found = ranked(found) if rules.finds_levels else sorted(found, key=lambda one: one.log_p_value)
            return PoneoccResult.of(engine, valid, effects, found, self._settings_used(rules, grid), batches)

        return run.once("report", report, until=1), run.history

    def _milestones(self, shape: tuple[int, int]) -> dict[str, float]:
        """In passes. The searches cost by the part of the matrix that they study."""
        studied = min(2 * SAMPLE_CELLS / (shape[0] * shape[1]), 1)
        of_profiles, of_levels = studied * (self.measure != "level"), studied * (self.measure in ("auto", "level"))
        return milestones(
            summarise=3,
            effects=15 * studied,
            propose=200 * of_profiles,
            refine=100 * of_profiles,
            levels=60 * of_levels,
            select=2 + 120 * studied,
            report=7 + 20 * studied,
        )

    def _find_profiles(
        self, run: Run, valid: ValidMask, effects: ColumnEffects, rules: Rules
    ) -> tuple[Grid | None, Candidates]:
        """On the sample, if there is one. Those from a sample of the columns are then refined on all."""
        earlier, ends = earlier_candidates(run.start, rules.budget), self._milestones(run.matrix.shape)
        with searched_part(run, valid, effects) as part:
            own_rules = self._rules(part.valid, part.column_share) if part.column_share < 1 else rules
            halfway = (ends["effects"] + ends["propose"]) / 2
            found = self._search_grid(part, valid.shape[0], rules, halfway) if self._uses_grid(valid) else None
            grid, objective = (found.grid, found.grid.objective) if found else (None, None)
            candidates = part.run.iterate(
                "propose", Proposal(part.valid, own_rules, found, self.effort), ends["propose"]
            )
            if part.columns is None:
                refinement = Refinement(part.valid, part.effects, rules, candidates + earlier, objective)
                return grid, part.run.iterate("refine", refinement, ends["refine"])
            refinement = Refinement(part.valid, part.effects, own_rules, candidates, objective)
            candidates = part.run.repeat("refine on the sample", refinement, (ends["propose"] + ends["refine"]) / 2)[0]
            criteria = Criteria.of(part.valid, part.effects, own_rules)
            lift = partial(lifted, valid=part.valid, criteria=criteria, refined=candidates, positions=part.columns)
            candidates = part.run.kept("leave the sample", lift)
        refinement = Refinement(valid, effects, rules, candidates + earlier, objective, LATE_ROUNDS)
        return grid, run.iterate("refine", refinement, ends["refine"])

    def _search_grid(self, part: SearchedPart, n_rows: int, rules: Rules, until: float) -> GridState:
        shape = grid_shape((n_rows, part.valid.shape[1]), self.n_row_clusters, self.n_column_clusters)
        max_iter = self.max_iter or _USUAL_ITERATIONS
        search = GridSearch(part.valid, shape, self.top_fraction, rules.standardise, max_iter, part.run.start)
        return part.run.iterate("search a grid", search, until)

    @property
    def _is_grid_alone(self) -> bool:
        return self.search == "grid" or not self.effort

    def _uses_grid(self, valid: ValidMask) -> bool:
        is_asked_for = self._is_grid_alone or self.measure == "residue" or self.n_row_clusters or self.n_column_clusters
        return bool(is_asked_for or np.prod(valid.shape) < FEW_CELLS)

    def _check_sizes(self, valid: ValidMask) -> None:
        for axis, size in zip(AXES, valid.shape, strict=True):
            for name, largest in ((f"n_{axis[:-1]}_clusters", size // 2), (f"min_{axis}", size)):
                if (asked := getattr(self, name) or 0) > largest:
                    raise InputError(f"{name}={asked} is too many for {size} usable {axis}. Use at most {largest}.")

    @property
    def _least_correlation(self) -> float:
        return self.min_correlation or _USUAL_CORRELATION

    def _rules(self, valid: ValidMask, column_share: float = 1) -> Rules:
        standardise = self.measure != "residue"
        budget = 1 - self._least_correlation**2 if standardise else self.max_residue or valid.residue / 4
        min_columns = self.min_columns and max(int(self.min_columns * column_share), min(self.min_columns, 4))
        return Rules(
            max(float(budget), 1e-9),
            self.max_residue is None and self.min_correlation is None,
            self.min_rows or min(3, valid.shape[0]),
            min_columns or min(4 if standardise else 3, valid.shape[1]),
            standardise,
            self.significance,
            finds_levels=self.measure in ("auto", "level"),
            finds_profiles=self.measure != "level",
            is_grid_alone=self._is_grid_alone,
        )

    def _settings_used(self, rules: Rules, grid: Grid | None) -> dict[str, float]:
        settings: dict[str, float] = {}
        if grid is not None:
            settings["n_row_clusters"], settings["n_column_clusters"] = grid.scores.shape
        if rules.finds_profiles:
            limit = {"min_correlation": self._least_correlation} if rules.standardise else {"max_residue": rules.budget}
            settings |= limit
        return settings | {"min_rows": rules.min_rows, "min_columns": rules.min_columns}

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
        searches = ["start", "grid"], ["seed", "level"], ["probe", "refine"]
        stages = next(stages for stages in searches if stages[0] in fit.history["stage"])
        return History(fit.history, np.isin(fit.history["stage"], stages))

    def _settings(self, fit: Fit) -> dict[str, Any]:
        return fit.options | fit.result.settings

    def _notes(self, fit: Fit) -> list[str]:
        return notes_on(fit)


def _find_levels(run: Run, search: LevelSearch, until: float) -> level.Candidates:
    """On the sample of rows, if there is one."""
    if (sample := search.valid.sample) is None:
        return run.iterate("find levels", search, until)
    with run.in_memory(sample.matrix) as local:
        on_sample = replace(search, valid=search.valid.of_scaled_rows(len(sample.positions)))
        return local.iterate("find levels", on_sample, until)
