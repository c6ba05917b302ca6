"""`dcc.NBCC`."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

from dcc._utils.errors import InputError
from dcc._utils.validation import check_integer, check_number
from dcc.engine.memory import Footprint
from dcc.engine.runs import side_by_side
from dcc.engine.sample import is_wide
from dcc.engine.stages import Run, Steps, milestones
from dcc.matrix.batches import Batches
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES
from dcc.models.base import BATCH_INPUTS, Seed
from dcc.models.bayes import chains
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.residuals import with_adapted_likelihood
from dcc.models.bayes.data.row_items import summed_columns
from dcc.models.bayes.data.summary import sample_share, summarise_data
from dcc.models.bayes.data.views import Views, is_known
from dcc.models.bayes.levels.nodes import wanted_of_nodes
from dcc.models.bayes.nbcc.adaptive import AdaptiveNbcc, capped
from dcc.models.bayes.nbcc.algorithm import Nbcc, usual_schedule, usual_sweeps
from dcc.models.bayes.nbcc.both_ways import BothWays
from dcc.models.bayes.nbcc.gibbs import MAX_CLUSTERS, PitmanYor
from dcc.models.bayes.nbcc.sampled import AllRows, search_the_sample
from dcc.models.bayes.nbcc.subclusters import with_subclusters
from dcc.models.bayes.posterior.clustering import Chain
from dcc.models.bayes.posterior.hierarchy import reported
from dcc.models.bayes.posterior.result import BayesResult
from dcc.models.bayes.schedule import Schedule
from dcc.models.bayes.views.estimator import OfViews
from dcc.models.bayes.views.fitting import ViewResult
from dcc.models.bayes.views.preparing import prepared_views

_USUAL_FULL_SWEEPS = 10
# For predicting memory.
_USUAL_CLUSTERS, _SAMPLED_VALUE_BYTES = 40, 24


@dataclass(repr=False, eq=False)
class NBCC(OfViews):
    """Nonparametric Bayesian co-clustering: one cluster per row and per column, their numbers inferred.

    The labels are those of the level of detail that the data supports. `cut` gives any other.

    With `row_features` or `column_features` passed to `fit` it is FE-NBCC. Those are DataFrames indexed by
    name, with categorical, binary or numeric columns and NaN for gaps. Names that the matrix lacks are
    placed by their features, so they can be predicted too. With `init`, the chain starts from an earlier fit.

    `fit` also takes a dictionary of matrices on the same rows, or a MuData. Each of these views has its own
    likelihood and column clusters, and they share one grouping of the rows. See `views_`.

    Parameters
    ----------
    n_row_clusters, n_column_clusters : int, optional
        Report exactly so many clusters on that axis.
    max_clusters : int, default 100
        The most clusters that the sampler may have on each axis, up to 1,000. It warns if that limits the result.
        A tall matrix whose columns use them all is searched again, with room for three times as many.
    likelihood : "auto", "categorical", "bernoulli", "poisson" or "gaussian", default "auto"
        For several views, a dictionary can give it by name.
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
    likelihood: str | dict[str, str] = "auto"
    concentration: float = 1.0
    discount: float = 0.0
    max_iter: int | None = None
    burn_in: int | None = None
    n_samples: int | None = None
    n_chains: int = 1
    random_state: Seed = 0

    def _compute(self, run: Run, **inputs: Any) -> tuple[BayesResult | list[ViewResult], Steps]:
        if run.matrix.views:
            return self._compute_views(run, inputs.get("batches"))
        data = self._prepare(chains.for_any_seed(run), inputs, is_transposed=is_wide(run.matrix.shape))
        if run.matrix.is_network:
            data = replace(data, is_network=True, wanted=wanted_of_nodes(data.wanted))
        runs = chains.run_chains(chains.lying_as(data, run), data, self._chain, self.n_chains)
        return chains.pooled_chains(run, data, runs, self._limit_notes)

    def _compute_views(self, run: Run, batches: Batches | None) -> tuple[list[ViewResult], Steps]:
        likelihoods = [self._likelihood_of(view.name, view.matrix) for view in run.matrix.views]
        views = self._with_wanted(
            prepared_views(chains.for_any_seed(run), likelihoods, batches, not self._has_set_length)
        )
        runs, results = side_by_side(run, partial(self._chains, views), self.n_chains), []
        for data in views:
            own = replace(run, engine=run.engine.of_view(data.number))
            result, steps = chains.pooled_chains(
                own, data, [(each[data.number], steps) for each, steps in runs], self._limit_notes
            )
            results.append(ViewResult(result, own.engine.session.digest))
        return results, steps

    def _prepare(self, run: Run, inputs: dict[str, Any], is_transposed: bool = False) -> Data:
        """A wide matrix is fitted as its transpose. It is summarised as given, so that notes name the user's axes."""
        axis = None if self._has_set_length else "columns" if is_transposed else "rows"
        likelihood = self._likelihood_of(run.matrix.view_name, run.matrix)
        summarise = partial(summarise_data, likelihood=likelihood, sampled_axis=axis, batches=inputs.get("batches"))
        ends = usual_milestones(sample_share(run.matrix, axis) if axis else 0)
        summary = run.once("summarise", summarise, ends["summarise"])
        data = self._with_wanted(Views((chains.data_of(summary, run.matrix, inputs, self),))).first
        data = data.transposed if is_transposed else data
        return with_adapted_likelihood(chains.lying_as(data, run), data, until=ends["adapt"])

    def _with_wanted(self, views: Views) -> Views:
        """A view with fewer columns than the clusters that are wanted gets one for each."""
        n_columns = [int(is_known(data, "columns").sum()) for data in views]
        shape = int(views.has_data.sum()), max(n_columns)
        wanted = chains.wanted_numbers(self.n_row_clusters, self.n_column_clusters, shape)
        each = (
            replace(
                data, wanted={axis: min(count, most) if axis == "columns" else count for axis, count in wanted.items()}
            )
            for data, most in zip(views, n_columns, strict=True)
        )
        return Views(tuple(each))

    def _chain(self, data: Data, run: Run) -> Chain:
        return self._chains(Views((data,)), run)[0]

    def _chains(self, views: Views, run: Run) -> list[Chain]:
        """One chain, as each of the views has it."""
        limit = chains.schedule_of(self, usual_sweeps(views), sum(sum(data.summary.shape) for data in views))
        sample = views.first.summary.sample
        ends = usual_milestones(len(sample.positions) / views.first.summary.shape[0] if sample else 0)
        if self._has_set_length:
            found = run.iterate("sample", Nbcc(views, self._prior, limit), ends["chain"])
        elif not views.has_sample and all(data.has_many_columns for data in views) and not views.first.start:
            nbcc = Nbcc(views, self._prior, self._after_a_search(limit))
            found = run.iterate("search both ways", BothWays(nbcc), ends["chain"])
        elif not views.has_sample:
            nbcc = Nbcc(views, self._prior, capped(limit, usual_schedule(views)))
            found = run.iterate("search and sample", AdaptiveNbcc(nbcc), ends["chain"])
        else:
            grids = None if views.first.start else search_the_sample(run, views, self._prior, ends["search"])
            nbcc = Nbcc(views, self._prior, self._after_a_search(limit))
            if grids:
                nbcc, grids = with_subclusters(run, nbcc, grids, until=(ends["search"] + 2 * ends["chain"]) / 3)
            found = run.iterate("assign all rows", AllRows(nbcc, grids), ends["chain"], finish_share=0.35)
        return chains.with_reported_level(run, views, found, self.n_chains)

    def _after_a_search(self, limit: Schedule) -> Schedule:
        """Few sweeps of the whole matrix are needed where samples do the searching."""
        n_sweeps = _USUAL_FULL_SWEEPS + limit.n_sweeps - limit.burn_in
        return limit if self.max_iter else Schedule(n_sweeps, _USUAL_FULL_SWEEPS, limit.n_samples)

    @property
    def _has_set_length(self) -> bool:
        """One sweep leaves nothing to decide."""
        return self.burn_in is not None or self.n_samples is not None or self.max_iter == 1

    @property
    def _prior(self) -> PitmanYor:
        return PitmanYor(self.concentration, self.discount, self.max_clusters)

    def _check_options(self) -> None:
        chains.check_sampler_options(self, takes_views=True)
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
        n_columns = summed_columns(n_across)
        usual = chains.chain_footprint(self, matrix, n_columns, n_clusters, n_clusters, sum(matrix.shape), per_item=32)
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


def usual_milestones(sampled_share: float) -> dict[str, float]:
    """In passes. Without a sample, the chain itself searches all rows."""
    searched = sampled_share or 1
    return milestones(summarise=2, adapt=10 * searched, search=30 * searched, chain=4, report=1.3 + 7 * searched)
