"""`dcc.Ensemble`."""

import copy
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer
from dcc.engine.memory import Footprint
from dcc.engine.session import open_session
from dcc.engine.stages import Run, Steps
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES, Names
from dcc.models.base import BATCH_INPUTS, Seed, history_table
from dcc.models.bayes import chains
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.ensemble import combining, majority
from dcc.models.bayes.ensemble.combining import EnsembleResult
from dcc.models.bayes.ensemble.consensus import Consensus, Draws
from dcc.models.bayes.ensemble.inputs import as_votes, nested_blocks, read_bases
from dcc.models.bayes.ensemble.votes import Votes
from dcc.models.bayes.hierarchical import Hierarchical
from dcc.models.bayes.ldcc.estimator import LDCC
from dcc.models.bayes.levels.choosing import with_level
from dcc.models.bayes.likelihoods.features import Features
from dcc.models.bayes.mondrian.estimator import Mondrian
from dcc.models.bayes.nbcc.estimator import NBCC
from dcc.models.bayes.posterior.clustering import Clustering
from dcc.models.bayes.posterior.hierarchy import at_finest_level, reported
from dcc.models.bayes.posterior.intervals import with_mean_shifts
from dcc.models.bayes.posterior.result import AxisModel, BayesResult
from dcc.models.bayes.posterior.samples import stack
from dcc.models.bayes.schedule import Schedule
from dcc.models.registry import model_class
from dcc.prepare import opening
from dcc.results.fit import Fit, Provenance
from dcc.results.partition import Partition
from dcc.storage.records import fields_of

Sampler = NBCC | LDCC | Mondrian


