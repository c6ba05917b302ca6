"""What the Bayesian estimators share: chains, and the clustering that they report."""

import copy
import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer, check_number
from dcc.engine.loop import Algorithm, Observer, Steps
from dcc.engine.memory import Footprint
from dcc.engine.runs import run_several
from dcc.engine.session import Engine, Session
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import counted
from dcc.models.bayes import result as results
from dcc.models.bayes.clustering import Chain, Clustering
from dcc.models.bayes.convergence import disagreement_notes, drift_notes
from dcc.models.bayes.data_summary import summarise_data
from dcc.models.bayes.features import join_features
from dcc.models.bayes.intervals import with_mean_shifts
from dcc.models.bayes.items import Data
from dcc.models.bayes.levels.choosing import with_level
from dcc.models.bayes.levels.notes import level_notes
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.likelihoods.family import FAMILIES
from dcc.models.bayes.posterior import stack
from dcc.models.bayes.predict.rows import RowClusterer
from dcc.models.bayes.residuals import with_adapted_likelihood
from dcc.models.bayes.schedule import Schedule, potential_scale_reduction
from dcc.models.bayes.transposing import swapped_counts, transposed_chain, transposed_observer
from dcc.models.bayes.warm_start import WarmStart, earlier_fit
from dcc.models.start.row_sample import MANY_COLUMNS, is_wide
from dcc.results.fit import Fit
from dcc.results.history import History
from dcc.results.partition import AXES, Partition

# Statistics per block, before the data has been seen: five-star ratings have five, a Gaussian three.
_USUAL_WIDTH = 5
# Per column, in the first pass and in the spectral start.
_SURVEY_BYTES = 100


class Bayesian(RowClusterer):
    @property
    def row_labels_(self) -> np.ndarray:
        """Each row's cluster, numbered from the largest down. -1 if nothing is known of the row."""
        return self._partition.rows.labels[:].copy()

    @property
    def column_labels_(self) -> np.ndarray:
        """As `row_labels_`, for the columns. In a fit of counts, each has the number of its partner row cluster."""
        return self._partition.columns.labels[:].copy()

    @property
    def row_probabilities_(self) -> np.ndarray:
        """(rows, row clusters): each row's membership of each cluster."""
        return self._partition.rows.probabilities[:]

    @property
    def column_probabilities_(self) -> np.ndarray:
        """(columns, column clusters): each column's membership of each cluster."""
        return self._partition.columns.probabilities[:]

    @property
    def likelihood_(self) -> str | None:
        """The likelihood that was used, which "auto" chose."""
        return self._fit.result.family and self._fit.result.family.name

    @property
    def classes_(self) -> np.ndarray:
        """The values of a categorical or Bernoulli fit, in the order of `predict_proba`."""
        if not isinstance(self._fit.result.family, Categorical):
            raise AttributeError("Only categorical and bernoulli fits have classes_.")
        return self._fit.result.family.classes

    @property
    def rhat_(self) -> float:
        """Split R-hat of the objective after burn-in: near 1 if the chains agree. NaN if nothing was sampled."""
        return self._fit.result.rhat

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """One line per co-cluster: its size, its mean with a credible interval, and its other parameters."""
        check_number("level", level, "(0, 1)", required=True)
        return self._fit.result.partition(level).summary()

    def _structure(self, fit: Fit) -> Partition:
        return fit.result.partition()

    def _history(self, fit: Fit) -> History:
        is_burn_in = (fit.history["stage"] == "burn-in") & (fit.history["chain"] == 0)
        return History(fit.history, burn_in=int(is_burn_in.sum()))

    def _settings(self, fit: Fit) -> dict[str, Any]:
        settings, finest = {"likelihood": fit.result.family and fit.result.family.name}, fit.result.clustering
        if finest.level:
            settings["finest level"] = f"{finest.rows.n_clusters} x {finest.columns.n_clusters} clusters"
        return fit.options | settings

    def _notes(self, fit: Fit) -> list[str]:
        on_features = (*fit.result.rows.features.notes, *fit.result.columns.features.notes)
        return [*on_features, *fit.result.notes, *level_notes(fit.result.clustering)]


