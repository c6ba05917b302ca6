"""What every estimator shares: fitting on the engine, results, saving."""

import html
import logging
import warnings
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from dcc._numba.jit import announcing_compilation
from dcc._utils.errors import InputError
from dcc._utils.limits import available_threads
from dcc._utils.progress import wants_progress
from dcc._utils.signals import sigterm_as_interrupt
from dcc._utils.validation import check_choice, check_integer
from dcc.engine import checkpoints, memory, workers
from dcc.engine.checkpoints import CheckpointFolder
from dcc.engine.loop import History, Observer
from dcc.engine.progress import progress_bar
from dcc.engine.session import Engine, Session, chosen_client, open_session
from dcc.io import opening
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names
from dcc.results import labelled
from dcc.results.cocluster import Cocluster
from dcc.results.saving import Provenance, save_fit
from dcc.storage.location import Location, PathLike
from dcc.storage.ownership import Output, check_outside
from dcc.storage.records import record, transient


@record("Fit")
class Fit:
    """All that a fitted model knows. `result` is the model's own record."""

    options: dict[str, Any]
    rows: Names
    columns: Names
    history: dict[str, np.ndarray]
    result: Any
    # The arguments of `dcc.open` that give the matrix again, if it came from a path.
    origin: dict[str, Any] | None = None
    # The store's header has it.
    provenance: Provenance = transient(default=Provenance())


@dataclass(frozen=True)
class Where:
    """Where a fit runs and keeps its files. None of it affects the result."""

    client: Any = None
    n_threads: int | None = None
    scratch: Location | None = None
    checkpoint: Location | None = None

    def check_apart(self, others: Sequence[Location]) -> None:
        """Refuse working folders that would change any of `others`: the inputs, and the output."""
        if self.scratch:
            check_outside(self.scratch, others)
        if self.checkpoint:
            CheckpointFolder(self.checkpoint).files.check_apart(others)


