"""Searching each row cluster again, on a fresh sample of its own.

The first sample has few rows of a rare group. And its column clusters are spent on the large differences, so they
hide what parts two similar groups. Within one cluster, the columns can group by that.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dcc._utils.validation import present
from dcc.engine.sample import FOR_CHAINS, Sample
from dcc.engine.session import Engine, open_session
from dcc.engine.stages import Report, Run
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.blocks import Block, stacked
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import OTHER
from dcc.matrix.sources import source_of
from dcc.matrix.views import among, matrices_of, own_rows
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.grid import Grids
from dcc.models.bayes.data.items import draw_clusters, keep_labels
from dcc.models.bayes.data.residuals import adapted
from dcc.models.bayes.data.summary import DataSummary, summarise_data
from dcc.models.bayes.data.views import Views
from dcc.models.bayes.nbcc.algorithm import Nbcc
from dcc.models.bayes.nbcc.moves import ALL_MERGES, Moves
from dcc.models.bayes.schedule import Schedule
from dcc.models.labels import compact

# The grid gets room for this many times the clusters, and a fresh sample up to this many times the rows.
_GROWTH = 3
_MOST_PARTS = 8
_SIDE_BY_SIDE = 8
SHORT_SEARCH = Schedule(24, 24, 0)


def with_subclusters(run: Run, nbcc: Nbcc, grids: Grids, until: float) -> tuple[Nbcc, Grids]:
    """Where the columns have used all their room and the rows have not: a chain with more, and its start."""
    n_rows, n_columns = grids.shape[0], max(grid.blocks.shape[1] for grid in grids.each)
    if n_columns < nbcc.prior.max_clusters or not 1 < n_rows <= n_columns / 2:
        return nbcc, grids
    nbcc = replace(nbcc, prior=replace(nbcc.prior, max_clusters=_GROWTH * nbcc.prior.max_clusters))
    # Rare groups that the first round has drawn out of large clusters are parted from each other in the second.
    for name, end in ("clusters", (run.meter.done + until) / 2), ("subclusters", until):
        sampled, labels = run.once(f"sample the {name}", partial(_fresh_sample, nbcc.views, grids))
        views, matrix = sampled.of_sample()
        search = _SearchOfEach(replace(nbcc, views=views), matrices_of(matrix), labels)
        parts, _ = run.repeat(f"search the {name}", search, end)
        with run.in_memory(matrix) as local:
            labels = compact(labels * _MOST_PARTS + parts)[0]
            grids = local.kept(f"regroup the {name}", partial(_grids_of, search.nbcc, labels))
    return nbcc, grids


def _fresh_sample(views: Views, grids: Grids, engine: Engine) -> tuple[Views, np.ndarray]:
    """With a sample that has as many rows of each cluster, or all that it has; and their labels."""
    rows = views.row_items(engine, grids.column_labels)
    labels = rows.visit(draw_clusters, (rows.evidence.weights(grids.row_sums()), grids.rows.sizes), {})[1]["labels"]
    first, has_data = [present(data.summary.sample).matrix for data in views], views.has_data
    growth = np.clip(FOR_CHAINS.usual_values / max(sum(own.source.n_stored for own in first), 1), 1, _GROWTH)
    n_each = growth * max(own.shape[0] for own in first) / grids.shape[0]
    sizes = np.bincount(labels, has_data)
    is_taken = has_data & views.with_rows_of_each(engine.rng().random(len(labels)) * sizes[labels] < n_each)
    return Views(tuple(_with_sample(data, is_taken, engine) for data in views)), compact(labels[is_taken])[0]


def _with_sample(data: Data, is_taken: np.ndarray, engine: Engine) -> Data:
    own = own_rows(is_taken, data.positions)
    blocks = engine.of_view(data.number).sweep(_taken_rows, data.summary.encoding(), rows={"is_taken": own}).statistics
    return replace(data, summary=replace(data.summary, sample=Sample(np.flatnonzero(own), _matrix_of(blocks))))


def _taken_rows(work: Work) -> Outcome:
    return Outcome([work.shared.cleaned(work.block).take(np.flatnonzero(work.rows["is_taken"]), "rows")])


def _matrix_of(blocks: list[Block]) -> Matrix:
    return replace(Matrix.unnamed(source_of(stacked(0, blocks))), absent_stated=True)


@dataclass(frozen=True)
class _SearchOfEach:
    """A step searches some clusters side by side.

    The state is each sampled row's part of its cluster, and how many clusters are done.
    """

    nbcc: Nbcc
    samples: list[Matrix]
    labels: np.ndarray

    def init(self, engine: Engine) -> tuple[np.ndarray, int]:
        return np.zeros_like(self.labels), 0

    def step(self, state: tuple[np.ndarray, int], engine: Engine) -> tuple[tuple[np.ndarray, int], Report]:
        (parts, n_done), n_clusters = state, int(self.labels.max()) + 1
        each = [np.flatnonzero(self.labels == own) for own in range(n_done, min(n_done + _SIDE_BY_SIDE, n_clusters))]
        prior = replace(self.nbcc.prior, max_clusters=min(self.nbcc.prior.max_clusters // n_clusters, _MOST_PARTS))
        searches = [(*self._alone(members), prior, engine.new_streams()) for members in each]
        parts = parts.copy()
        parts[np.concatenate(each)] = np.concatenate(engine.spread(_parts, searches, len(each)))
        return (parts, n_done + len(each)), Report("searching", None, (n_done + len(each)) / n_clusters)

    def _alone(self, members: np.ndarray) -> tuple[Views, Matrix, list[np.ndarray]]:
        """One cluster's views, their matrix, and where each one's rows were in its sample."""
        own = [among(members, data.positions)[1] for data in self.nbcc.views]
        own = [
            rows if data.summary.rows.observed[rows].any() else rows[:0]
            for data, rows in zip(self.nbcc.views, own, strict=True)
        ]
        samples = [
            Sample(rows, _matrix_of([whole.source.read(0, whole.shape[0]).take(rows, "rows")])) if len(rows) else None
            for whole, rows in zip(self.samples, own, strict=True)
        ]
        return *self.nbcc.views.of_some_rows(samples), [rows for rows in own if len(rows)]


def _parts(work: Work) -> Outcome:
    """With size factors and a scatter of the cluster's own."""
    (views, matrix, members, prior, streams), each = work.shared[work.index], []
    with open_session(matrix, n_threads=1, is_single_pass=True) as session:
        engine = Engine(session, replace(streams))
        for whole, rows in zip(views, members, strict=True):
            own = engine.of_view(whole.number)
            summary = _summary_within(whole.summary, rows, own)
            data = adapted(Data(summary, whole.rows.take(rows), whole.columns, summary.form()), own)
            each.append(replace(data, number=whole.number, positions=whole.positions))
        nbcc = Nbcc(Views(tuple(each)), prior, SHORT_SEARCH)
        grids = nbcc.init(engine).grids
        for sweep in range(SHORT_SEARCH.n_sweeps):
            grids = nbcc.sweep(grids, engine, Moves.planned(SHORT_SEARCH, sweep + 1))
    return Outcome([grids.rows.labels])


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


def _grids_of(nbcc: Nbcc, labels: np.ndarray, engine: Engine) -> Grids:
    """The columns start anew, since their old clusters would hide the new rows' again. Then chance parts merge."""
    columns = tuple(np.zeros(data.summary.shape[1], np.int32) for data in nbcc.views)
    rows = nbcc.views.row_items(engine, columns).relabel(keep_labels, None, {"labels": labels}, labels.max() + 1)
    for _ in range(SHORT_SEARCH.n_sweeps // 2):
        grids = nbcc.update_columns(rows, columns, engine, Moves(splits=True))
        columns = grids.column_labels
    for _ in range(2):
        grids = nbcc.sweep(grids, engine, Moves(ALL_MERGES))
    return grids
