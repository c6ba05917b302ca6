"""`dcc.Triclustering`."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from dcc._utils.errors import InputError
from dcc._utils.validation import check_boolean, check_integer
from dcc.engine.memory import Footprint
from dcc.engine.stages import Run, Steps
from dcc.matrix.batches import Batches
from dcc.matrix.folding import Folding, has_layers
from dcc.matrix.matrix import Matrix
from dcc.models.base import BATCH_INPUTS, Model, Seed
from dcc.models.triclustering.algorithm import NOUNS, ThreeWayMeans, TriResult
from dcc.models.triclustering.batches import unfolded_batches
from dcc.models.triclustering.numbers import MOST_INFERRED
from dcc.models.triclustering.passes import sample_size, survey
from dcc.prepare import opening
from dcc.results.fit import Fit
from dcc.results.tripartition import Tripartition

_MOST_CLUSTERS = 1000
_USUAL_ITERATIONS = 100


@dataclass(repr=False, eq=False)
class Triclustering(Model):
    """Clusters of rows, of columns and of layers, such as regions, periods and variables.

    It minimises the squared error about the mean of each block. `fit` takes an array of (rows, columns, layers), or
    a cube that was opened with `layer_dims=`. Cells may be missing or negative.

    Parameters
    ----------
    n_row_clusters, n_column_clusters, n_layer_clusters : int, optional
        Each that is not given is inferred, up to 32.
    scale_layers : bool, default False
        Give each layer a mean of 0 and a standard deviation of 1 first. Results are then in those units.
    n_init : int, default 10
        How many starts to try on a sample of the rows.
    max_iter : int, optional
        The most passes over all rows; 100 by default. The fit ends sooner when the error stops falling.
    random_state : int, default 0

    Examples
    --------
    >>> import numpy as np
    >>> import dcc
    >>> rng = np.random.default_rng(0)
    >>> blocks = rng.normal(0, 3, size=(4, 3, 2))
    >>> array = np.tile(blocks, (20, 10, 3)) + rng.normal(size=(80, 30, 6))
    >>> dcc.Triclustering().fit(array).block_means_.shape
    (4, 3, 2)
    """

    _INPUTS = BATCH_INPUTS

    n_row_clusters: int | None = None
    n_column_clusters: int | None = None
    n_layer_clusters: int | None = None
    _: KW_ONLY
    scale_layers: bool = False
    n_init: int = 10
    max_iter: int | None = None
    random_state: Seed = 0

    @property
    def row_labels_(self) -> np.ndarray:
        """Each row's cluster, numbered from the largest down. -1 if the row has no data."""
        return self._fit.result.partition.rows.labels[:].copy()

    @property
    def column_labels_(self) -> np.ndarray:
        """As `row_labels_`, for the columns."""
        return self._fit.result.partition.columns.labels[:].copy()

    @property
    def layer_labels_(self) -> np.ndarray:
        """As `row_labels_`, for the layers."""
        return self._fit.result.partition.layers.labels[:].copy()

    @property
    def layer_names_(self) -> pd.Index:
        """The names of the fitted layers."""
        return self.result_.names("layers").index

    @property
    def block_means_(self) -> np.ndarray:
        """(row clusters, column clusters, layer clusters). NaN for a block with no observed cell."""
        return self._fit.result.partition.means.copy()

    @property
    def squared_error_(self) -> float:
        """The sum over observed cells of the squared difference from their block's mean."""
        return self._fit.result.squared_error

    @property
    def _wanted(self) -> tuple[int | None, ...]:
        return self.n_row_clusters, self.n_column_clusters, self.n_layer_clusters

    def _check_options(self) -> None:
        for noun, number in zip(NOUNS, self._wanted, strict=True):
            check_integer(f"n_{noun}_clusters", number, 1, _MOST_CLUSTERS)
        check_boolean("scale_layers", self.scale_layers)
        check_integer("n_init", self.n_init, 1, 1000, required=True)

    def _open(self, X: Any, **options: Any) -> Matrix:
        matrix = opening.open_three_way(X, **options)
        if matrix.absent:
            raise InputError(
                "Triclustering takes dense data, with NaN for missing cells. For a sparse matrix use NBCC."
            )
        return matrix

    def _footprint(self, matrix: Matrix) -> Footprint:
        n_rows, n_columns, n_layers = (number or MOST_INFERRED for number in self._wanted)
        return Footprint(
            per_block_value=32,
            per_block_row=16 * min(n_columns * n_layers, matrix.shape[1]) + 24 * n_rows,
            per_cached_value=0,
            statistics=16 * n_rows * matrix.shape[1],
            per_row=32,
            once=64 * sample_size(matrix.shape, n_rows) * matrix.shape[1],
        )

    def _batches(self, given: Any, matrix: Matrix, axis: str, option: str) -> Batches:
        if axis == "rows":
            return super()._batches(given, matrix, axis, option)
        folding = Folding.of(matrix.columns)
        batches = Batches.of(given, folding.columns, axis, option)
        batches.check_shared(option)
        return unfolded_batches(batches, folding)

    def _compute(self, run: Run, batches: Batches | None = None) -> tuple[TriResult, Steps]:
        folding, max_iter = Folding.of(run.matrix.columns), self.max_iter or _USUAL_ITERATIONS
        summarise = partial(survey, n_row_clusters=self.n_row_clusters or MOST_INFERRED, batches=batches)
        found = run.once("summarise", summarise, until=0.2)
        means = ThreeWayMeans(folding, self._wanted, self.scale_layers, self.n_init, max_iter, found.effects)
        first = run.kept("search a sample", partial(means.search, found, run.start), until=0.4)
        return run.iterate("assign all rows", replace(means, first=first)), run.history

    def _structure(self, fit: Fit) -> Tripartition:
        return fit.result.partition

    def _notes(self, fit: Fit) -> list[str]:
        notes = list(fit.result.notes)
        if not has_layers(fit.columns):
            notes.append("The data was fitted as a single layer. If it has several, name them with layer_dims=.")
        if fit.history["stop"][-1] != "converged":
            notes.append("The squared error may still have been falling at the last pass. Raise max_iter.")
        return notes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.three_d_array = False, True
        return tags