class Model(BaseEstimator, ABC):
    """A scikit-learn estimator whose subclasses hold only their options and their mathematics."""

    random_state: int | None
    max_iter: int | None

    # The arguments of `fit` that carry more data.
    _INPUTS: ClassVar[tuple[str, ...]] = ()

    def fit(
        self,
        X: Any,
        y: None = None,
        *,
        client: Any = None,
        n_threads: int | None = None,
        checkpoint: PathLike | None = None,
        scratch: PathLike | None = None,
        storage_options: dict[str, Any] | None = None,
        progress: bool | None = None,
        **features: pd.DataFrame | None,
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
        checkpoint : path or URL, optional
            A folder to save progress in. If it holds this fit's progress already, the fit resumes.
        scratch : path or URL, optional
            A folder for temporary data that every worker can reach. By default the temporary folder.
        storage_options : dict, optional
            Passed to fsspec for those of `X`, `checkpoint` and `scratch` that are URLs.
        progress : bool, optional
            Show a progress bar. By default only in terminals and notebooks.
        row_features, column_features : DataFrame, optional
            For `NBCC` only.
        """
        if unknown := features.keys() - set(self._INPUTS):
            raise InputError(f"{min(unknown)} does not apply to {type(self).__name__}.fit.")
        self._checked_seed()
        matrix = opening.open(X, storage_options=storage_options, progress=progress)
        for note in matrix.notes:
            warnings.warn(note, stacklevel=2)
        folders = (None if path is None else Location.of(path, storage_options) for path in (scratch, checkpoint))
        notice = announcing_compilation() if wants_progress(progress) else nullcontext()
        with notice, progress_bar(type(self).__name__, progress) as show:
            self._fit_matrix(matrix, Where(client, n_threads, *folders), show, features)
        for message in self._warnings():
            warnings.warn(message, stacklevel=2)
        return self

    def _fit_matrix(self, matrix: Matrix, where: Where, observe: Observer, features: dict[str, Any]) -> None:
        seed, matrix = self._checked_seed(), self._arranged(matrix)
        where.check_apart(matrix.inputs)
        for opened in matrix.opened:
            opened.check()
        rows, columns = matrix.rows.loaded(), matrix.columns.loaded()
        need, resources = self._memory(matrix, where)
        memory.check_fits(need, *resources)
        logging.getLogger("dcc").info("Predicted peak memory: %s.", need.peak(*resources))
        with sigterm_as_interrupt(), ExitStack() as stack:
            stack.enter_context(workers.scheduler_errors(chosen_client(where.client, where.n_threads)))
            if where.checkpoint:
                stack.enter_context(CheckpointFolder(where.checkpoint).locked())
            session = stack.enter_context(
                open_session(matrix, where.client, where.n_threads, where.scratch, where.checkpoint)
            )
            if where.checkpoint:
                checkpoint = CheckpointFolder(where.checkpoint).claim(self._identity(session, features), seed)
                session, seed = replace(session, checkpoint=checkpoint), checkpoint.seed
                if session.client and matrix.n_blocks > 1:
                    workers.check_visible(session.client, where.checkpoint, "Choose storage that the workers share.")
            result, history = self._compute(session, seed, observe, **features)
        provenance = Provenance(matrix.inputs, session.fingerprint)
        table = history_table(history)
        self._adopt(Fit(self._stored_options(), rows, columns, table, result, matrix.origin, provenance))

    def _memory(self, matrix: Matrix, where: Where) -> tuple[memory.Need, tuple[int, int]]:
        """The fit's need, and the memory limit and threads of whoever will sweep."""
        check_integer("n_threads", where.n_threads, 1)
        client = chosen_client(where.client, where.n_threads)
        threads = min(where.n_threads or available_threads(), matrix.n_blocks)
        with workers.scheduler_errors(client):
            if client is not None:
                if matrix.n_blocks > 1:
                    workers.wait_for_any(client)
                workers.check_versions(client)
            resources = memory.worker_resources(client if matrix.n_blocks > 1 else None, threads)
        return memory.Need.of(self._footprint(matrix), matrix), resources

    def _identity(self, session: Session, features: dict[str, Any]) -> dict[str, Any]:
        """What a checkpoint must share with this fit."""
        tables = {name: table.to_csv() for name, table in features.items() if hasattr(table, "to_csv")}
        return {
            "model": type(self).__name__,
            **self._stored_options(),
            "shape": "{} x {}".format(*session.matrix.shape),
            "blocks": session.matrix.n_blocks,
            "data": zlib.crc32(np.array(Engine(session).sweep(checkpoints.checksum).statistics).data),
            "features": zlib.crc32(repr(sorted(tables.items())).encode()),
        }

    def save(self, path: PathLike, *, overwrite: bool = False, storage_options: dict[str, Any] | None = None) -> None:
        """Store the fit as Zarr, for `dcc.load`. An existing one is replaced only with `overwrite=True`."""
        location, provenance = Location.of(path, storage_options), self._fit.provenance
        # A loaded fit may be saved over its own store.
        inputs = provenance.inputs if location == provenance.store else provenance.locations
        self._save_to(Output.claim(location, inputs=inputs, overwrite=overwrite))

    def _save_to(self, output: Output) -> None:
        save_fit(output, type(self).__name__, self._fit, self._fit.provenance)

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

    def to_pandas(self, axis: str = "rows") -> pd.DataFrame:
        """What the fit says of each of the "rows" or "columns", beside their annotations.

        `cluster` is the label, or for PONEOCC the best co-cluster that holds the item; -1 is none. Bayesian
        models add its `probability`. PONEOCC adds a column per co-cluster: 1 in, -1 in and mirrored, 0 out.
        """
        check_choice("axis", axis, ("rows", "columns"))
        names = getattr(self._fit, axis)
        results, described = pd.DataFrame(self._memberships(axis), names.index), names.table()
        renamed = {heading: f"input_{heading}" for heading in results}
        return pd.concat([results, described.rename(columns=renamed)], axis=1)

    def to_xarray(self, axis: str = "rows") -> Any:
        """The labels of a cube's "rows" or "columns", as a DataArray on its coordinates. Skipped pixels are -1.

        PONEOCC's co-clusters overlap, so they get a dimension of their own, with values as in `to_pandas`.
        """
        check_choice("axis", axis, ("rows", "columns"))
        return labelled.on_coordinates(getattr(self._fit, axis), self._memberships(axis))

    def annotate(self, adata: Any, *, key: str = "dcc", rows: str | None = None) -> None:
        """Write `to_pandas`'s results into `obs` and `var` of an AnnData, and the summary into `uns[key]`.

        Items are matched by name, so a transposed fit and a subset work too. `rows` says whether the fit's rows
        are "obs" or "var", where the names cannot tell.
        """
        check_choice("rows", rows, (None, "obs", "var"))
        axes = [pd.DataFrame(self._memberships(axis), getattr(self._fit, axis).index) for axis in ("rows", "columns")]
        labelled.into_anndata(adata, axes, {"model": repr(self), "summary": self.summary()}, key, rows)

    @abstractmethod
    def _memberships(self, axis: str) -> dict[str, np.ndarray]:
        """The columns of `to_pandas`."""

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """A table with one line per co-cluster."""

    @abstractmethod
    def _check_options(self) -> None: ...

    @abstractmethod
    def _compute(self, session: Session, seed: int, observe: Observer) -> tuple[Any, History]:
        """The model's own result, and the history of its fit."""

    @abstractmethod
    def _footprint(self, matrix: Matrix) -> memory.Footprint: ...

    def _repr_html_(self) -> str:  # type: ignore[override]
        title = f"<p><code>{html.escape(repr(self))}</code></p>"
        if not self.__sklearn_is_fitted__():
            return f"{title}<p>Not fitted yet.</p>"
        table = self.summary()
        size = f"{self._fit.rows.size:,} x {self._fit.columns.size:,}"
        lines = table.to_html(max_rows=12, float_format="{:.4g}".format)
        return f"{title}<p>{len(table):,} co-clusters in {size}</p>{lines}"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _checked_seed(self) -> int:
        """Check every option, and map_assignment the seed."""
        check_integer("random_state", self.random_state, 0)
        check_integer("max_iter", self.max_iter, 1)
        self._check_options()
        return int(np.random.default_rng().integers(2**63) if self.random_state is None else self.random_state)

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
