"""`dcc.NBCC`."""

import numpy as np

from dcc._utils.validation import check_number
from dcc.engine.memory import Footprint
from dcc.matrix.matrix import Matrix
from dcc.models.base import Seed
from dcc.models.bayes.estimator import Sampler
from dcc.models.bayes.items import Data
from dcc.models.bayes.nbcc.algorithm import Nbcc, usual_sweeps
from dcc.models.bayes.nbcc.gibbs import PitmanYor


class NBCC(Sampler):
    """Nonparametric Bayesian co-clustering: one cluster per row and per column, their numbers inferred.

    With `row_features` or `column_features` passed to `fit` it is FE-NBCC. Those are DataFrames indexed by
    name, with categorical, binary or numeric columns and NaN for gaps. Names that the matrix lacks are
    placed by their features, so they can be predicted too.

    Parameters
    ----------
    likelihood : {"auto", "categorical", "bernoulli", "poisson", "gaussian"}, default "auto"
    concentration : float, default 1
        Of the Pitman-Yor prior on each axis. Larger values favour more clusters.
    discount : float, default 0
        In [0, 1). Larger values favour many small clusters.
    max_iter : int, optional
        The number of sweeps. By default from 600 for small data down to 60 for large.
    burn_in : int, optional
        The sweeps to discard first; by default half.
    n_samples : int, optional
        How many of the later sweeps predictions average over; by default 100, or fewer for large data.
    n_chains : int, default 1
    random_state : int, RandomState or None, default 0

    Examples
    --------
    >>> import dcc
    >>> board = dcc.datasets.make_checkerboard((200, 60), n_clusters=(3, 2))
    >>> model = dcc.NBCC(max_iter=60).fit(board.matrix)
    >>> model.likelihood_, len(model.coclusters_)
    ('gaussian', 6)
    """

    _INPUTS = ("row_features", "column_features")

    def __init__(
        self,
        *,
        likelihood: str = "auto",
        concentration: float = 1.0,
        discount: float = 0.0,
        max_iter: int | None = None,
        burn_in: int | None = None,
        n_samples: int | None = None,
        n_chains: int = 1,
        random_state: Seed = 0,
    ) -> None:
        self.likelihood = likelihood
        self.concentration = concentration
        self.discount = discount
        self.max_iter = max_iter
        self.burn_in = burn_in
        self.n_samples = n_samples
        self.n_chains = n_chains
        self.random_state = random_state

    def _check_options(self) -> None:
        super()._check_options()
        check_number("concentration", self.concentration, "(0, inf)", required=True)
        check_number("discount", self.discount, "[0, 1)", required=True)

    def _footprint(self, matrix: Matrix) -> Footprint:
        return self._sized_for(matrix, n_summed=40, n_memberships=40, sample_bytes=sum(matrix.shape))

    def _chain(self, data: Data) -> Nbcc:
        schedule = self._schedule(usual_sweeps(data), int(np.sum(data.summary.shape)))
        return Nbcc(data, PitmanYor(self.concentration, self.discount), schedule)
