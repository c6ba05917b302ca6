"""`dcc.Mondrian`."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.validation import check_number
from dcc.engine.memory import Footprint
from dcc.engine.stages import Run, Steps
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES
from dcc.models.base import BATCH_INPUTS, Seed
from dcc.models.bayes import chains
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.residuals import with_adapted_likelihood
from dcc.models.bayes.data.row_items import summed_columns
from dcc.models.bayes.data.summary import summarise_data
from dcc.models.bayes.data.views import Views
from dcc.models.bayes.hierarchical import Hierarchical
from dcc.models.bayes.mondrian.algorithm import N_BINS, MondrianChain
from dcc.models.bayes.nbcc.algorithm import Nbcc, usual_sweeps
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.bayes.nbcc.sampled import AllRows, search_the_sample
from dcc.models.bayes.posterior.clustering import Chain
from dcc.models.bayes.posterior.result import BayesResult
from dcc.models.bayes.schedule import Schedule
from dcc.models.bayes.settling import UntilSettled
from dcc.models.bayes.trees.start import MOST_CLUSTERS

_FEWEST_SWEEPS = 4


@dataclass(repr=False, eq=False)
class Mondrian(Hierarchical):
    """Mondrian-process co-clustering: nested cuts, so that rows can group differently under different columns.

    `coclusters_` are the tree's blocks. `row_labels_` and `column_labels_` are those of the coarsest grid
    that contains them, at the level of detail that the data supports. `cut` gives any other.

    Parameters
    ----------
    likelihood : "auto", "categorical", "bernoulli", "poisson" or "gaussian", default "auto"
    budget : float, optional
        The prior expects about (1 + budget)^2 blocks. By default that matches the tree the chain starts from.
    max_iter : int, optional
        The number of sweeps. By default the fit starts on a sample of a tall matrix, and stops once it has settled:
        after at most 600 for small data, down to 60 for large.
    burn_in, n_samples, n_chains, random_state
        As for `NBCC`.

    Examples
    --------
    >>> import dcc
    >>> board = dcc.datasets.make_checkerboard((90, 60), means=[[1, 1], [4, 8]])
    >>> len(dcc.Mondrian(max_iter=40).fit(board.matrix).coclusters_)
    3
    """

    _INPUTS = BATCH_INPUTS

    _: KW_ONLY
    likelihood: str = "auto"
    budget: float | None = None
    max_iter: int | None = None
    burn_in: int | None = None
    n_samples: int | None = None
    n_chains: int = 1
    random_state: Seed = 0

    @property
    def row_order_(self) -> np.ndarray:
        """Row positions, ordered so that every co-cluster is a rectangle. Rows in no cluster come last."""
        return self.result_.structure.order("rows")

    @property
    def column_order_(self) -> np.ndarray:
        """As `row_order_`, for the columns."""
        return self.result_.structure.order("columns")

    @property
    def tree_(self) -> pd.DataFrame:
        """One line per node, parents first: its `parent`, the axis it is `cut` along, and its rectangle.

        Starts and stops count along `row_order_` and `column_order_`. For a leaf, `cocluster` is its place
        in `coclusters_`; it is -1 for other nodes and for a leaf without members.
        """
        return self._layout.table(self._partition)

    def _compute(self, run: Run, **inputs: Any) -> tuple[BayesResult, Steps]:
        data = self._prepare(chains.for_any_seed(run), inputs)
        runs = chains.run_chains(run, data, self._chain, self.n_chains)
        return chains.pooled_chains(run, data, runs, self._limit_notes)

    def _prepare(self, run: Run, inputs: dict[str, Any]) -> Data:
        axis = None if chains.has_given_length(self) else "rows"
        summarise = partial(
            summarise_data, likelihood=self.likelihood, sampled_axis=axis, batches=inputs.get("batches")
        )
        summary = run.once("summarise", summarise, until=0.02)
        return with_adapted_likelihood(run, chains.data_of(summary, run.matrix, inputs, self), until=0.05)

    def _chain(self, data: Data, run: Run) -> Chain:
        views = Views((data,))
        schedule, rng = chains.schedule_of(self, usual_sweeps(views), sum(data.summary.shape)), run.engine.rng()
        n_sweeps = int(min(usual_sweeps(views) / 4, schedule.n_sweeps))
        search = Nbcc(views, PitmanYor(1.0, 0.0), Schedule(n_sweeps, n_sweeps, 1))
        if views.has_sample:
            grids = search_the_sample(run, views, search.prior, until=0.1)
            (grid,) = run.repeat("assign all rows", AllRows(search, grids), 0.2).chain.grids.each
        else:
            (grid,) = run.repeat("search a grid", search, 0.2).grids.each
        sampler = MondrianChain(data, self.budget, schedule, grid, rng)
        settling = UntilSettled(sampler, max(schedule.burn_in // 10, _FEWEST_SWEEPS), sampler.sweeps_wanted)
        chain = run.iterate("sample", sampler if chains.has_given_length(self) else settling, until=0.95)
        return chains.with_reported_level(run, views, [chain], self.n_chains)[0]

    def _check_options(self) -> None:
        chains.check_sampler_options(self)
        check_number("budget", self.budget, "(0, 100]")

    def _limit_notes(self, chain: Chain) -> list[str]:
        capped = [axis for axis in AXES if chain.clustering.along(axis).n_clusters >= MOST_CLUSTERS]
        if not capped:
            return []
        return [
            f"Mondrian starts from at most {MOST_CLUSTERS} clusters on an axis, and the {' and the '.join(capped)} "
            "may have more. For finer detail, use NBCC."
        ]

    def _footprint(self, matrix: Matrix) -> Footprint:
        return chains.chain_footprint(self, matrix, summed_columns(matrix.shape[1]), N_BINS, 40, sum(matrix.shape))
