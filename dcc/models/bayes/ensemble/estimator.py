"""`dcc.Ensemble`."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer
from dcc.engine.loop import Observer, Report, Steps, run
from dcc.engine.memory import Footprint
from dcc.engine.runs import run_several
from dcc.engine.session import Engine, Session, open_session
from dcc.io import opening
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names
from dcc.models.base import Seed, history_table
from dcc.models.bayes.clustering import Clustering
from dcc.models.bayes.ensemble import combining
from dcc.models.bayes.ensemble.combining import EnsembleResult
from dcc.models.bayes.ensemble.consensus import Consensus, Draws, Votes
from dcc.models.bayes.ensemble.inputs import as_votes, read_bases
from dcc.models.bayes.estimator import Bayesian, Sampler, joined_history, rhat_of
from dcc.models.bayes.features import Features
from dcc.models.bayes.nbcc.estimator import NBCC
from dcc.models.bayes.posterior import stack
from dcc.models.bayes.result import AxisModel, BayesResult
from dcc.models.bayes.schedule import Schedule
from dcc.models.registry import model_class
from dcc.results.result import Fit, Provenance
from dcc.results.structure import Structure
from dcc.storage.records import fields_of

_BASE_SHARE_OF_WORK = 0.9


class Ensemble(Bayesian):
    """The Bayesian consensus of a base model run from several starts.

    Labels, `coclusters_` and `summary()` are the consensus's. Predictions average the base fits, which is
    usually best; `consensus_` is a model that predicts from the consensus instead.

    Parameters
    ----------
    base : LDCC, NBCC or Mondrian, optional
        An `NBCC()` by default. Its own `random_state` is not used.
    n_runs : int, default 8
    consensus : {"grid", "mondrian"}, default "grid"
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

    def __init__(
        self,
        base: Sampler | None = None,
        *,
        n_runs: int = 8,
        consensus: str = "grid",
        max_iter: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.base = base
        self.n_runs = n_runs
        self.consensus = consensus
        self.max_iter = max_iter
        self.random_state = random_state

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
        seed = model._draw_seed()
        with open_session(opening.open(bases.votes[0].labels), n_threads=1) as session:
            clustering, _, history = model._agree(bases.votes, session, seed, lambda report: None)
        runs, fits = [(None, history)], bases.fits
        parts = [fit._fit.result for fit in fits]
        if len({(type(fit), fit.likelihood_) for fit in fits}) == 1 and isinstance(fits[0], Sampler):
            model.base = type(fits[0])(**fits[0].get_params())
            rows, columns = (
                replace(axis.without_added(), features=Features()) for axis in (parts[0].rows, parts[0].columns)
            )
            posterior = stack([part.posterior for part in parts])
            pooled = replace(
                parts[0], rows=rows, columns=columns, posterior=posterior, clustering=clustering, rhat=rhat_of(runs)
            )
        else:
            parts, axis = [], AxisModel(np.empty(0), Features(), Names(0))
            pooled = BayesResult(None, axis, axis, None, clustering, rhat_of(runs), None)
        result, table = _result(pooled, None, bases.votes, parts), history_table(joined_history(runs))
        provenance = Provenance(bases.inputs)
        return model._adopt(
            Fit(model._stored_options(seed), bases.names[0], bases.names[1], table, result, None, provenance)
        )

    @property
    def row_stability_(self) -> np.ndarray:
        """Per row, the share of base fits that put it with most of its consensus cluster."""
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
        """As `Mondrian`'s, under a Mondrian consensus that was fitted to the data."""
        return self._nested_partition.order("rows")

    @property
    def column_order_(self) -> np.ndarray:
        """As `row_order_`, for the columns."""
        return self._nested_partition.order("columns")

    @property
    def tree_(self) -> pd.DataFrame:
        """As `Mondrian`'s, under a Mondrian consensus that was fitted to the data."""
        partition = self._nested_partition
        return self._fit.result.clustering.layout.table(partition)

    @property
    def _nested_partition(self) -> Structure:
        if self._fit.result.clustering.layout is None:
            raise AttributeError("Only a Mondrian consensus that was fitted to the data has a tree.")
        return self.result_.structure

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
        return self._base._arranged(matrix)

    def _footprint(self, matrix: Matrix) -> Footprint:
        one = self._as_chains()._footprint(matrix)
        # Every base fit keeps its membership probabilities.
        return replace(one, per_row=one.per_row * (1 + self.n_runs / 3))

    def _as_chains(self) -> Sampler:
        """As chains of one model, the runs share one budget for retained samples."""
        return copy.copy(self._base).set_params(n_chains=self.n_runs)

    def _compute(self, session: Session, seed: int, observe: Observer) -> tuple[Any, Steps]:
        def during(start: float, end: float) -> Observer:
            return lambda report: observe(
                Report(report.stage, report.objective, start + (end - start) * report.fraction)
            )

        base = self._as_chains()
        data = base._data(session)
        runs = run_several(base._chain(data), session, seed, during(0, _BASE_SHARE_OF_WORK), self.n_runs)
        chains = [chain for chain, _ in runs]
        votes = tuple(
            as_votes(getattr(chain.clustering, axis).labels for chain in chains) for axis in ("rows", "columns")
        )
        clustering, samples, _ = self._agree(votes, session, seed, during(_BASE_SHARE_OF_WORK, 1))
        engine = Engine(session, seed, (self.n_runs + 1, 0))
        clustering = combining.with_data(engine, data, clustering, self.consensus == "mondrian")
        pooled = BayesResult.of(data, stack([chain.posterior for chain in chains]), clustering, rhat_of(runs))
        consensus = combining.consensus_posterior(engine, data, samples)
        return _result(pooled, consensus, votes, chains), joined_history(runs)

    def _agree(
        self, votes: tuple[Votes, ...], session: Session, seed: int, observe: Observer
    ) -> tuple[Clustering, tuple[Draws, ...], Steps]:
        n_items = sum(map(len, votes))
        schedule = Schedule.of(self.max_iter, None, None, int(np.clip(4e6 / n_items, 20, 200)), 8 * n_items)
        sampler = Consensus(votes, self.consensus == "mondrian", schedule)
        (assignments, samples), history = run(sampler, session, seed, observe, self.n_runs)
        return combining.grid_clustering(*assignments), samples, history

    def _settings(self, fit: Fit) -> dict[str, Any]:
        return self.get_params() | {"likelihood": super()._settings(fit)["likelihood"]}

    def _stored_options(self, seed: int | None) -> dict[str, Any]:
        base = self.base and {"model": type(self.base).__name__, "options": self.base._stored_options(None)}
        return {**super()._stored_options(seed), "base": base}

    @classmethod
    def _from_stored_options(cls, options: dict[str, Any]) -> Self:
        base = options["base"]
        return cls(**{**options, "base": base and model_class(base["model"])(**base["options"])})


def _result(pooled: BayesResult, consensus: Any, votes: tuple[Votes, ...], bases: list[Any]) -> EnsembleResult:
    """`bases` each have a posterior and a clustering."""
    return EnsembleResult(
        **fields_of(pooled),
        consensus=consensus,
        row_stability=votes[0].stability(pooled.clustering.rows.labels),
        column_stability=votes[1].stability(pooled.clustering.columns.labels),
        base_clusterings=tuple(base.clustering for base in bases),
        offsets=np.cumsum([0, *(len(base.posterior.blocks) for base in bases)]),
    )
