"""`dcc.Recommender`."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dcc._utils.validation import check_boolean, check_integer
from dcc.engine.memory import Footprint
from dcc.engine.stages import Run, Steps
from dcc.matrix.matrix import Matrix
from dcc.models.base import Seed
from dcc.models.bayes.counts import fitting
from dcc.models.bayes.counts.algorithm import CountPrior
from dcc.models.bayes.data.counts import Totals, count_form
from dcc.models.bayes.data.warm_start import WARM_SHARE, earlier_fit
from dcc.models.bayes.estimator import Bayesian
from dcc.models.bayes.recommender.choices import Choices
from dcc.results.fit import Fit

_MOST_CLUSTERS = 24
_SWEEPS = 40
# Each further fit gains less, so there are only as many as are cheap: about this many numbers in all.
_FEWEST_FITS, _MOST_FITS, _BUDGET = 4, 12, 5e7
_PRIOR = CountPrior(rows=0.5, columns=0.05, blocks=0.1)


@dataclass(repr=False, eq=False)
class Recommender(Bayesian):
    """Ranks the columns that a row has not chosen, by who chose what.

    It takes a log of (row, column) pairs, with or without values, or a matrix in which zeros and missing cells were
    not chosen. `fit` also takes `row_features` and `column_features`, which place newcomers as for `NBCC`, and
    `init`, an earlier fit to start from. Labels and co-clusters are those of the best of its fits.

    Parameters
    ----------
    n_clusters : int, optional
        On each axis; at most 255. By default it grows with the number of entries, up to 24.
    n_fits : int, optional
        How many fits are averaged: by default 12, and down to 4 for large data.
    weighted : bool, default False
        Count each choice by its value, such as a rating or a number of plays. By default each counts once.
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
    max_iter: int | None = None
    random_state: Seed = 0

    def _check_options(self) -> None:
        check_integer("n_clusters", self.n_clusters, 1, 255)
        check_integer("n_fits", self.n_fits, 1, 100)
        check_boolean("weighted", self.weighted)

    def _reading(self, fit: Fit) -> Choices:
        return Choices(bool(fit.options["weighted"]))

    def _n_fits(self, n_entries: int, shape: tuple[int, int]) -> int:
        affordable = _BUDGET / (n_entries + _MOST_CLUSTERS * sum(shape))
        return self.n_fits or int(np.clip(affordable, _FEWEST_FITS, _MOST_FITS))

    def _footprint(self, matrix: Matrix) -> Footprint:
        return fitting.footprint(
            matrix, self.n_clusters or _MOST_CLUSTERS, self._n_fits(matrix.source.n_stored, matrix.shape)
        )

    def _compute(self, run: Run, **inputs: Any) -> tuple[Any, Steps]:
        totals = run.once("summarise", partial(Totals.of, form=count_form(not self.weighted)), until=0.02)
        n_clusters = self.n_clusters or int(np.clip(totals.n_entries**0.5 / 9, 2, _MOST_CLUSTERS))
        # So that the scale of the weights changes nothing.
        unit = totals.mean_entry
        prior = CountPrior(_PRIOR.rows * unit, _PRIOR.columns * unit, _PRIOR.blocks * unit)
        plan = fitting.CountPlan(
            (n_clusters, n_clusters),
            self._n_fits(totals.n_entries, totals.shape),
            prior,
            self.max_iter or _SWEEPS,
            tolerance=-np.inf,
            is_binary=not self.weighted,
            unit=unit if self.weighted else None,
        )
        if inputs.get("init") is not None:
            asked = {"n_fits": (self.n_fits, 0), "n_clusters": (self.n_clusters, 1)}
            plan = fitting.continued(plan, earlier_fit(inputs["init"], Recommender), asked)
            plan = replace(plan, n_sweeps=self.max_iter or int(_SWEEPS * WARM_SHARE))
        result, steps = fitting.fit_counts(run, plan, totals, inputs)
        if totals.n_entries < np.prod(totals.shape, dtype=np.float64):
            return result, steps
        note = "Every cell counts as chosen, so nothing is left to recommend. Write 0 or NaN for what was not chosen."
        return replace(result, notes=(note,)), steps
