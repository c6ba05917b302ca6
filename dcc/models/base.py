"""What every estimator shares: fitting on the engine, results, saving."""

import warnings
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from dcc.engine.loop import History
from dcc.engine.progress import progress_bar
from dcc.engine.runs import Observer
from dcc.engine.session import Session, open_session
from dcc.matrix import opening
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names
from dcc.options import check_integer
from dcc.results.cocluster import Cocluster
from dcc.results.saving import save_fit
from dcc.storage.location import Location, PathLike
from dcc.storage.records import record


@record
class Fit:
    """All that a fitted model knows. `result` is the model's own record."""

    options: dict[str, Any]
    rows: Names
    columns: Names
    history: dict[str, np.ndarray]
    result: Any


class Model(BaseEstimator, ABC):
    """A scikit-learn estimator whose subclasses hold only their options and their mathematics."""

    random_state: int | None
    max_iter: int | None

    def fit(
        self,
        X: Any,
        y: None = None,
        *,
        client: Any = None,
        n_threads: int | None = None,
        scratch: PathLike | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Find the co-clusters of `X`. The result is the same wherever it is computed.

        Parameters
        ----------
        X : anything that `dcc.open` takes
        y : ignored
        client : distributed.Client, optional
            The cluster to run on. By default the active client if there is one, or else threads.
        n_threads : int, optional
            Run on this many threads of this process. By default, one per core.
        scratch : path or URL, optional
            A folder for temporary data that every worker can reach. By default the temporary folder.
        progress : bool, optional
            Show a progress bar. By default only in terminals and notebooks.
        """
        return self._fit_with({}, X, client=client, n_threads=n_threads, scratch=scratch, progress=progress)

    def _fit_with(
        self,
        inputs: dict[str, Any],
        X: Any,
        *,
        client: Any = None,
        n_threads: int | None = None,
        scratch: PathLike | None = None,
        progress: bool | None = None,
    ) -> Self:
        seed = self._checked_seed()
        matrix = self._arranged(opening.open(X))
        for note in matrix.notes:
            warnings.warn(note, stacklevel=3)
        with (
            open_session(matrix, client, n_threads, Location.of(scratch) if scratch else None) as session,
            progress_bar(type(self).__name__, progress) as show,
        ):
            result, history = self._compute(session, seed, show, **inputs)
        rows, columns = (Names(names.size, _loaded(names.labels)) for names in (matrix.rows, matrix.columns))
        self._adopt(Fit(self._stored_options(), rows, columns, history_table(history), result))
        for message in self._warnings():
            warnings.warn(message, stacklevel=3)
        return self

    def save(
        self, path: PathLike, *, overwrite: bool = False, storage_options: dict[str, Any] | None = None
    ) -> None:
        """Store the fit as Zarr, for `dcc.load`. An existing one is replaced only with `overwrite=True`."""
        save_fit(Location.of(path, storage_options), type(self).__name__, self._fit, overwrite)

    @cached_property
    def coclusters_(self) -> list[Cocluster]:
        """The co-clusters found, best first."""
        return self._coclusters()

    @property
    def history_(self) -> pd.DataFrame:
        """The stage and the objective after each step of the fit."""
        return pd.DataFrame(self._fit.history).rename_axis("step")

    @property
    def n_iter_(self) -> int:
        """How many iterations the fit took."""
        return len(self._fit.history["stage"])

    @property
    def row_names_(self) -> pd.Index:
        """The names of the fitted matrix's rows."""
        return self._fit.rows.index

    @property
    def column_names_(self) -> pd.Index:
        """The names of the fitted matrix's columns."""
        return self._fit.columns.index

    @property
    def biclusters_(self) -> tuple[np.ndarray, np.ndarray]:
        """scikit-learn's dense indicators, of shapes (co-clusters, rows) and (co-clusters, columns)."""
        rows = np.zeros((len(self.coclusters_), self._fit.rows.size), bool)
        columns = np.zeros((len(self.coclusters_), self._fit.columns.size), bool)
        for number, cocluster in enumerate(self.coclusters_):
            rows[number, cocluster.rows] = columns[number, cocluster.columns] = True
        return rows, columns

    def get_indices(self, i: int) -> tuple[np.ndarray, np.ndarray]:
        """The row and column positions of co-cluster `i`."""
        return self.coclusters_[i].rows, self.coclusters_[i].columns

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """A table with one line per co-cluster."""

    @abstractmethod
    def _check_options(self) -> None: ...

    @abstractmethod
    def _compute(self, session: Session, seed: int, observe: Observer) -> tuple[Any, History]:
        """The model's own result, and the history of its fit."""

    def _checked_seed(self) -> int:
        """Check every option, and settle the seed."""
        check_integer("random_state", self.random_state, 0)
        check_integer("max_iter", self.max_iter, 1)
        self._check_options()
        return int(
            np.random.default_rng().integers(2**63) if self.random_state is None else self.random_state
        )

    def _stored_options(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    @classmethod
    def _from_stored_options(cls, options: dict[str, Any]) -> Self:
        return cls(**options)

    def _arranged(self, matrix: Matrix) -> Matrix:
        """The matrix in the blocks that suit this model."""
        return matrix

    @abstractmethod
    def _coclusters(self) -> list[Cocluster]: ...

    @abstractmethod
    def _warnings(self) -> list[str]:
        """What the user should know about the finished fit."""

    @property
    def _fit(self) -> Fit:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    def _adopt(self, fit: Fit) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._fitted = fit

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")


def history_table(history: History) -> dict[str, np.ndarray]:
    return {name: np.array(values, object if name == "stage" else None) for name, values in history.items()}


def _loaded(labels: Any) -> np.ndarray | None:
    """Names in memory, so that the fit outlives the matrix's store."""
    return None if labels is None else labels[:]
