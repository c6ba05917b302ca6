"""A search on a sample of the rows, and then passes in which the workers label all of them.

After each pass the coordinator moves columns and layers, from the totals per row cluster and unfolded column.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.validation import present
from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.engine.statistics import Moments
from dcc.matrix.folding import Folding
from dcc.matrix.names import counted
from dcc.models.triclustering.batches import layer_moments
from dcc.models.triclustering.numbers import MOST_INFERRED, infer_numbers
from dcc.models.triclustering.passes import Reach, Scaling, Survey, column_totals, label_rows
from dcc.models.triclustering.scales import pooled, scale_notes
from dcc.models.triclustering.search import TOLERANCE, Labels, Search, Shape
from dcc.models.triclustering.totals import block_totals, explained, means_of, merged
from dcc.results.batch_effects import BatchEffects
from dcc.results.partition import Assignment, cluster_sizes
from dcc.results.tripartition import Tripartition
from dcc.storage.records import record

NOUNS = ("row", "column", "layer")
# A row opens a cluster if it would gain this many times what the mean row would. Normal noise does not come near.
_FAR = 50


@record("Triclustering.State")
class State:
    """`blocks` are totals of the scaled values, whose squares sum to `squares`. `offset` was taken off them all."""

    scaling: Scaling
    offset: float
    squares: float
    rounding: float
    # Of the columns, and of the layers.
    has_data: tuple[np.ndarray, ...]
    labels: Labels
    blocks: np.ndarray
    notes: tuple[str, ...]
    reach: Reach
    iteration: int = 0
    squared_error: float = np.inf


@record("Triclustering.Result")
class TriResult:
    partition: Tripartition
    squared_error: float
    notes: tuple[str, ...]
    effects: BatchEffects | None = None


@dataclass(frozen=True)
class ThreeWayMeans:
    folding: Folding
    wanted: tuple[int | None, ...]
    scale_layers: bool
    n_init: int
    max_iter: int
    effects: BatchEffects | None = None
    first: State | None = None

    def init(self, engine: Engine) -> State | None:
        return self.first

    def search(self, found: Survey, earlier: Arrays, engine: Engine) -> State:
        """The best of several starts on the sample. Labels that were found `earlier` are one of them."""
        folding = self.folding
        columns = pooled(found.columns, folding.column_of, folding.columns.size)
        layers = pooled(found.columns, folding.layer_of, folding.layers.size)
        if found.effects:
            layers = layer_moments(present(found.residuals), found.effects.batches, folding)
        has_data = columns.counts > 0, layers.counts > 0
        self._check_numbers((found.n_rows_with_data, *(int(own.sum()) for own in has_data)))
        scaling, offset, squares = self._scaling(layers)
        rounding = 1e-10 * squares / layers.counts.sum() + 1e-24 * offset**2 + 1e-300
        search = self._search_of(found, scaling, rounding)
        labels, shape, notes = self._best_start(search, earlier, engine.rng())
        notes += [] if self.scale_layers else scale_notes(layers, folding.layers)
        blocks = block_totals(search.totals, labels, shape)
        gain = explained(block_totals(search.totals, labels, shape, axes=(1, 2))) - explained(blocks)
        usual_gain = gain / len(found.sample) + rounding * found.sample.shape[1]
        reach = Reach(shape[0], np.inf if self.wanted[0] else _FAR * usual_gain)
        return State(scaling, offset, squares, rounding, has_data, labels, blocks, tuple(notes), reach)

    def step(self, state: State, engine: Engine) -> tuple[State, Report]:
        (_, columns, layers), shape = state.labels, state.blocks.shape[1:]
        groups = (columns[self.folding.column_of] * shape[2] + layers[self.folding.layer_of]).astype(np.int32)
        means = means_of(state.blocks).reshape(shape[0], -1)
        swept = engine.sweep(label_rows, (state.scaling, groups, means, state.reach, self.effects))
        (totals, far_rows), rows = swept.statistics, swept.rows["labels"]
        search = Search(self._folded(totals), state.squares, state.rounding)
        labels = search.settled((np.arange(shape[0]), columns, layers), shape, axes=(1, 2))
        error, iteration = search.squared_error(labels, shape), state.iteration + 1
        is_level = state.squared_error - error <= TOLERANCE * error + state.rounding
        blocks = block_totals(search.totals, labels, shape)
        if far_rows and shape[0] < MOST_INFERRED and iteration < self.max_iter:
            # The sample missed this row and its kin. Its means refer to the clusters across as they were.
            labels, is_level = (labels[0], columns, layers), False
            seed = np.stack([np.ones_like(far_rows[0]), far_rows[0]]).reshape(2, 1, *shape[1:])
            blocks = np.concatenate([block_totals(search.totals, labels, shape), seed], axis=1)
        state = replace(state, labels=(rows, *labels[1:]), blocks=blocks, iteration=iteration, squared_error=error)
        return state, Report.optimising(error, iteration / self.max_iter, is_level)

    def finish(self, state: State, engine: Engine) -> TriResult:
        """Clusters are numbered from the largest down, and empty ones dropped."""
        rows, *others = state.labels
        labels = [rows, *(np.where(has_data, own, -1) for has_data, own in zip(state.has_data, others, strict=True))]
        blocks, assignments = state.blocks, []
        for axis, own in enumerate(labels):
            sizes = cluster_sizes(own, blocks.shape[axis + 1])
            order = np.argsort(-sizes, kind="stable")
            assignments.append(Assignment(np.append(np.argsort(order), -1).astype(np.int32)[own]))
            blocks = blocks.take(order[: np.count_nonzero(sizes)], axis + 1)
        means = np.where(blocks[0] > 0, means_of(blocks) + state.offset, np.nan)
        partition = Tripartition(assignments[0], assignments[1], assignments[2], means, blocks[0].astype(np.int64))
        return TriResult(partition, state.squared_error, (*state.notes, *self._number_notes(means.shape)), self.effects)

    def _check_numbers(self, n_with_data: Shape) -> None:
        if not n_with_data[0]:
            raise InputError("Every cell is missing, so there is nothing to fit.")
        for noun, number, size in zip(NOUNS, self.wanted, n_with_data, strict=True):
            if number and number > size:
                raise InputError(f"n_{noun}_clusters={number} is too many for {counted(size, noun)} with data.")

    def _scaling(self, layers: Moments) -> tuple[Scaling, float, float]:
        """With what it takes off every value alike, and the sum of the scaled values' squares."""
        layer_of = self.folding.layer_of
        if self.scale_layers:
            factors = 1 / layers.deviations
            return Scaling(layers.means[layer_of], factors[layer_of]), 0.0, float(layers.squares @ factors**2)
        whole = pooled(layers, np.zeros(len(layers.counts), int), 1)
        return Scaling(np.full(len(layer_of), whole.means[0]), np.ones(len(layer_of))), whole.means[0], whole.squares[0]

    def _search_of(self, found: Survey, scaling: Scaling, rounding: float) -> Search:
        cells = column_totals(found.sample, scaling, np.arange(len(found.sample)), len(found.sample))
        return Search(self._folded(cells), float(np.sum(cells[1] ** 2)), rounding)

    def _folded(self, totals: np.ndarray) -> np.ndarray:
        n_columns, n_layers = self.folding.columns.size, self.folding.layers.size
        places = self.folding.column_of * n_layers + self.folding.layer_of
        return merged(totals, 1, places, n_columns * n_layers).reshape(2, -1, n_columns, n_layers)

    def _best_start(self, search: Search, earlier: Arrays, rng: np.random.Generator) -> tuple[Labels, Shape, list[str]]:
        shape, starts, notes = tuple(filter(None, self.wanted)), [], []
        if None in self.wanted:
            numbers = infer_numbers(search, self.wanted, rng)
            shape, starts = numbers.shape, [numbers.labels]
            notes = [
                f"The {NOUNS[axis]}s differ by degrees, so their clusters are one choice "
                f"among many. Set n_{NOUNS[axis]}_clusters for more or fewer."
                for axis in numbers.smooth_axes
            ]
        starts += [search.start(shape, rng) for _ in range(self.n_init)]
        if earlier:
            starts.append((starts[0][0], earlier["columns"] % shape[1], earlier["layers"] % shape[2]))
        settled = (search.settled(labels, shape) for labels in starts)
        return min(settled, key=lambda labels: search.squared_error(labels, shape)), shape, notes

    def _number_notes(self, shape: Shape) -> Iterator[str]:
        for noun, wanted, number in zip(NOUNS, self.wanted, shape, strict=True):
            if wanted and number < wanted:
                yield f"The {noun}s fill only {number} of the {wanted} clusters that were asked for."
            if not wanted and number == MOST_INFERRED:
                yield f"The {noun}s fill all {number} clusters that can be inferred. Set n_{noun}_clusters for more."
