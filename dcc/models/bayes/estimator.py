"""What the Bayesian estimators share: chains, and the clustering that they report."""

import logging
from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.validation import check_choice, check_integer, check_number
from dcc.engine.loop import Algorithm, Observer, Steps
from dcc.engine.memory import Footprint
from dcc.engine.runs import run_several
from dcc.engine.session import Engine, Session
from dcc.matrix.matrix import Matrix
from dcc.models.bayes import result as results
from dcc.models.bayes.clustering import Chain
from dcc.models.bayes.data_summary import summarise_data
from dcc.models.bayes.features import join_features
from dcc.models.bayes.items import Data
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.likelihoods.family import FAMILIES
from dcc.models.bayes.posterior import stack
from dcc.models.bayes.predict.rows import RowClusterer
from dcc.models.bayes.schedule import Schedule, potential_scale_reduction
from dcc.results.history import History
from dcc.results.partition import Partition
from dcc.results.result import Fit

_WORRYING_RHAT = 1.2
# Statistics per block, before the data has been seen: five-star ratings have five, a Gaussian three.
_USUAL_WIDTH = 5


class Bayesian(RowClusterer):
    @property
    def row_labels_(self) -> np.ndarray:
        """Each row's likeliest cluster, numbered from the largest down. -1 if nothing is known of the row."""
        return self._fit.result.clustering.rows.labels[:].copy()

    @property
    def column_labels_(self) -> np.ndarray:
        """As `row_labels_`, for the columns."""
        return self._fit.result.clustering.columns.labels[:].copy()

    @property
    def row_probabilities_(self) -> np.ndarray:
        """(rows, row clusters): each row's membership of each cluster."""
        return self._fit.result.clustering.rows.probabilities[:]

    @property
    def column_probabilities_(self) -> np.ndarray:
        """(columns, column clusters): each column's membership of each cluster."""
        return self._fit.result.clustering.columns.probabilities[:]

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
        return fit.options | {"likelihood": fit.result.family and fit.result.family.name}


class Sampler(Bayesian):
    """A model that is fitted by chains on the raw data."""

    likelihood: str
    burn_in: int | None
    n_samples: int | None
    n_chains: int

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

    def _sized_for(self, matrix: Matrix, n_summed: int, n_memberships: int, sample_bytes: int) -> Footprint:
        """For column statistics of `n_summed` row clusters, and `n_memberships` memberships per row."""
        return Footprint(
            per_block_value=40,
            per_block_row=48 * n_memberships,
            per_cached_value=9,
            statistics=8 * _USUAL_WIDTH * n_summed * matrix.shape[1],
            per_row=64 + 12 * n_memberships,
            retained=3 * self.n_chains * self._schedule(200, sample_bytes).n_samples * sample_bytes,
        )

    def _data(self, session: Session, row_features: Any = None, column_features: Any = None) -> Data:
        rows = join_features(row_features, session.matrix.rows, "row_features")
        columns = join_features(column_features, session.matrix.columns, "column_features")
        summary = summarise_data(Engine(session), self.likelihood)
        logging.getLogger("dcc").info("Using the %s likelihood.", summary.family.name)
        return Data(summary, rows, columns, summary.view())

    def _compute(self, session: Session, seed: int, observe: Observer, **features: Any) -> tuple[Any, Steps]:
        data = self._data(session, **features)
        runs = run_several(self._chain(data), session, seed, observe, self.n_chains)
        chains: list[Chain] = [chain for chain, _ in runs]
        best, posterior = (max(chains, key=lambda chain: chain.merit), stack([chain.posterior for chain in chains]))
        return results.BayesResult.of(data, posterior, best.clustering, rhat_of(runs)), joined_history(runs)

    def _notes(self, fit: Fit) -> list[str]:
        if fit.options["n_chains"] == 1 or not fit.result.rhat > _WORRYING_RHAT:
            return []
        return [
            f"The chains do not agree (R-hat {fit.result.rhat:.2f}; near 1 is good). Predictions pool them all, but "
            "the labels are those of the best one. Raise max_iter for steadier labels."
        ]


def rhat_of(runs: list[tuple[Any, Steps]]) -> float:
    traces = [np.array(history["objective"])[np.array(history["stage"]) == "sampling"] for _, history in runs]
    return potential_scale_reduction(traces)


def joined_history(runs: list[tuple[Any, Steps]]) -> Steps:
    histories = [{"chain": [number] * len(history["stage"]), **history} for number, (_, history) in enumerate(runs)]
    return {name: [value for history in histories for value in history[name]] for name in histories[0]}
