"""`dcc.Mondrian`."""

import numpy as np
import pandas as pd

from dcc._utils.validation import check_number
from dcc.engine.memory import Footprint
from dcc.matrix.matrix import Matrix
from dcc.models.base import Seed
from dcc.models.bayes.clustering import Chain
from dcc.models.bayes.estimator import Sampler
from dcc.models.bayes.items import Data
from dcc.models.bayes.levels.methods import WithLevels
from dcc.models.bayes.mondrian.algorithm import N_BINS, MondrianChain
from dcc.models.bayes.mondrian.start import MOST_CLUSTERS
from dcc.models.bayes.nbcc.algorithm import usual_sweeps
from dcc.results.partition import AXES


class Mondrian(WithLevels, Sampler):
    """Mondrian-process co-clustering: nested cuts, so that rows can group differently under different columns.

    `coclusters_` are the tree's blocks. `row_labels_` and `column_labels_` are those of the coarsest grid
    that contains them, at the level of detail that the data supports. `cut` gives any other.

    Parameters
    ----------
    likelihood : "auto", "categorical", "bernoulli", "poisson" or "gaussian", default "auto"
    budget : float, optional
        The prior expects about (1 + budget)^2 blocks. By default that matches the tree the chain starts from.
    max_iter, burn_in, n_samples, n_chains, random_state
        As for `NBCC`.

    Examples
    --------
    >>> import dcc
    >>> board = dcc.datasets.make_checkerboard((90, 60), means=[[1, 1], [4, 8]])
    >>> len(dcc.Mondrian(max_iter=40).fit(board.matrix).coclusters_)
    3
    """

    def __init__(
        self,
        *,
        likelihood: str = "auto",
        budget: float | None = None,
        max_iter: int | None = None,
        burn_in: int | None = None,
        n_samples: int | None = None,
        n_chains: int = 1,
        random_state: Seed = 0,
    ) -> None:
        self.likelihood = likelihood
        self.budget = budget
        self.max_iter = max_iter
        self.burn_in = burn_in
        self.n_samples = n_samples
        self.n_chains = n_chains
        self.random_state = random_state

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

    def _check_options(self) -> None:
        super()._check_options()
        check_number("budget", self.budget, "(0, 100]")

    def _limit_notes(self, chain: Chain, data: Data) -> list[str]:
        capped = [axis for axis in AXES if chain.clustering.along(axis).n_clusters >= MOST_CLUSTERS]
        if not capped:
            return []
        return [
            f"Mondrian starts from at most {MOST_CLUSTERS} clusters on an axis, and the {' and the '.join(capped)} "
            "may have more. For finer detail, use NBCC."
        ]

    def _footprint(self, matrix: Matrix) -> Footprint:
        return self._sized_for(matrix, n_summed=N_BINS, n_memberships=40, sample_bytes=sum(matrix.shape))

    def _chain(self, data: Data) -> MondrianChain:
        return MondrianChain(data, self.budget, self._schedule(usual_sweeps(data), sum(data.summary.shape)))
