"""`dcc.Recommender`."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_boolean, check_integer, present
from dcc.engine.memory import Footprint
from dcc.engine.stages import Run, Steps
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import listed
from dcc.models.base import Seed
from dcc.models.bayes.counts import fitting
from dcc.models.bayes.counts.algorithm import CountPrior
from dcc.models.bayes.data.counts import Totals, choice_form
from dcc.models.bayes.data.warm_start import WARM_SHARE, earlier_fit
from dcc.models.bayes.estimator import Bayesian
from dcc.models.bayes.predict.chosen import choices_in, to_keep, with_choices_of_added, with_later_choices
from dcc.models.bayes.predict.fitted import as_index, known_names, known_positions
from dcc.models.bayes.recommender.choices import Choices
from dcc.models.bayes.recommender.items import count_chosen, described_blocks, most_similar
from dcc.models.bayes.recommender.recency import check_half_life, half_life_of, is_off, trend_of
from dcc.results.fit import Fit
from dcc.results.partition import Partition

# The larger number is for data on which the fewest fits of the smaller leave room in the budget.
_MOST_CLUSTERS, _MOST_IF_SMALL = 24, 48
_SWEEPS = 40
# Each further fit gains less, so there are only as many as are cheap: about this many numbers in all.
_FEWEST_FITS, _MOST_FITS, _BUDGET = 4, 16, 5e7
_PRIOR = CountPrior(rows=0.5, columns=0.05, blocks=0.1)


@dataclass(repr=False, eq=False)
class Recommender(Bayesian):
    """Ranks the columns that a row has not chosen, by who chose what.

    It takes a log of (row, column) pairs, with or without values, or a matrix. Zeros and missing cells were not
    chosen, and a negative value is a dislike. `fit` also takes `row_features` and `column_features`, which place
    newcomers as for `NBCC`, and `init`, an earlier fit to start from. Labels and co-clusters are those of the best of
    its fits. It keeps what each row has chosen.

    Parameters
    ----------
    n_clusters : int, optional
        On each axis; at most 255. By default it grows with the number of entries, up to 48, or 24 for large data.
    n_fits : int, optional
        How many fits are averaged: by default 16, and down to 4 for large data.
    weighted : bool, default False
        Count each choice by its value, such as a rating or a number of plays. By default each counts once.
    half_life : str, number or False, optional
        If the log has times, columns that were chosen of late count for more, and this is how soon a choice counts
        half, such as "30D". By default it is what best foresees the log's latest lines. With False, times are ignored.
    max_iter : int, optional
        The number of sweeps: by default 40, or 10 with `init`.
    random_state : int, RandomState or None, default 0

    Examples
    --------
    >>> import dcc
    >>> log = dcc.datasets.make_ratings((100, 60), density=0.3).matrix
    >>> list(dcc.Recommender().fit(log).recommend(log, 3))
    ['row', 'rank', 'column', 'prediction', 'cocluster']
    """

    _INPUTS = ("row_features", "column_features", "init")

    _: KW_ONLY
    n_clusters: int | None = None
    n_fits: int | None = None
    weighted: bool = False
    half_life: str | float | None = None
    max_iter: int | None = None
    random_state: Seed = 0

    def _check_options(self) -> None:
        check_integer("n_clusters", self.n_clusters, 1, 255)
        check_integer("n_fits", self.n_fits, 1, 100)
        check_boolean("weighted", self.weighted)
        check_half_life(self.half_life)

    def _stored_options(self, seed: int | None) -> dict[str, Any]:
        is_plain = isinstance(self.half_life, str | int | float | None)
        return super()._stored_options(seed) | ({} if is_plain else {"half_life": str(self.half_life)})

    @property
    def half_life_(self) -> Any:
        """The half-life that was used: a Timedelta for dates. It is None if times were absent, or did not help."""
        if (trend := self._fit.result.counts.trend) is None:
            return None
        return pd.Timedelta(seconds=round(trend.half_life)) if trend.is_in_seconds else trend.half_life

    def similar(self, columns: Any, n: int = 10) -> pd.DataFrame:
        """For each of these columns, the `n` that the same kinds of rows choose.

        The table has `column`, `rank`, `similar` and a `score` from 0 to 1. Columns that few have chosen score lower.
        """
        check_integer("n", n, 1, required=True)
        asked, known = as_index(columns), known_names(self._fit, "columns")
        if not len(asked) or ((positions := known_positions(self._fit, "columns", asked)) < 0).any():
            raise InputError(f"The model has no column {listed(asked.difference(known))}. It has {listed(known, 3)}.")
        best, scores = most_similar(self._fit.result, positions, n)
        places, ranks = np.indices(best.shape).reshape(2, -1)
        return pd.DataFrame(
            {"column": asked[places], "rank": ranks + 1, "similar": known[best.ravel()], "score": scores.ravel()}
        )

    def _partition_of(self, fit: Fit, level: float = 0.95) -> Partition:
        partition = super()._partition_of(fit, level)
        return replace(
            partition, parameters=present(partition.parameters) | described_blocks(fit.result, partition, fit.columns)
        )

    def _settings(self, fit: Fit) -> dict[str, Any]:
        trend = fit.result.counts.trend
        used = trend and (f"{trend.half_life / 86400:.3g} days" if trend.is_in_seconds else f"{trend.half_life:.3g}")
        return super()._settings(fit) | {"half-life used": used or "none"}

    def _extended(self, axis: str, X: Any, features: Any) -> Self:
        if X is None or not self._fit.result.counts.chosen:
            return super()._extended(axis, X, features)
        matrix = self.result_.open_new(X, axis)
        extended = super()._extended(axis, matrix, features)
        choices = choices_in(matrix, self._fit.result.counts.is_binary)
        fit = with_choices_of_added(self._fit, extended._fit, matrix, choices)
        if axis == "rows":
            columns = known_positions(fit, "columns", matrix.column_names)
            fit = with_later_choices(fit, matrix.row_names, choices, columns)
        extended._result = replace(extended.result_, fit=fit)
        return extended

    def _reading(self, fit: Fit) -> Choices:
        return Choices(bool(fit.options["weighted"]))

    def _n_fits(self, n_entries: int, shape: tuple[int, int]) -> int:
        affordable = _BUDGET / (n_entries + _MOST_CLUSTERS * sum(shape))
        return self.n_fits or int(np.clip(affordable, _FEWEST_FITS, _MOST_FITS))

    def _n_clusters(self, n_entries: int, shape: tuple[int, int]) -> int:
        is_small = 2 * _FEWEST_FITS * (n_entries + _MOST_IF_SMALL * sum(shape)) < _BUDGET
        return self.n_clusters or int(np.clip(n_entries**0.5 / 6, 2, _MOST_IF_SMALL if is_small else _MOST_CLUSTERS))

    def _footprint(self, matrix: Matrix) -> Footprint:
        sizes = matrix.source.n_stored, matrix.shape
        return fitting.footprint(matrix, self._n_clusters(*sizes), self._n_fits(*sizes))

    def _compute(self, run: Run, **inputs: Any) -> tuple[Any, Steps]:
        lines, is_binary = run.matrix.lines, not self.weighted
        half_life = None if self.half_life is None or is_off(self.half_life) else half_life_of(self.half_life, lines)
        totals = run.once("summarise", partial(Totals.of, form=choice_form(is_binary)), until=0.02)
        n_clusters = self._n_clusters(totals.n_entries, totals.shape)
        # So that the scale of the weights changes nothing.
        unit = totals.mean_entry
        prior = CountPrior(_PRIOR.rows * unit, _PRIOR.columns * unit, _PRIOR.blocks * unit)
        plan = fitting.CountPlan(
            (n_clusters, n_clusters),
            self._n_fits(totals.n_entries, totals.shape),
            prior,
            self.max_iter or _SWEEPS,
            tolerance=-np.inf,
            is_binary=is_binary,
            unit=unit if self.weighted else None,
        )
        if inputs.get("init") is not None:
            asked = {"n_fits": (self.n_fits, 0), "n_clusters": (self.n_clusters, 1)}
            plan = fitting.continued(plan, earlier_fit(inputs["init"], Recommender), asked)
            plan = replace(plan, n_sweeps=self.max_iter or int(_SWEEPS * WARM_SHARE))
        result, steps = fitting.fit_counts(run, plan, totals, inputs)
        trend = None
        if lines and (half_life or (self.half_life is None and not lines.is_split_at_random)):
            trend = trend_of(lines, totals.shape[1], half_life)
        chosen = to_keep(choices_in(run.matrix, is_binary))
        kept: dict[str, Any] = {"chosen": chosen, "trend": trend, "n_chosen": count_chosen(chosen, result.clustering)}
        result = replace(result, counts=replace(present(result.counts), **kept))
        if totals.n_entries < np.prod(totals.shape, dtype=np.float64):
            return result, steps
        note = "Every cell counts as chosen, so nothing is left to recommend. Write 0 or NaN for what was not chosen."
        return replace(result, notes=(note,)), steps
