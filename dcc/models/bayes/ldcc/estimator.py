"""`dcc.LDCC`."""

from dataclasses import replace
from typing import Any

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer, check_number
from dcc.engine.memory import Footprint
from dcc.engine.session import Engine, Session
from dcc.matrix.matrix import Matrix
from dcc.models.base import Seed
from dcc.models.bayes.clustering import Chain, Clustering
from dcc.models.bayes.estimator import Sampler, wanted_numbers
from dcc.models.bayes.items import Data
from dcc.models.bayes.ldcc.algorithm import PASSES, VARIATIONAL, Ldcc
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.schedule import Schedule
from dcc.results.partition import AXES

_MOST_SWEEPS = 2000
_MOST_ZEROS = 10**9


class LDCC(Sampler):
    """Latent Dirichlet co-clustering: rows and columns are mixtures of clusters.

    Every observed cell is visited, so it suits sparse ratings. For large sparse counts, use `NBCC`.

    Parameters
    ----------
    n_row_clusters, n_column_clusters : int, optional
        At most 255. By default they grow with the data, up to 20 (8 unless it is categorical).
    likelihood : {"auto", "categorical", "bernoulli", "poisson", "gaussian"}, default "auto"
    inference : {"gibbs", "collapsed-gibbs", "cvb", "vb"}, default "gibbs"
        Two exact samplers, zero-order collapsed variational Bayes, and mean field.
    concentration : float, optional
        The Dirichlet parameter of memberships. By default one per cluster is learned during burn-in.
    max_iter : int, optional
        The number of sweeps; by default from 2,000 for small data down to 100 for large. Variational
        methods take at most 100 by default, after a short Gibbs run, and stop when they converge.
    burn_in : int, optional
        The sweeps to discard first; by default half. Samplers only.
    n_samples : int, optional
        How many later sweeps predictions average over; by default 100, or fewer for large data. Samplers only.
    n_chains : int, default 1
    random_state : int, RandomState or None, default 0

    Examples
    --------
    >>> import dcc
    >>> ratings = dcc.datasets.make_ratings((100, 60), density=0.5).matrix
    >>> model = dcc.LDCC(max_iter=100).fit(ratings)
    >>> model.predict_proba([0, 1], [5, 5]).shape
    (2, 5)
    """

    def __init__(
        self,
        *,
        n_row_clusters: int | None = None,
        n_column_clusters: int | None = None,
        likelihood: str = "auto",
        inference: str = "gibbs",
        concentration: float | None = None,
        max_iter: int | None = None,
        burn_in: int | None = None,
        n_samples: int | None = None,
        n_chains: int = 1,
        random_state: Seed = 0,
    ) -> None:
        self.n_row_clusters = n_row_clusters
        self.n_column_clusters = n_column_clusters
        self.likelihood = likelihood
        self.inference = inference
        self.concentration = concentration
        self.max_iter = max_iter
        self.burn_in = burn_in
        self.n_samples = n_samples
        self.n_chains = n_chains
        self.random_state = random_state

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("inference", self.inference, tuple(PASSES))
        check_integer("n_row_clusters", self.n_row_clusters, 1, 255)
        check_integer("n_column_clusters", self.n_column_clusters, 1, 255)
        check_number("concentration", self.concentration, "[0.001, 1000]")
        if self.inference in VARIATIONAL and (self.burn_in, self.n_samples) != (None, None):
            raise InputError(f"burn_in and n_samples apply to samplers, not to inference={self.inference!r}.")

    def _arranged(self, matrix: Matrix) -> Matrix:
        if matrix.absent == "zero" and matrix.shape[0] * matrix.shape[1] - matrix.source.n_stored > _MOST_ZEROS:
            raise InputError(
                "LDCC would visit every one of this sparse matrix's zeros, and there are over a billion. "
                "Use NBCC, or dcc.open(X, absent='missing') if they are not observations."
            )
        return matrix.with_zeros_bounded()

    def _footprint(self, matrix: Matrix) -> Footprint:
        n_rows, n_columns = self.n_row_clusters or 20, self.n_column_clusters or 20
        usual = self._sized_for(matrix, n_rows, n_rows, 4 * (matrix.shape[0] * n_rows + matrix.shape[1] * n_columns))
        per_value = usual.per_block_value + (16 * (n_rows + n_columns) if self.inference == "cvb" else 0)
        if matrix.absent == "zero":
            return replace(usual, per_block_row=usual.per_block_row + per_value * matrix.shape[1])
        return replace(usual, per_block_value=per_value)

    def _data(self, session: Session, row_features: Any = None, column_features: Any = None) -> Data:
        data = super()._data(session)
        return replace(data, view=data.summary.view(lists_all=True))

    def _prepared(self, engine: Engine, data: Data) -> Data:
        """Every cell is a mixture of blocks, which allows for heavy tails by itself."""
        return data

    def _to_report(self, engine: Engine, data: Data, chain: Chain) -> Clustering:
        """Its clusters are the parts of a mixture, and their number is the user's."""
        return chain.clustering

    def _chain(self, data: Data) -> Ldcc:
        summary, n_entries = data.summary, int(data.summary.columns.observed.sum())
        # Other likelihoods cost K x L per entry rather than K + L.
        is_cheap = isinstance(summary.family, Categorical)
        usual = int(np.clip(n_entries**0.5 / 12, 2, 20 if is_cheap else 8))
        wanted = wanted_numbers(self.n_row_clusters, self.n_column_clusters, summary.shape)
        n_rows, n_columns = (wanted.get(axis, min(usual, size)) for axis, size in zip(AXES, summary.shape, strict=True))
        sweeps = int(np.clip((4e8 if is_cheap else 1e8) / n_entries, 100, _MOST_SWEEPS))
        if self.inference in VARIATIONAL:
            schedule = Schedule(self.max_iter or 100, sweeps // 8, 1)
        else:
            schedule = self._schedule(sweeps, 4 * (summary.shape[0] * n_rows + summary.shape[1] * n_columns))
        return Ldcc(data, (n_rows, n_columns), self.inference, self.concentration, schedule)
