"""Searching each row cluster again, on a fresh sample of its own.

The first sample has few rows of a rare group. And its column clusters are spent on the large differences, so they
hide what parts two similar groups. Within one cluster, the columns can group by that.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dcc.engine.sample import FOR_CHAINS, Sample
from dcc.engine.session import Engine
from dcc.engine.stages import Report, Run
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.blocks import Block, stacked
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import OTHER
from dcc.matrix.sources import source_of
from dcc.models.bayes.data.grid import BlockGrid
from dcc.models.bayes.data.items import Data, draw_clusters, keep_labels
from dcc.models.bayes.data.residuals import adapted
from dcc.models.bayes.data.summary import DataSummary, summarise_data
from dcc.models.bayes.nbcc.algorithm import Nbcc
from dcc.models.bayes.nbcc.moves import ALL_MERGES, Moves
from dcc.models.bayes.schedule import Schedule
from dcc.models.labels import compact

# The grid gets room for this many times the clusters, and a fresh sample up to this many times the rows.
_GROWTH = 3
_MOST_PARTS = 8
_SHORT_SEARCH = Schedule(24, 24, 0)


def with_subclusters(run: Run, nbcc: Nbcc, grid: BlockGrid, until: float) -> tuple[Nbcc, BlockGrid]:
    """Where the columns have used all their room and the rows have not: a chain with more, and its start."""
    n_rows, n_columns = grid.blocks.shape[:2]
    if n_columns < nbcc.prior.max_clusters or not 1 < n_rows <= n_columns / 2:
        return nbcc, grid
    nbcc = replace(nbcc, prior=replace(nbcc.prior, max_clusters=_GROWTH * nbcc.prior.max_clusters))
    # Rare groups that the first round has drawn out of large clusters are parted from each other in the second.
    for name, end in ("clusters", (run.meter.done + until) / 2), ("subclusters", until):
        sample, labels = run.once(f"sample the {name}", partial(_fresh_sample, nbcc.data, grid))
        data = replace(nbcc.data, summary=replace(nbcc.data.summary, sample=sample)).of_sample()
        search = _SearchOfEach(replace(nbcc, data=data), sample.matrix, labels)
        parts, _ = run.repeat(f"search the {name}", search, end)
        with run.in_memory(sample.matrix) as local:
            labels = compact(labels * _MOST_PARTS + parts)[0]
            grid = local.kept(f"regroup the {name}", partial(_grid_of, search.nbcc, labels))
    return nbcc, grid


def _fresh_sample(data: Data, grid: BlockGrid, engine: Engine) -> tuple[Sample, np.ndarray]:
    """As many rows of each cluster, or all that it has; and their labels."""
    rows = data.row_items(engine, grid.columns.labels)
    labels = rows.visit(draw_clusters, (rows.evidence.weights(grid.row_sums()), grid.rows.sizes), {})[1]["labels"]
    assert data.summary.sample
    first, has_data = data.summary.sample.matrix, data.summary.rows.observed > 0
    growth = np.clip(FOR_CHAINS.usual_values / max(first.source.n_stored, 1), 1, _GROWTH)
    n_each = growth * first.shape[0] / len(grid.blocks)
    sizes = np.bincount(labels, has_data)
    is_taken = has_data & (engine.rng().random(len(labels)) * sizes[labels] < n_each)
    blocks = engine.sweep(_taken_rows, data.summary.encoding(), rows={"is_taken": is_taken}).statistics
    return Sample(np.flatnonzero(is_taken), _matrix_of(blocks)), compact(labels[is_taken])[0]


def _taken_rows(work: Work) -> Outcome:
    return Outcome([work.shared.cleaned(work.block).take(np.flatnonzero(work.rows["is_taken"]), "rows")])


def _matrix_of(blocks: list[Block]) -> Matrix:
    return replace(Matrix.unnamed(source_of(stacked(0, blocks))), absent_stated=True)


@dataclass(frozen=True)
class _SearchOfEach:
    """A step searches one cluster. The state is each sampled row's part of its cluster, and how many are done."""

    nbcc: Nbcc
    sample: Matrix
    labels: np.ndarray

    def init(self, engine: Engine) -> tuple[np.ndarray, int]:
        return np.zeros_like(self.labels), 0

    def step(self, state: tuple[np.ndarray, int], engine: Engine) -> tuple[tuple[np.ndarray, int], Report]:
        parts, members = state[0].copy(), np.flatnonzero(self.labels == state[1])
        with engine.in_memory(_matrix_of([self.sample.source.read(0, len(parts)).take(members, "rows")])) as local:
            parts[members] = self._parts(members, local)
        n_done = state[1] + 1
        return (parts, n_done), Report("searching", None, n_done / (self.labels.max() + 1))

    def _parts(self, members: np.ndarray, engine: Engine) -> np.ndarray:
        """With size factors and a scatter of the cluster's own."""
        whole = self.nbcc.data
        summary = _summary_within(whole.summary, members, engine)
        data = adapted(Data(summary, whole.rows.take(members), whole.columns, summary.form()), engine)
        n_parts = min(self.nbcc.prior.max_clusters // (int(self.labels.max()) + 1), _MOST_PARTS)
        nbcc = Nbcc(data, replace(self.nbcc.prior, max_clusters=n_parts), _SHORT_SEARCH)
        grid = nbcc.init(engine).grid
        for sweep in range(_SHORT_SEARCH.n_sweeps):
            grid = nbcc.sweep(grid, engine, Moves.planned(_SHORT_SEARCH, sweep + 1))
        return grid.rows.labels


def _summary_within(whole: DataSummary, members: np.ndarray, engine: Engine) -> DataSummary:
    """One cluster's rows are too few to tell the effects of batches again."""
    effects = whole.encoding().effects
    if effects is None:
        return summarise_data(engine, "auto")
    effects = effects.take(members, "rows")
    own = summarise_data(engine, "poisson" if effects.are_factors else "gaussian")
    if not effects.are_factors:
        return replace(own, family=whole.family, units=None, effects=effects)
    across = OTHER[effects.axis]
    margin, mean_effects = getattr(own, across), effects.batches.sizes @ effects.table / len(effects.batches.codes)
    changes: dict[str, Any] = {across: replace(margin, factors=(margin.factors / mean_effects).astype(np.float32))}
    return replace(own, effects=effects, **changes)


def _grid_of(nbcc: Nbcc, labels: np.ndarray, engine: Engine) -> BlockGrid:
    """The columns start anew, since their old clusters would hide the new rows' again. Then chance parts merge."""
    columns = np.zeros(nbcc.data.summary.shape[1], np.int32)
    rows = nbcc.data.row_items(engine, columns).relabel(keep_labels, None, {"labels": labels}, labels.max() + 1)
    for _ in range(_SHORT_SEARCH.n_sweeps // 2):
        grid = nbcc.update_columns(rows, columns, engine, Moves(splits=True))
        columns = grid.columns.labels
    for _ in range(2):
        grid = nbcc.sweep(grid, engine, Moves(ALL_MERGES))
    return grid
