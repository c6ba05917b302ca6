"""NBCC's chain on a matrix that is long both ways, where a sample of the rows says too little of each column.

Summed within the clusters of one axis, the other's items are short vectors. One pass makes and keeps those. They
are clustered on a sample, and all then choose among its clusters, without reading the matrix again.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.sample import is_sampled, sampled_positions
from dcc.engine.session import Engine
from dcc.models.bayes.data.grid import BlockGrid, Grids, Labelling, without_a_pass
from dcc.models.bayes.data.items import Batch, Items, LocalItems
from dcc.models.bayes.nbcc.adaptive import AdaptiveNbcc, AdaptiveState
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.bayes.nbcc.misfits import with_new_clusters
from dcc.models.bayes.nbcc.moves import Moves, update_axis
from dcc.models.bayes.nbcc.sampled import Choice, draw_items
from dcc.models.bayes.nbcc.subclusters import SHORT_SEARCH
from dcc.models.labels import compact, sizes_of

_SAMPLED_ITEMS = 2**14


class _Drawn(NamedTuple):
    """`unsure` is the share of the items that another draw would move."""

    labels: np.ndarray
    unsure: float


@dataclass(frozen=True)
class BothWays(AdaptiveNbcc):
    """A sweep takes two passes, and does as much for each axis as a whole search would, given the other."""

    @property
    def _usual_sweeps(self) -> int:
        return 4

    def _burn(self, state: AdaptiveState, engine: Engine) -> AdaptiveState:
        grids, views, prior, each = state.chain.grids, self.nbcc.views, self.nbcc.prior, []
        if state.chain.sweep == 1 and grids.shape == (1, len(grids.each)):
            grids = self.nbcc.restarted(engine)
        is_first = state.chain.sweep == 0
        across = [_with_sample_apart(own) if is_first else own for own in grids.column_labels]
        with views.row_items(engine, across).remembered() as rows:
            labels, unsure = _regrouped(rows, grids.rows.labels, prior)
            labels = _with_sample_apart(labels) if is_first else labels
        for data, grid in zip(views, grids.each, strict=True):
            summed = without_a_pass(data, labels, int(labels.max()) + 1)
            with data.column_items(engine, summed).remembered() as columns:
                drawn = _regrouped(columns, grid.columns.labels, prior)
                each.append(BlockGrid.of(Labelling(labels, summed.sums.features), columns, drawn.labels))
            unsure = max(unsure, drawn.unsure)
        new = self._advanced(state, Grids(tuple(each)))
        if (is_level := self._is_level(new, 1)) or new.chain.sweep >= self.nbcc.schedule.burn_in:
            return self._ready_to_sample(replace(new, is_converged=is_level), unsure, 0)
        return new


def _with_sample_apart(labels: np.ndarray) -> np.ndarray:
    """With the sampled items in a cluster of their own, so that they do not shape the other axis's clusters.

    The start has clusters that fit noise. Those of each axis would go on confirming those of the other.
    """
    is_apart = is_sampled(np.arange(len(labels)), _SAMPLED_ITEMS / len(labels))
    return compact(np.where(is_apart, labels.max() + 1, labels))[0]


def _regrouped(items: Items, labels: np.ndarray, prior: PitmanYor) -> _Drawn:
    share, evidence = _SAMPLED_ITEMS / len(labels), items.evidence
    sample = LocalItems(np.concatenate(items.visit(_sampled_vectors, share, {})[0]), evidence, items.rng)
    own = compact(labels[sampled_positions(len(labels), share)])[0]
    for sweep in range(SHORT_SEARCH.n_sweeps):
        own = update_axis(sample, own, sample.summed(own, own.max() + 1), prior, Moves.planned(SHORT_SEARCH, sweep + 1))
    sums = sample.summed(own, own.max() + 1)
    seen, state = items.visit(draw_items, Choice(evidence, evidence.weights(sums), np.bincount(own) / share, True), {})
    labels, used = compact(state["labels"])
    labels, sums = with_new_clusters(labels, items.summed(labels, len(used)), seen.misfits, evidence, prior)
    if len(sums) > len(used):
        choice = Choice(evidence, evidence.weights(sums), np.maximum(sizes_of(labels, len(sums)), 1), False)
        seen, state = items.visit(draw_items, choice, {})
        labels = compact(state["labels"])[0]
    return _Drawn(labels, seen.n_unsure / len(labels))


def _sampled_vectors(batch: Batch, share: float) -> tuple[list[np.ndarray], Arrays]:
    return [batch.vectors(np.flatnonzero(is_sampled(batch.start + np.arange(batch.size), share)))], {}