class Sampler(Bayesian):
    """A model that is fitted by chains on the raw data."""

    likelihood: str
    burn_in: int | None
    n_samples: int | None
    n_chains: int

    _STARTS_ON_SAMPLE: ClassVar[bool] = False
    # Whether a wide matrix is fitted as its transpose.
    _transposes: bool = False
    # Whether many columns are updated on the workers, and need no statistics of their own.
    _SWEEPS_COLUMNS: ClassVar[bool] = True

    @abstractmethod
    def _chain(self, data: Data) -> Algorithm:
        """An algorithm whose result is a `Chain`."""

    def _check_options(self) -> None:
        check_choice("likelihood", self.likelihood, ("auto", *FAMILIES))
        check_integer("burn_in", self.burn_in, 0)
        check_integer("n_samples", self.n_samples, 1, 10**5)
        check_integer("n_chains", self.n_chains, 1, 1000, required=True)
        self._schedule(2, 1)

    def _schedule(self, usual_sweeps: float, sample_bytes: int) -> Schedule:
        return Schedule.of(self.max_iter, self.burn_in, self.n_samples, int(usual_sweeps), sample_bytes * self.n_chains)

    def _is_fitted_transposed(self, matrix: Matrix) -> bool:
        return self._transposes and is_wide(matrix.shape)

    def _swept_shape(self, matrix: Matrix) -> tuple[int, int]:
        return matrix.shape[::-1] if self._is_fitted_transposed(matrix) else matrix.shape

    def _sized_for(self, matrix: Matrix, n_summed: int, n_memberships: int, sample_bytes: int) -> Footprint:
        """For column statistics of `n_summed` row clusters, and `n_memberships` memberships per row."""
        n_rows, n_columns = self._swept_shape(matrix)
        n_items = n_rows
        if n_columns > MANY_COLUMNS and self._SWEEPS_COLUMNS:
            n_items, n_summed = n_rows + n_columns, 0
        return Footprint(
            per_block_value=40,
            per_block_row=48 * n_memberships,
            per_cached_value=9,
            statistics=max(8 * _USUAL_WIDTH * n_summed * n_columns, _SURVEY_BYTES * matrix.shape[1]),
            per_row=(64 + 12 * n_memberships) * n_items / matrix.shape[0],
            retained=3 * self.n_chains * self._schedule(200, sample_bytes).n_samples * sample_bytes,
        )

    def _data(self, session: Session, **inputs: Any) -> Data:
        """`inputs` are the further arguments of `fit`."""
        engine = Engine(session)
        return self._ready(session, engine, self._summarised(session, engine, inputs, "rows"))

    def _summarised(self, session: Session, engine: Engine, inputs: dict[str, Any], long_axis: str) -> Data:
        rows = join_features(inputs.get("row_features"), session.matrix.rows, "row_features")
        columns = join_features(inputs.get("column_features"), session.matrix.columns, "column_features")
        init = inputs.get("init")
        start = None if init is None else WarmStart.of(earlier_fit(init, type(self)), session.matrix)
        # Earlier checkpoints are of chains of a fixed length.
        is_adaptive = session.format_version >= 6 and (self.max_iter, self.burn_in) == (None, None)
        sampled_axis = long_axis if is_adaptive and self._STARTS_ON_SAMPLE else None
        summary = summarise_data(engine, self.likelihood, session.format_version == 1, sampled_axis)
        logging.getLogger("dcc").info("Using the %s likelihood.", summary.family.name)
        data = Data(summary, rows, columns, summary.view(), start=start, is_adaptive=is_adaptive)
        self._wanted(data)
        return data

    def _ready(self, session: Session, engine: Engine, data: Data) -> Data:
        if session.format_version == 1:
            return data
        return replace(with_adapted_likelihood(engine, replace(data, start=None)), start=data.start)

    def _wanted(self, data: Data) -> dict[str, int]:
        """By axis, the numbers of clusters that were given. An impossible one is refused."""
        return {}

    def _as_sampler(self) -> "Sampler":
        """As an ensemble runs it."""
        return self

    def _leveled(self, engine: Engine, data: Data, finest: Clustering) -> Clustering:
        """With the level to report."""
        return with_level(engine, data, finest, {})

    def _to_report(self, engine: Engine, data: Data, chain: Chain) -> Clustering:
        return with_mean_shifts(self._leveled(engine, data, chain.clustering), chain.posterior, data.summary.family)

    def _limit_notes(self, chain: Chain, data: Data) -> list[str]:
        """On any cap that has bound."""
        return []

    def _run_chains(
        self, data: Data, session: Session, seed: int, observe: Observer
    ) -> tuple[list[Chain], list[tuple[Any, Steps]]]:
        runs, chains = run_several(self._chain(data), session, seed, observe, self.n_chains), []
        for number, (chain, _) in enumerate(runs):
            engine = Engine(session, seed, (self.n_chains + 2, number))
            chains.append(replace(chain, clustering=self._to_report(engine, data, chain)))
        return chains, runs

    def _run_transposed(
        self, session: Session, seed: int, observe: Observer, inputs: dict[str, Any]
    ) -> tuple[Data, list[Chain], list[tuple[Any, Steps]]]:
        """The data is summarised as it was given, so that notes and errors name the user's axes."""
        engine = Engine(session)
        data, across = self._summarised(session, engine, inputs, "columns").transposed, session.transposed()
        across = replace(across, matrix=self._arranged(across.matrix))
        model = copy.copy(self).set_params(**swapped_counts(self.get_params(deep=False)))
        data = model._ready(across, engine.transposed(), data)
        chains, runs = model._run_chains(data, across, seed, transposed_observer(observe))
        chains = [transposed_chain(chain) for chain in chains]
        return (
            data.transposed,
            chains,
            [(chain, swapped_counts(run[1])) for chain, run in zip(chains, runs, strict=True)],
        )

    def _compute(self, session: Session, seed: int, observe: Observer, **inputs: Any) -> tuple[Any, Steps]:
        if session.format_version >= 7 and self._is_fitted_transposed(session.matrix):
            data, chains, runs = self._run_transposed(session, seed, observe, inputs)
        else:
            data = self._data(session, **inputs)
            chains, runs = self._run_chains(data, session, seed, observe)
        best, posterior = max(chains, key=lambda chain: chain.merit), stack([chain.posterior for chain in chains])
        notes = self._limit_notes(best, data) + drift_notes(best)
        if len(chains) > 1:
            notes += disagreement_notes(chains)
        result = results.BayesResult.of(data, posterior, best.clustering, rhat_of(runs), notes)
        return replace(result, absent=session.matrix.absent), joined_history(runs)


def wanted_numbers(n_row_clusters: int | None, n_column_clusters: int | None, shape: Sequence[int]) -> dict[str, int]:
    """By axis, the numbers of clusters that were given. `shape` is the most that there can be."""
    wanted = {}
    for axis, number, size in zip(AXES, (n_row_clusters, n_column_clusters), shape, strict=True):
        if number is not None and number > size:
            raise InputError(f"n_{axis[:-1]}_clusters={number} is too many for {counted(size, axis[:-1])} with data.")
        if number is not None:
            wanted[axis] = number
    return wanted


def rhat_of(runs: list[tuple[Any, Steps]]) -> float:
    traces = [np.array(history["objective"])[np.array(history["stage"]) == "sampling"] for _, history in runs]
    return potential_scale_reduction(traces)


def joined_history(runs: list[tuple[Any, Steps]]) -> Steps:
    histories = [{"chain": [number] * len(history["stage"]), **history} for number, (_, history) in enumerate(runs)]
    return {name: [value for history in histories for value in history[name]] for name in histories[0]}