@dataclass(repr=False, eq=False)
class Ensemble(Hierarchical):
    """The Bayesian consensus of a base model run from several starts.

    Labels, `coclusters_` and `summary()` are the consensus's. Predictions average the base fits, which is
    usually best; `consensus_` is a model that predicts from the consensus instead.

    Parameters
    ----------
    base : LDCC, NBCC or Mondrian, optional
        An `NBCC()` by default. Its own `random_state` is not used.
    n_runs : int, default 8
    consensus : "grid" or "mondrian", default "grid"
        A Dirichlet-process prior on each axis, or a Mondrian prior on both.
    max_iter : int, optional
        Sweeps of the consensus sampler; by default 200, or fewer for large data.
    random_state : int, RandomState or None, default 0

    Examples
    --------
    >>> import dcc
    >>> board = dcc.datasets.make_checkerboard((120, 60), n_clusters=(3, 2))
    >>> model = dcc.Ensemble(dcc.NBCC(max_iter=30), n_runs=3).fit(board.matrix)
    >>> len(model.coclusters_), float(model.row_stability_.min())
    (6, 1.0)
    """

    _INPUTS = BATCH_INPUTS

    base: Sampler | None = None
    _: KW_ONLY
    n_runs: int = 8
    consensus: str = "grid"
    max_iter: int | None = None
    random_state: Seed = 0

    @classmethod
    def from_results(
        cls, results: Any, *, consensus: str = "grid", max_iter: int | None = None, random_state: Seed = 0
    ) -> Self:
        """The consensus of finished fits, without the raw data.

        Each of `results` is a fitted Bayesian model or its path, any object with `row_labels_` and
        `column_labels_`, or a pair (row labels, column labels). If all are dcc fits of one kind and
        likelihood, the ensemble predicts by averaging them.
        """
        bases = read_bases(results)
        model = cls(
            n_runs=bases.votes[0].labels.shape[1], consensus=consensus, max_iter=max_iter, random_state=random_state
        )
        model._validate()
        seed, regions = model._draw_seed(), bases.regions if consensus == "mondrian" else None
        with open_session(opening.open(bases.votes[0].labels), n_threads=1) as session:
            labels, _, history = model._agree(bases.votes, regions, Run.of(session, seed, number=model.n_runs))
        rhat, fits = chains.rhat_of([history]), bases.fits
        assignments = [
            majority.averaged(votes, agreed, [fit._partition.along(axis) for fit in fits] or None)
            for axis, votes, agreed in zip(AXES, bases.votes, labels, strict=True)
        ]
        clustering = majority.without_data(assignments, bases.votes, regions)
        parts = [fit._fit.result for fit in fits]
        if len({_kind_of(fit) for fit in fits}) == 1 and isinstance(fits[0], Sampler):
            model.base = type(fits[0])(**fits[0].get_params())
            rows, columns = (
                replace(axis.without_added(), features=Features()) for axis in (parts[0].rows, parts[0].columns)
            )
            posterior = stack([part.posterior for part in parts])
            pooled = replace(
                parts[0],
                rows=rows,
                columns=columns,
                posterior=posterior,
                clustering=clustering,
                rhat=rhat,
                notes=(),
            )
        else:
            parts, axis = [], AxisModel(np.empty(0), Features(), Names(0))
            pooled = BayesResult(None, axis, axis, None, clustering, rhat)
        result, table = _result(pooled, None, bases.votes, parts), history_table(chains.joined_history([history]))
        provenance = Provenance(bases.inputs)
        fit = Fit(model._stored_options(seed), bases.names[0], bases.names[1], table, result, None, provenance)
        if bases.fits:
            fit = replace(fit, preparation=bases.fits[0]._fit.preparation, digest=bases.fits[0]._fit.digest)
        return model._adopt(fit)

    @property
    def row_stability_(self) -> np.ndarray:
        """Per row, the share of base fits that put it with most of its consensus cluster.

        It measures how far the fits agree, not how likely a label is right: they see the same data, and so make
        the same mistakes. For that, see `row_probabilities_`. It does not change with `cut`.
        """
        return self._fit.result.row_stability

    @property
    def column_stability_(self) -> np.ndarray:
        """As `row_stability_`, for the columns."""
        return self._fit.result.column_stability

    @property
    def consensus_(self) -> Self:
        """This ensemble, predicting from its consensus rather than by averaging the base fits."""
        result = self._fit.result
        if result.consensus is None:
            raise AttributeError("Predicting from the consensus needs a pass over the data. Use fit.")
        axes = {"rows": result.rows.without_added(), "columns": result.columns.without_added()}
        return copy.copy(self)._adopt(
            replace(self._fit, result=replace(result, posterior=result.consensus, base_clusterings=(), **axes))
        )

    @property
    def estimators_(self) -> list[Sampler]:
        """The base fits, without their histories."""
        fits, options = [], self._base.get_params()
        history = {name: values[:0] for name, values in self._fit.history.items()}
        for number in range(len(self._fit.result.base_clusterings)):
            fits.append(type(self._base)(**options))
            fits[-1]._adopt(
                replace(self._fit, options=options, history=history, result=self._fit.result.of_base(number))
            )
        return fits

    @property
    def row_order_(self) -> np.ndarray:
        """As `Mondrian`'s, under a Mondrian consensus of the data or of `Mondrian` fits."""
        return self._nested_partition.order("rows")

    @property
    def column_order_(self) -> np.ndarray:
        """As `row_order_`, for the columns."""
        return self._nested_partition.order("columns")

    @property
    def tree_(self) -> pd.DataFrame:
        """As `Mondrian`'s, where `row_order_` exists."""
        partition = self._nested_partition
        return self._layout.table(partition)

    @property
    def _nested_partition(self) -> Partition:
        if self._layout is None:
            raise AttributeError("Only a Mondrian consensus of the data, or of Mondrian fits, has a tree.")
        return self._partition

    @property
    def _base(self) -> Sampler:
        return NBCC() if self.base is None else self.base

    def _check_options(self) -> None:
        check_choice("consensus", self.consensus, ("grid", "mondrian"))
        check_integer("n_runs", self.n_runs, 2, 1000, required=True)
        if not isinstance(self._base, Sampler):
            raise InputError(
                f"The base must be an LDCC, NBCC or Mondrian instance, which give each row and column one "
                f"label, not {self.base!r}. For labels from other tools, use Ensemble.from_results."
            )
        self._base._validate()
        if self._base.n_chains != 1:
            raise InputError("An ensemble's runs are its chains. Leave the base's n_chains at 1, and set n_runs.")

    def _arranged(self, matrix: Matrix) -> Matrix:
        return self._as_chains()._arranged(matrix)

    def _footprint(self, matrix: Matrix) -> Footprint:
        one = self._as_chains()._footprint(matrix)
        # Every base fit keeps its membership probabilities.
        return replace(one, per_row=one.per_row * (1 + self.n_runs / 3))

    def _as_chains(self) -> Sampler:
        """As chains of one model, the runs share one budget for retained samples."""
        base = self._base._as_sampler() if isinstance(self._base, LDCC) else self._base
        return copy.copy(base).set_params(n_chains=self.n_runs)

    def _compute(self, run: Run, **inputs: Any) -> tuple[EnsembleResult, Steps]:
        base = self._as_chains()
        data = base._prepare(chains.for_any_seed(run), inputs)
        runs = chains.run_chains(run, data, base._chain, self.n_runs, until=0.7)
        fits = [chain for chain, _ in runs]
        coarse = [reported(chain.clustering)[0] for chain in fits]
        finest = [reported(replace(chain.clustering, level=None))[0] for chain in fits]
        labelled = finest if self._chooses_level else coarse

        votes = _votes_of(labelled)
        regions = nested_blocks(votes, labelled) if self.consensus == "mondrian" else None
        labels, samples, _ = self._agree(votes, regions, run.branch(self.n_runs, until=0.75))
        placing = run.branch(self.n_runs + 1, until=0.9)
        place = partial(combining.with_data, data=data, labels=labels, is_nested=self.consensus == "mondrian")
        clustering = self._leveled(placing, data, placing.once("assign all rows", place))
        consensus = stack(placing.repeat("place samples", combining.Placing(data, samples), until=1))
        # The base fits' samples also doubt how many clusters there are, but a mixture's have no labels to go by.
        posterior = stack([chain.posterior for chain in fits])
        doubts = consensus if posterior.rows.is_soft else posterior
        clustering = with_mean_shifts(clustering, doubts, data.summary.family)
        # Predictions are of the finest clusters, which need a consensus of their own if the labels' is not theirs.
        if _n_clusters(labelled) < _n_clusters(finest):
            # Without regions: predictions use every block of the grid, and votes by axis place items better.
            samples = self._agree(_votes_of(finest), None, run.branch(self.n_runs + 2, until=1))[1]
            consensus = stack(placing.repeat("place finest samples", combining.Placing(data, samples)))
        notes = [] if isinstance(base, LDCC) else base._limit_notes(fits[0])
        pooled = chains.result_of(run, data, posterior, clustering, runs, notes)
        return _result(pooled, consensus, _votes_of(coarse), fits), chains.joined_history([steps for _, steps in runs])

    @property
    def _chooses_level(self) -> bool:
        """Whether the consensus is of the finest clusters. Otherwise it is of the level that the base fits report."""
        return self.consensus == "grid" and isinstance(self._base, Hierarchical)

    def _leveled(self, run: Run, data: Data, finest: Clustering) -> Clustering:
        if self._chooses_level:
            return with_level(run, data, finest)
        return at_finest_level(with_level(run, replace(data, wanted={}), finest))

    def _agree(
        self, votes: tuple[Votes, ...], regions: Any, run: Run
    ) -> tuple[list[np.ndarray], tuple[Draws, ...], Steps]:
        """Each axis's consensus labels, the samples, and the steps taken."""
        n_items = sum(map(len, votes))
        schedule = Schedule.of(self.max_iter, None, None, int(np.clip(4e6 / n_items, 20, 200)), 8 * n_items)
        labels, samples = run.iterate(
            "agree", Consensus(votes, self.consensus == "mondrian", schedule, regions=regions)
        )
        return labels, samples, run.history

    def _settings(self, fit: Fit) -> dict[str, Any]:
        return super()._settings(replace(fit, options=self.get_params()))

    def _stored_options(self, seed: int | None) -> dict[str, Any]:
        base = self.base and {"model": type(self.base).__name__, "options": self.base._stored_options(None)}
        return {**super()._stored_options(seed), "base": base}

    @classmethod
    def _from_stored_options(cls, options: dict[str, Any]) -> Self:
        base = options["base"]
        return cls(**{**options, "base": base and model_class(base["model"])(**base["options"])})


