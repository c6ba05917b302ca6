"""The base of every estimator: fitting on the engine."""

import copy
import logging
import warnings
import zlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from dcc._numba.jit import announcing_compilation
from dcc._utils.errors import InputError
from dcc._utils.limits import available_threads
from dcc._utils.progress import wants_progress
from dcc._utils.signals import sigterm_as_interrupt
from dcc._utils.validation import check_integer
from dcc.engine import checkpoints, memory, workers
from dcc.engine.arithmetic import mixture_notes
from dcc.engine.checkpoints import CheckpointFolder
from dcc.engine.compiling import compiling_uninterrupted
from dcc.engine.computed_copy import ready_to_fit
from dcc.engine.progress import progress_bar
from dcc.engine.session import Engine, Session, chosen_client, open_session
from dcc.engine.stages import Observer, Run, Steps
from dcc.io.backing import inputs_of
from dcc.matrix.batches import Batches
from dcc.matrix.digest import Digest
from dcc.matrix.folding import has_layers
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES
from dcc.matrix.steps import ValueStep
from dcc.models.batches.notes import batch_notes
from dcc.models.batches.survey import with_batches
from dcc.models.continuing import continued
from dcc.prepare import opening
from dcc.prepare.views import is_mixed
from dcc.results.accessors import ResultAccessors
from dcc.results.fit import Fit
from dcc.results.history import History
from dcc.results.naming import with_more_names
from dcc.results.new_data import named_like
from dcc.results.result import Result
from dcc.results.structure import Structure
from dcc.storage.location import Location, PathLike
from dcc.storage.ownership import check_outside
from dcc.storage.spill import spilling_to

# The last two give a new seed for each fit.
Seed = int | None | np.random.RandomState | np.random.Generator


BATCH_INPUTS = ("row_batches", "column_batches")


@dataclass(frozen=True)
class Where:
    """Where a fit runs and keeps its files."""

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


