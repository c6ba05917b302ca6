"""`dcc.NBCC`."""

from dataclasses import replace

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.validation import check_integer, check_number
from dcc.engine.loop import Algorithm
from dcc.engine.memory import Footprint
from dcc.engine.session import Engine
from dcc.matrix.matrix import Matrix
from dcc.models.base import Seed
from dcc.models.bayes.clustering import Chain, Clustering, is_known
from dcc.models.bayes.estimator import Sampler, wanted_numbers
from dcc.models.bayes.items import Data
from dcc.models.bayes.levels.choosing import with_level
from dcc.models.bayes.levels.methods import WithLevels
from dcc.models.bayes.nbcc.adaptive import AdaptiveNbcc
from dcc.models.bayes.nbcc.algorithm import Nbcc, usual_sweeps
from dcc.models.bayes.nbcc.gibbs import MAX_CLUSTERS, PitmanYor
from dcc.models.bayes.nbcc.sampled import SampledNbcc
from dcc.models.start.row_sample import sample_share
from dcc.results.partition import AXES

# For predicting memory.
_USUAL_CLUSTERS, _SAMPLED_VALUE_BYTES = 40, 24


class NBCC(WithLevels, Sampler):
    """Nonparametric Bayesian co-clustering: one cluster per row and per column, their numbers inferred.

    The labels are those of the level of detail that the data supports. `cut` gives any other.

    With `row_features` or `column_features` passed to `fit` it is FE-NBCC. Those are DataFrames indexed by
    name, with categorical, binary or numeric columns and NaN for gaps. Names that the matrix lacks are
    placed by their features, so they can be predicted too. With `init`, the chain starts from an earlier fit.

    Parameters
    ----------
    n_row_clusters, n_column_clusters : int, optional
        Report exactly so many clusters on that axis.
    max_clusters : int, default 100
        The most clusters that the sampler may have on each axis, up to 1,000. It warns if they are all used.
    likelihood : "auto", "categorical", "bernoulli", "poisson" or "gaussian", default "auto"
    concentration : float, default 1
        Of the Pitman-Yor prior on each axis. Larger values favour more clusters.
    discount : float, default 0
        In [0, 1). Larger values favour many small clusters.
    max_iter : int, optional
        The number of sweeps. By default a tall matrix is searched on a sample, and the chain stops once it has
        settled, after at most 600 sweeps for small data and 60 for large. `history_` says why it stopped.
    burn_in : int, optional
        The sweeps to discard first; by default half of `max_iter`. Giving either makes the length fixed.
    n_samples : int, optional
        How many of the later sweeps predictions average over; by default up to 100.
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

    _INPUTS = ("row_features", "column_features", "init")
    _STARTS_ON_SAMPLE = True
    _transposes = True

    def __init__(
        self,
        *,
        n_row_clusters: int | None = None,
        n_column_clusters: int | None = None,
        max_clusters: int = MAX_CLUSTERS,
        likelihood: str = "auto",
        concentration: float = 1.0,
        discount: float = 0.0,
        max_iter: int | None = None,
        burn_in: int | None = None,
        n_samples: int | None = None,
        n_chains: int = 1,
        random_state: Seed = 0,
    ) -> None:
        self.n_row_clusters = n_row_clusters
        self.n_column_clusters = n_column_clusters
        self.max_clusters = max_clusters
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
        check_integer("max_clusters", self.max_clusters, 1, 1000, required=True)
        for name in ("n_row_clusters", "n_column_clusters"):
            check_integer(name, number := getattr(self, name), 1)
            if number and number > self.max_clusters:
                raise InputError(f"{name}={number} is above max_clusters={self.max_clusters}. Raise that too.")

    def _footprint(self, matrix: Matrix) -> Footprint:
        n_clusters = max(self.n_row_clusters or 0, _USUAL_CLUSTERS)
        usual = self._sized_for(matrix, n_summed=n_clusters, n_memberships=n_clusters, sample_bytes=sum(matrix.shape))
        long_axis = "columns" if self._is_fitted_transposed(matrix) else "rows"
        n_sampled = sample_share(matrix, long_axis) * matrix.source.n_stored
        return replace(usual, retained=usual.retained + _SAMPLED_VALUE_BYTES * n_sampled)

    def _chain(self, data: Data) -> Algorithm:
        schedule = self._schedule(usual_sweeps(data), int(np.sum(data.summary.shape)))
        nbcc = Nbcc(data, PitmanYor(self.concentration, self.discount, self.max_clusters), schedule)
        if data.summary.sample:
            return SampledNbcc.of(nbcc, self.n_samples)
        return AdaptiveNbcc(nbcc, self.n_samples) if data.is_adaptive else nbcc

    def _wanted(self, data: Data) -> dict[str, int]:
        n_known = [int(is_known(data, axis).sum()) for axis in AXES]
        return wanted_numbers(self.n_row_clusters, self.n_column_clusters, n_known)

    def _leveled(self, engine: Engine, data: Data, finest: Clustering) -> Clustering:
        return with_level(engine, data, finest, self._wanted(data))

    def _limit_notes(self, chain: Chain, data: Data) -> list[str]:
        capped = [
            axis
            for axis, size in zip(AXES, data.summary.shape, strict=True)
            if getattr(chain.posterior, axis).prior.shape[1] >= self.max_clusters < size
        ]
        if not capped:
            return []
        return [
            f"The sampler used all max_clusters={self.max_clusters} clusters on the {' and the '.join(capped)}. "
            "Raise it if you need finer detail there."
        ]