def _kind_of(fit: Any) -> tuple:
    """Samples can be pooled only if their statistics mean the same."""
    result = fit._fit.result
    scale = f"{getattr(result.family, 'scale', 1):.4g}"
    batches = result.effects and (result.effects.axis, result.effects.batches.codes.tobytes())
    return type(fit), fit.likelihood_, getattr(result.family, "width", 0), scale, result.units is None, batches


def _n_clusters(fits: Sequence[Partition]) -> int:
    return sum(fit.along(axis).n_clusters for fit in fits for axis in AXES)


def _votes_of(fits: Sequence[Partition]) -> tuple[Votes, ...]:
    return tuple(as_votes(fit.along(axis).labels[:] for fit in fits) for axis in AXES)


def _result(pooled: BayesResult, consensus: Any, votes: tuple[Votes, ...], bases: list[Any]) -> EnsembleResult:
    """`bases` each have a posterior and a clustering."""
    partition = reported(pooled.clustering)[0]
    return EnsembleResult(
        **fields_of(pooled),
        consensus=consensus,
        row_stability=votes[0].stability(partition.rows.labels[:]),
        column_stability=votes[1].stability(partition.columns.labels[:]),
        base_clusterings=tuple(base.clustering for base in bases),
        offsets=np.cumsum([0, *(len(base.posterior.blocks) for base in bases)]),
    )
