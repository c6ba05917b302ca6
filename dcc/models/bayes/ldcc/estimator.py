"""`dcc.LDCC`."""

import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer, check_number
from dcc.engine.memory import Footprint
from dcc.engine.sample import FOR_MIXTURES, is_wide
from dcc.engine.stages import Run, Steps
from dcc.matrix.batches import Batches
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES
from dcc.models.base import BATCH_INPUTS, Seed
from dcc.models.bayes import chains
from dcc.models.bayes.chains import wanted_numbers
from dcc.models.bayes.counts import fitting
from dcc.models.bayes.counts.algorithm import CountPrior
from dcc.models.bayes.data.counts import Totals, count_form
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.residuals import with_jitter
from dcc.models.bayes.data.summary import DataSummary, sample_share, summarise_data
from dcc.models.bayes.data.warm_start import WARM_SHARE, earlier_fit
from dcc.models.bayes.estimator import Bayesian
from dcc.models.bayes.ldcc.algorithm import PASSES, VARIATIONAL, Ldcc
from dcc.models.bayes.ldcc.sampled import started_on_sample
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.likelihoods.poisson import Poisson
from dcc.models.bayes.posterior.clustering import Chain
from dcc.models.bayes.posterior.result import BayesResult
from dcc.models.bayes.schedule import Schedule
from dcc.results.fit import Fit

_MOST_SWEEPS = 2000
_MOST_ZEROS = 10**9
_COUNT_PRIOR = 0.1
# EM ends when a sweep gains less than this per count.
_COUNT_TOLERANCE = 1e-4