class Model(ResultAccessors, BaseEstimator):
    """A scikit-learn estimator. A subclass holds its options and `_compute`; the other hooks have defaults."""

    random_state: Seed
    max_iter: int | None

    # The arguments of `fit` that carry more data.
    _INPUTS: ClassVar[tuple[str, ...]] = ()
    _TAKES_VIEWS: ClassVar[bool] = False

    @abstractmethod
    def _compute(self, run: Run) -> tuple[Any, Steps]:
        """The stages of a fit. Returns a record of what was found, and the history."""

    def _check_options(self) -> None:
        """Raise an `InputError` for an option that cannot be used."""

    def _open(self, X: Any, **options: Any) -> Matrix:
        matrix = opening.open(X, **options)
        if has_layers(matrix.columns):
            raise InputError(
                f"{type(self).__name__} clusters rows and columns, but this matrix has layers too. "
                "Use Triclustering, or move the layers' dimensions to column_dims=."
            )
        if is_mixed(matrix) and not self._TAKES_VIEWS:
            raise InputError(
                f"{type(self).__name__} has one likelihood, and this table has both numbers and categories. Use NBCC."
            )
        return matrix

    def _arranged(self, matrix: Matrix) -> Matrix:
        """The matrix in the blocks that suit this model."""
        return matrix

    def _footprint(self, matrix: Matrix) -> memory.Footprint:
        """By default, that of a few copies of a block, and of a few numbers per row and column."""
        return memory.Footprint(
            per_block_value=24, per_block_row=256, per_cached_value=8, statistics=512 * matrix.shape[1], per_row=64
        )

    def _structure(self, fit: Fit) -> Structure:
        """The co-clusters, for a model whose record is not itself a `Partition` or `Overlapping`."""
        return fit.result

    def _history(self, fit: Fit) -> History:
        return History(fit.history)

    def _settings(self, fit: Fit) -> dict[str, Any]:
        """The options as they were used."""
        return dict(fit.options)

    def _notes(self, fit: Fit) -> list[str]:
        """What the user should know about the finished fit."""
        return []

    @property
    def _are_rows_blurred(self) -> bool:
        """Whether the fit's row clusters overlap too much to recur."""
        return False

    def _reading(self, fit: Fit) -> ValueStep | None:
        """What the model makes of the matrix, if it does not take the values as they are."""
        return None

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        client: Any = None,
        n_threads: int | None = None,
        checkpoint: PathLike | None = None,
        scratch: PathLike | None = None,
        storage_options: dict[str, Any] | None = None,
        progress: bool | None = None,
        **features: Any,
    ) -> Self:
        """Find the co-clusters of `X`. The result does not depend on the number of threads or workers.

        Parameters
        ----------
        X : anything that `dcc.open` takes
            `NBCC` also takes several on the same rows, as a dictionary by name or as a MuData.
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
        **features
            `row_features` and `column_features` are DataFrames, for `NBCC` and `Recommender`. For those and `LDCC`,
            `init` is a fitted model of the same kind to start from. Items are matched by name, and may be new.
            `row_batches` or `column_batches` says which donor, plate or month each item is from, so that this does
            not decide the clusters. It is the heading of an annotation, a Series by name, or a label for each item.
            Dates also give "month" and "season". `PONEOCC` takes only `column_batches`, and `Recommender` neither.
        """
        if unknown := features.keys() - set(self._INPUTS):
            raise InputError(f"{min(unknown)} does not apply to {type(self).__name__}.fit.")
        self._validate()
        folders = (None if path is None else Location.of(path, storage_options) for path in (scratch, checkpoint))
        where = Where(client, n_threads, *folders)
        where.check_apart(inputs_of(X, storage_options))
        with spilling_to(where.scratch):
            matrix = self._open(X, storage_options=storage_options, progress=progress)
        for note in matrix.notes:
            warnings.warn(note, stacklevel=2)
        notice = announcing_compilation() if wants_progress(progress) else nullcontext()
        with notice, progress_bar(type(self).__name__, progress) as show:
            self._fit_matrix(matrix, where, show, features)
        for message in self.result_.notes:
            warnings.warn(message, stacklevel=2)
        return self

    def _fit_matrix(self, matrix: Matrix, where: Where, observe: Observer, features: dict[str, Any]) -> None:
        # Workers that take whole runs are sent the model, and need no earlier fit of it.
        model = copy.copy(self)
        model.__dict__.pop("_result", None)
        # `init` may be this very model.
        earlier = getattr(features.get("init"), "_result", None)
        matrix = named_like(matrix, earlier.fit) if earlier else matrix
        with spilling_to(where.scratch):
            self._adopt(model._new_fit(matrix, where, observe, features))
        if earlier:
            self._adopt(continued(self.result_, earlier))
        if BATCH_INPUTS[0] in self._INPUTS and (notes := batch_notes(self.result_, self._are_rows_blurred)):
            self._adopt(replace(self._fit, notes=(*self._fit.notes, *notes)))

    def _new_fit(self, matrix: Matrix, where: Where, observe: Observer, features: dict[str, Any]) -> Fit:
        seed, features = self._draw_seed(), self._with_batches(features, matrix)
        where.check_apart(matrix.inputs)
        for opened in matrix.opened:
            opened.check()
        fit: Fit = Fit.of(matrix, None)
        with sigterm_as_interrupt(), compiling_uninterrupted(), ExitStack() as stack:
            ready = stack.enter_context(ready_to_fit(matrix, where.client, where.n_threads, where.scratch))
            need, resources = self._memory(matrix := self._arranged(ready), where, features.get("batches"))
            memory.check_fits(need, *resources)
            logging.getLogger("dcc").info("Predicted peak memory: %s", need.peak(*resources))
            stack.enter_context(workers.scheduler_errors(chosen_client(where.client, where.n_threads)))
            if where.checkpoint:
                stack.enter_context(CheckpointFolder(where.checkpoint).locked())
            session = stack.enter_context(
                open_session(matrix, where.client, where.n_threads, where.scratch, where.checkpoint)
            )
            if where.checkpoint:
                folder, identity = CheckpointFolder(where.checkpoint), self._identity(matrix, features)
                checkpoint = folder.claim(identity, seed, partial(_checksums, session))
                session, seed = replace(session, checkpoint=checkpoint), checkpoint.seed
                if session.client and matrix.n_blocks > 1:
                    folder.marker.check_on(session.client)
            result, history = self._compute(Run.of(session, seed, observe), **features)
        options, table = self._stored_options(seed), history_table(history)
        notes = mixture_notes(session.arithmetics)
        return replace(fit, options=options, history=table, result=result, notes=notes, digest=session.digest)

    def _with_batches(self, features: dict[str, Any], matrix: Matrix) -> dict[str, Any]:
        """With either of `BATCH_INPUTS` checked, as "batches"."""
        inputs = {name: value for name, value in features.items() if name not in BATCH_INPUTS}
        given = [(axis, name) for axis, name in zip(AXES, BATCH_INPUTS, strict=True) if features.get(name) is not None]
        if len(given) > 1:
            raise InputError(
                "Give row_batches or column_batches. Their effects cannot be told apart if there are both."
            )
        for axis, option in given:
            inputs["batches"] = self._batches(features[option], matrix, axis, option)
        return inputs

    def _batches(self, given: Any, matrix: Matrix, axis: str, option: str) -> Batches:
        batches = Batches.of(given, matrix.names(axis), axis, option)
        batches.check_shared(option)
        return batches

    def _memory(
        self, matrix: Matrix, where: Where, batches: Batches | None = None
    ) -> tuple[memory.Need, tuple[int, int]]:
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
            n_workers = 1 if client is None else max(len(client.nthreads()), 1)
        footprint = self._footprint(matrix)
        footprint = with_batches(footprint, batches, matrix) if batches else footprint
        return memory.Need.of(footprint, matrix, n_workers), resources

    def _identity(self, matrix: Matrix, features: dict[str, Any]) -> dict[str, Any]:
        """What a checkpoint must share with this fit."""
        tables = {name: table.to_csv() for name, table in features.items() if hasattr(table, "to_csv")}
        batches = features.get("batches")
        if isinstance(init := features.get("init"), Model):
            tables["init"] = init.history_.to_csv()
        return {
            "model": type(self).__name__,
            **self._stored_options(None),
            "shape": "{} x {}".format(*matrix.shape),
            "views": [view.name for view in matrix.views] or None,
            "blocks": matrix.n_blocks,
            "features": zlib.crc32(repr(sorted(tables.items())).encode()),
            "batches": batches and f"of {batches.axis}, with the checksum {zlib.crc32(batches.codes.data)}",
        }

    def _validate(self) -> None:
        if not is_generator(self.random_state):
            check_integer("random_state", self.random_state, 0)
        check_integer("max_iter", self.max_iter, 1)
        self._check_options()

    def _draw_seed(self) -> int:
        state = self.random_state
        if isinstance(state, np.random.RandomState):
            return int(state.randint(2**31 - 1))
        if state is None or isinstance(state, np.random.Generator):
            return int(np.random.default_rng(state).integers(2**63))
        return int(state)

    def _stored_options(self, seed: int | None) -> dict[str, Any]:
        """A generator cannot be stored, so the `seed` that it gave stands in."""
        options = self.get_params(deep=False)
        return options | {"random_state": seed} if is_generator(self.random_state) else options

    @classmethod
    def _from_stored_options(cls, options: dict[str, Any]) -> Self:
        return cls(**options)

    def _adopt(self, fit: Fit) -> Self:
        notes = [*self._notes(fit), *fit.notes]
        parts = self._structure(fit), self._history(fit), self._settings(fit), notes, self._reading(fit)
        self._result = Result(type(self).__name__, fit, *parts)
        return self

    def with_cluster_names(
        self,
        rows: Mapping[Any, str] | None = None,
        columns: Mapping[Any, str] | None = None,
        layers: Mapping[Any, str] | None = None,
    ) -> Self:
        """A copy in whose tables, plots, exports and report these clusters have names, as in `rows={0: "T cells"}`.

        Clusters with one name count as one in tables. Labels such as `row_labels_` stay numbers. Where co-clusters
        overlap, either `rows` or `columns` names them.
        """
        given = {"rows": rows, "columns": columns, "layers": layers}
        names = with_more_names(self.result_, {axis: own for axis, own in given.items() if own is not None})
        return copy.copy(self)._adopt(replace(self._fit, cluster_names=names or None))

    @property
    def result_(self) -> Result:
        """The fit as a typed result, which plots, reports and exports read."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._result

    @property
    def _fit(self) -> Fit:
        return self.result_.fit

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        notes = self.result_.notes if self.__sklearn_is_fitted__() else []
        return "\n".join([super().__repr__(N_CHAR_MAX), *(f"# Note: {note}" for note in notes)])

    def __sklearn_is_fitted__(self) -> bool:
        return "_result" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.non_deterministic = self.random_state is None
        return tags


def _checksums(session: Session) -> tuple[int, Digest]:
    earlier = zlib.crc32(np.array(Engine(session).sweep(checkpoints.earlier_checksum).statistics).data)
    return earlier, session.taken_digest()


def is_generator(random_state: Any) -> bool:
    return isinstance(random_state, np.random.RandomState | np.random.Generator)


def history_table(steps: Steps) -> dict[str, np.ndarray]:
    return {name: np.array(values, object if name in ("stage", "stop") else None) for name, values in steps.items()}
