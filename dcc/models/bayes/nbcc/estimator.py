"""`dcc.NBCC`."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

from dcc._utils.errors import InputError
from dcc._utils.validation import check_integer, check_number
from dcc.engine.memory import Footprint
from dcc.engine.sample import is_wide
from dcc.engine.stages import Run, Steps
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES
from dcc.models.base import BATCH_INPUTS, Seed
from dcc.models.bayes import chains
from dcc.models.bayes.data.assignment import is_known
from dcc.models.bayes.data.grid import BlockGrid
from dcc.models.bayes.data.items import Data
from dcc.models.bayes.data.residuals import with_adapted_likelihood
from dcc.models.bayes.data.summary import sample_share, summarise_data
from dcc.models.bayes.hierarchical import Hierarchical
from dcc.models.bayes.nbcc.adaptive import AdaptiveNbcc, BurnIn, capped
from dcc.models.bayes.nbcc.algorithm import Nbcc, usual_sweeps
from dcc.models.bayes.nbcc.gibbs import MAX_CLUSTERS, PitmanYor
from dcc.models.bayes.nbcc.sampled import AllRows
from dcc.models.bayes.nbcc.subclusters import with_subclusters
from dcc.models.bayes.posterior.clustering import Chain
from dcc.models.bayes.posterior.hierarchy import reported
from dcc.models.bayes.posterior.result import BayesResult
from dcc.models.bayes.schedule import Schedule

# After a search on the sample.
_USUAL_FULL_SWEEPS = 10
# For predicting memory.
_USUAL_CLUSTERS, _SAMPLED_VALUE_BYTES = 40, 24


@dataclass(repr=False, eq=False)
class NBCC(Hierarchical):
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
        The most clusters that the sampler may have on each axis, up to 1,000. It warns if that limits the result.
        A tall matrix whose columns use them all is searched again, with room for three times as many.
    likelihood : "auto", "categorical", "bernoulli", "poisson" or "gaussian", default "auto"
    concentration : float, default 1
        Of the Pitman-Yor prior on each axis. Larger values favour more clusters.
    discount : float, default 0
        In [0, 1). Larger values favour many small clusters.
    max_iter : int, optional
        The most sweeps of the whole matrix: by default 600 for small data, down to 40 for large. A tall matrix is
        first searched on a sample, and the chain stops once it has settled. `history_` says why it stopped.
    burn_in, n_samples : int, optional
        Either asks for a chain of a set length on all rows, which is `max_iter` if that is given. They are the sweeps
        to discard first, by default half, and how many later ones predictions average over, by default up to 100.
    n_chains : int, default 1
    random_state : int, RandomState or None, default 0

    Examples
    --------
    >>> import dcc
    >>> board = dcc.datasets.make_checkerboard((200, 60), n_clusters=(3, 2))
    >>> model = dcc.NBCC().fit(board.matrix)
    >>> model.likelihood_, len(model.coclusters_)
    ('gaussian', 6)
    """

    _INPUTS = ("row_features", "column_features", "init", *BATCH_INPUTS)

    _: KW_ONLY
    n_row_clusters: int | None = None
    n_column_clusters: int | None = None
    max_clusters: int = MAX_CLUSTERS
    likelihood: str = "auto"
    concentration: float = 1.0
    discount: float = 0.0
    max_iter: int | None = None
    burn_in: int | None = None
    n_samples: int | None = None
    n_chains: int = 1
    random_state: Seed = 0

    def _compute(self, run: Run, **inputs: Any) -> tuple[BayesResult, Steps]:
        data = self._prepare(chains.for_any_seed(run), inputs, is_transposed=is_wide(run.matrix.shape))
        runs = chains.run_chains(chains.lying_as(data, run), data, self._chain, self.n_chains)
        return chains.pooled_chains(run, data, runs, self._limit_notes)

    def _prepare(self, run: Run, inputs: dict[str, Any], is_transposed: bool = False) -> Data:
        """A wide matrix is fitted as its transpose. It is summarised as given, so that notes name the user's axes."""
        axis = None if self._has_set_length else "columns" if is_transposed else "rows"
        summarise = partial(
            summarise_data, likelihood=self.likelihood, sampled_axis=axis, batches=inputs.get("batches")
        )
        summary = run.once("summarise", summarise, 0.1)
        data = chains.data_of(summary, run.matrix, inputs, self)
        n_known = [int(is_known(data, axis).sum()) for axis in AXES]
        data = replace(data, wanted=chains.wanted_numbers(self.n_row_clusters, self.n_column_clusters, n_known))
        data = data.transposed if is_transposed else data
        return with_adapted_likelihood(chains.lying_as(data, run), data, until=0.15)

    def _chain(self, data: Data, run: Run) -> Chain:
        limit = chains.schedule_of(self, usual_sweeps(data), sum(data.summary.shape))
        if self._has_set_length:
            chain = run.iterate("sample", Nbcc(data, self._prior, limit), until=0.9)
        elif data.summary.sample is None:
            nbcc = Nbcc(data, self._prior, capped(limit, _usual_schedule(data)))
            chain = run.iterate("search and sample", AdaptiveNbcc(nbcc), until=0.9)
        else:
            grid = None if data.start else self._search_the_sample(data, run)
            if self.max_iter is None:
                limit = Schedule(
                    _USUAL_FULL_SWEEPS + limit.n_sweeps - limit.burn_in, _USUAL_FULL_SWEEPS, limit.n_samples
                )
            nbcc = Nbcc(data, self._prior, limit)
            if grid:
                nbcc, grid = with_subclusters(run, nbcc, grid, until=0.6)
            chain = run.iterate("assign all rows", AllRows(nbcc, grid), until=0.9)
        return chains.with_reported_level(run, data, chain, self.n_chains)

    def _search_the_sample(self, data: Data, run: Run) -> BlockGrid:
        assert data.summary.sample
        sample = data.of_sample()
        with run.in_memory(data.summary.sample.matrix) as local:
            search = BurnIn(Nbcc(sample, self._prior, _usual_schedule(sample)))
            return local.repeat("search a sample", search, until=0.4).chain.grid

    @property
    def _has_set_length(self) -> bool:
        """One sweep leaves nothing to decide."""
        return self.burn_in is not None or self.n_samples is not None or self.max_iter == 1

    @property
    def _prior(self) -> PitmanYor:
        return PitmanYor(self.concentration, self.discount, self.max_clusters)

    def _check_options(self) -> None:
        chains.check_sampler_options(self)
        check_number("concentration", self.concentration, "(0, inf)", required=True)
        check_number("discount", self.discount, "[0, 1)", required=True)
        check_integer("max_clusters", self.max_clusters, 1, 1000, required=True)
        for name in ("n_row_clusters", "n_column_clusters"):
            check_integer(name, number := getattr(self, name), 1)
            if number and number > self.max_clusters:
                raise InputError(f"{name}={number} is above max_clusters={self.max_clusters}. Raise that too.")

    def _footprint(self, matrix: Matrix) -> Footprint:
        n_clusters = max(self.n_row_clusters or 0, _USUAL_CLUSTERS)
        long_axis, n_across = ("columns", matrix.shape[0]) if is_wide(matrix.shape) else ("rows", matrix.shape[1])
        n_columns = chains.summed_columns(n_across)
        usual = chains.chain_footprint(self, matrix, n_columns, n_clusters, n_clusters, sum(matrix.shape))
        n_sampled = sample_share(matrix, long_axis) * matrix.source.n_stored
        return replace(usual, retained=usual.retained + _SAMPLED_VALUE_BYTES * n_sampled)

    def _limit_notes(self, chain: Chain) -> list[str]:
        """The cap matters only where the reported clusters are nearly as many, and not made of several each."""
        partition = reported(chain.clustering)[0]
        full = [
            axis
            for axis in AXES
            if getattr(chain.posterior, axis).prior.shape[1] >= self.max_clusters < len(partition.along(axis).labels)
            and 2 * partition.along(axis).n_clusters > self.max_clusters
        ]
        if not full:
            return []
        return [
            f"The sampler used all max_clusters={self.max_clusters} clusters on the {' and the '.join(full)}. "
            "Raise it if you need finer detail there."
        ]


def _usual_schedule(data: Data) -> Schedule:
    return Schedule.of(None, None, None, int(usual_sweeps(data)), 1)