@dataclass(repr=False, eq=False)
class LDCC(Bayesian):
    """Latent Dirichlet co-clustering: rows and columns are mixtures of clusters.

    For counts, each count has a latent pair of clusters, and the cost follows the entries that are not zero. For any
    other data each observed cell has one. `fit` also takes `init`, an earlier fit to start from.

    Parameters
    ----------
    n_row_clusters, n_column_clusters : int, optional
        At most 255. By default they grow with the data, up to 20 (8 if it is Gaussian). For counts, one number
        serves both axes.
    likelihood : "auto", "categorical", "bernoulli", "poisson" or "gaussian", default "auto"
    inference : "auto", "em", "gibbs", "collapsed-gibbs", "cvb" or "vb", default "auto"
        "em" is the model of counts. The others visit every observed cell: two exact samplers, zero-order collapsed
        variational Bayes, and mean field. "auto" is "em" for a Poisson matrix without gaps, unless `burn_in` or
        `n_samples` is given, and else "gibbs".
    concentration : float, optional
        The Dirichlet parameter of memberships. By default one per cluster is learned during burn-in.
    max_iter : int, optional
        The number of sweeps. By default a sampler starts on a sample of a tall matrix, and stops once it has settled:
        after at most 2,000 for small data, down to 100 for large. EM and the variational methods take at most 100
        by default, the latter after a short Gibbs run, and stop when they converge.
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

    _INPUTS = ("init", *BATCH_INPUTS)

    _: KW_ONLY
    n_row_clusters: int | None = None
    n_column_clusters: int | None = None
    likelihood: str = "auto"
    inference: str = "auto"
    concentration: float | None = None
    max_iter: int | None = None
    burn_in: int | None = None
    n_samples: int | None = None
    n_chains: int = 1
    random_state: Seed = 0

    def _notes(self, fit: Fit) -> list[str]:
        """A mixture has as many clusters as it was told, but its labels need not use them all."""
        notes = super()._notes(fit)
        for axis in AXES:
            told, sizes = fit.options[f"n_{axis[:-1]}_clusters"], fit.result.clustering.along(axis).sizes
            if told and not sizes.all():
                notes.append(
                    f"The labels use only {np.count_nonzero(sizes)} of the {told} {axis[:-1]} clusters. The others "
                    f"are no {axis[:-1]}'s largest share. NBCC gives exactly as many labels as it is told."
                )
        return notes

    def _check_options(self) -> None:
        chains.check_sampler_options(self)
        check_choice("inference", self.inference, ("auto", "em", *PASSES))
        check_integer("n_row_clusters", self.n_row_clusters, 1, 255)
        check_integer("n_column_clusters", self.n_column_clusters, 1, 255)
        check_number("concentration", self.concentration, "[0.001, 1000]")
        if self.inference in ("em", *VARIATIONAL) and (self.burn_in, self.n_samples) != (None, None):
            raise InputError(f"burn_in and n_samples apply to samplers, not to inference={self.inference!r}.")
        if self.inference == "em" and self.likelihood not in ("auto", "poisson"):
            raise InputError(f"inference='em' is for counts, not for likelihood={self.likelihood!r}.")

    def _settings(self, fit: Fit) -> dict[str, Any]:
        return super()._settings(fit) | ({"inference": "em"} if fit.result.counts else {})

    def _as_sampler(self) -> "LDCC":
        if self.inference == "em":
            raise InputError("An ensemble takes the models that visit every cell. For counts, use LDCC(n_chains=).")
        return copy.copy(self).set_params(inference="gibbs") if self.inference == "auto" else self

    @property
    def _may_count(self) -> bool:
        is_open = self.likelihood in ("auto", "poisson") and (self.burn_in, self.n_samples) == (None, None)
        return self.inference == "em" or (self.inference == "auto" and is_open)

    def _compute(self, run: Run, **inputs: Any) -> tuple[BayesResult, Steps]:
        init = None if inputs.get("init") is None else earlier_fit(inputs["init"], LDCC)
        summary = self._summarise(run, inputs.get("batches"))
        n_missing = run.session.taken_digest().n_missing
        if self.inference == "em" and n_missing:
            raise InputError("inference='em' takes no missing cells. If they are zeros, open with absent='zero'.")
        are_counts = self._may_count and isinstance(summary.family, Poisson) and not n_missing
        if are_counts and (init is None or init.result.counts):
            return self._fit_counts(run, summary, inputs)
        if init and init.result.counts:
            raise InputError("init is a fit of counts, and this is one of every cell. Give both the same inference.")
        sampler, data = self._as_sampler(), self._data(summary, run.matrix, inputs, is_wide(run.matrix.shape))
        swept = chains.lying_as(data, run)
        arranged = sampler._arranged(swept.matrix)
        data = _listing_all(with_jitter(swept, data))
        runs = chains.run_chains(swept.cut_like(arranged), data, sampler._chain, self.n_chains)
        return chains.pooled_chains(run, data, runs)

    def _summarise(self, run: Run, batches: Batches | None, may_transpose: bool = True) -> DataSummary:
        likelihood = "poisson" if self.inference == "em" else self.likelihood
        matrix, axis = run.matrix, "columns" if may_transpose and is_wide(run.matrix.shape) else "rows"
        is_counted = self._may_count and matrix.absent == "zero"
        share = sample_share(matrix, axis, FOR_MIXTURES) if self._stops_itself and not is_counted else 0.0
        options: dict[str, Any] = {"sampled_axis": axis, "share": share, "batches": batches}
        summarise = partial(summarise_data, likelihood=likelihood, evens_totals=False, **options)
        return run.once("summarise", summarise, until=0.02)

    def _prepare(self, run: Run, inputs: dict[str, Any]) -> Data:
        summary = self._summarise(run, inputs.get("batches"), may_transpose=False)
        return _listing_all(with_jitter(run, self._data(summary, run.matrix, inputs, is_transposed=False)))

    def _data(self, summary: DataSummary, matrix: Matrix, inputs: dict[str, Any], is_transposed: bool) -> Data:
        """The likelihood is not adapted: every cell is a mixture of blocks, which allows for heavy tails by itself."""
        data = chains.data_of(summary, matrix, inputs, self)
        wanted = wanted_numbers(self.n_row_clusters, self.n_column_clusters, summary.shape)
        wanted = dict(zip(AXES, data.start.checked_shape(wanted), strict=True)) if data.start else wanted
        return replace(data, wanted=wanted).transposed if is_transposed else replace(data, wanted=wanted)

    def _chain(self, data: Data, run: Run) -> Chain:
        """It has no levels: its clusters are the parts of a mixture, and their number is the user's."""
        ldcc = self._algorithm(data)
        if self.inference in VARIATIONAL:
            ldcc = replace(ldcc, warmed=run.repeat("warm up", ldcc.warm_up, until=0.4))
            return run.iterate("optimise", ldcc)
        if not self._stops_itself:
            return run.iterate("sample", ldcc)
        if data.summary.sample and not (data.start or data.first_labels):
            sample = replace(data.of_sample(), wanted=dict(zip(AXES, ldcc.shape, strict=True)))
            of_sample = self._algorithm(_listing_all(sample))
            ldcc = started_on_sample(run, ldcc, replace(of_sample, inference="gibbs"), until=0.3)
        return run.iterate("sample", ldcc.until_settled())

    @property
    def _stops_itself(self) -> bool:
        return self.inference not in ("em", *VARIATIONAL) and not chains.has_given_length(self)

    def _fit_counts(self, run: Run, summary: DataSummary, inputs: dict[str, Any]) -> tuple[BayesResult, Steps]:
        totals = run.once("summarise", partial(Totals.of, form=count_form(summary.wild_cells)), until=0.04)
        wanted = wanted_numbers(self.n_row_clusters, self.n_column_clusters, totals.shape)
        usual = max(wanted.values(), default=int(np.clip(totals.n_entries**0.5 / 12, 2, 20)))
        n_rows, n_columns = (wanted.get(axis, min(usual, size)) for axis, size in zip(AXES, totals.shape, strict=True))
        unit = cast(Poisson, summary.family).unit
        count = unit or 1
        prior = CountPrior((self.concentration or _COUNT_PRIOR) * count, _COUNT_PRIOR * count, _COUNT_PRIOR * count)
        tolerance = _COUNT_TOLERANCE * totals.columns.sum()
        plan = fitting.CountPlan(
            (n_rows, n_columns),
            self.n_chains,
            prior,
            self.max_iter or 100,
            tolerance,
            unit=unit,
            fits_are_chains=self.n_chains > 1,
        )
        if inputs.get("init") is not None:
            asked = {"n_chains": (self.n_chains, 0), "n_row_clusters": (self.n_row_clusters, 1)}
            asked["n_column_clusters"] = self.n_column_clusters, 2
            plan = fitting.continued(plan, inputs["init"]._fit, asked)
        result, steps = fitting.fit_counts(run, plan, totals, inputs, summary.encoding().effects)
        return replace(result, effects=summary.effects, notes=(*summary.notes, *result.notes)), steps

    def _arranged(self, matrix: Matrix) -> Matrix:
        if self._may_count:
            return matrix
        if matrix.absent == "zero" and matrix.shape[0] * matrix.shape[1] - matrix.source.n_stored > _MOST_ZEROS:
            raise InputError(
                "LDCC would visit every one of this sparse matrix's zeros, and there are over a billion. "
                "Use inference='em', Recommender or NBCC; or if they are not observations, open with absent='missing'."
            )
        return matrix.with_zeros_bounded()

    def _footprint(self, matrix: Matrix) -> Footprint:
        n_rows, n_columns = self.n_row_clusters or 20, self.n_column_clusters or 20
        if self._may_count and matrix.absent == "zero":
            return fitting.footprint(matrix, n_rows, self.n_chains)
        n_swept, n_across = (n_columns, matrix.shape[0]) if is_wide(matrix.shape) else (n_rows, matrix.shape[1])
        sample_bytes = 4 * (matrix.shape[0] * n_rows + matrix.shape[1] * n_columns)
        usual = chains.chain_footprint(self, matrix, n_across, n_swept, n_swept, sample_bytes, 64 + 4 * n_swept)
        usual = replace(usual, per_cached_value=9)
        per_value = usual.per_block_value + (16 * (n_rows + n_columns) if self.inference == "cvb" else 0)
        if matrix.absent == "zero":
            return replace(usual, per_block_row=usual.per_block_row + per_value * matrix.shape[1])
        return replace(usual, per_block_value=per_value)

    def _algorithm(self, data: Data) -> Ldcc:
        summary, n_entries = data.summary, int(data.summary.columns.observed.sum())
        # Other likelihoods cost K x L per entry rather than K + L.
        is_cheap = isinstance(summary.family, Categorical)
        usual = int(np.clip(n_entries**0.5 / 12, 2, 20 if is_cheap else 8))
        sizes = zip(AXES, summary.shape, strict=True)
        n_rows, n_columns = (data.wanted.get(axis, min(usual, size)) for axis, size in sizes)
        sweeps = int(np.clip((4e8 if is_cheap else 1e8) / n_entries, 100, _MOST_SWEEPS))
        if data.start:
            sweeps = int(sweeps * WARM_SHARE)
        if self.inference in VARIATIONAL:
            schedule = Schedule(self.max_iter or 100, sweeps // 8, 1)
        else:
            schedule = chains.schedule_of(self, sweeps, 4 * (summary.shape[0] * n_rows + summary.shape[1] * n_columns))
        return Ldcc(data, (n_rows, n_columns), self.inference, self.concentration, schedule)


def _listing_all(data: Data) -> Data:
    """The chain visits the zeros of a sparse matrix too."""
    return replace(data, form=data.summary.form(lists_all=True))
