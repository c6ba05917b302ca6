"""NBCC's chain on a tall matrix, after a search on a sample of its rows: a few sweeps of them all."""

from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.engine.sums import add
from dcc.models.bayes.data.grid import BlockGrid, grid_of
from dcc.models.bayes.data.items import Batch, ClusterSums, Evidence, Relabelled
from dcc.models.bayes.nbcc.adaptive import AdaptiveNbcc, AdaptiveState
from dcc.models.bayes.nbcc.algorithm import NbccState, without_empty_clusters
from dcc.models.bayes.nbcc.misfits import Misfits, with_new_clusters
from dcc.models.bayes.nbcc.moves import ALL_MERGES, Moves
from dcc.models.bayes.nbcc.split_merge import merge_targets, pair_surprise
from dcc.models.labels import choose, compact, sum_by_groups


@dataclass(frozen=True)
class _Choice:
    """The clusters that rows choose among."""

    evidence: Evidence
    weights: np.ndarray
    sizes: np.ndarray
    seeks_misfits: bool


@dataclass(frozen=True)
class AllRows(AdaptiveNbcc):
    """Splitting row clusters takes many passes, so it is done on the sample. A full sweep takes one."""

    # Of the sample, until the first sweep. None where the fit was given a start.
    grid: BlockGrid | None

    def init(self, engine: Engine) -> AdaptiveState:
        return super().init(engine) if self.grid is None else AdaptiveState(NbccState(0, self.grid, self.grid))

    def _burn(self, state: AdaptiveState, engine: Engine) -> AdaptiveState:
        """A sweep that opens clusters leaves the columns alone, since it has no sums for them. The next catches up."""
        grid, nbcc = state.chain.grid, self.nbcc
        is_last = state.chain.sweep + 1 >= nbcc.schedule.burn_in
        seeks_misfits = not (state.has_just_opened or is_last) and len(grid.blocks) < nbcc.prior.max_clusters
        rows = nbcc.data.row_items(engine, grid.columns.labels)
        sizes = grid.rows.sizes * (engine.matrix.shape[0] / len(grid.rows.labels))
        choice = _Choice(rows.evidence, rows.evidence.weights(grid.row_sums(), engine.rng()), sizes, seeks_misfits)
        drawn = rows.relabel(_draw_rows, choice, {}, len(sizes))
        (surprise, misfits), held = drawn.found, grid_of(engine, nbcc.data, drawn, grid.columns.labels)
        if misfits:
            opened = with_new_clusters(held, misfits, rows.evidence, nbcc.prior)
            if len(opened.blocks) > len(held.blocks):
                return replace(self._advanced(state, without_empty_clusters(opened)), has_just_opened=True)
        merged = self._merged(drawn, held, surprise, rows.evidence)
        grid = nbcc.update_columns(merged, grid.columns.labels, engine, Moves(ALL_MERGES, splits=True))
        new = replace(self._advanced(state, grid), has_just_opened=False)
        # One rare group can crowd another out of the misfits, so they are searched again after an opening.
        if (is_level := self._is_level(new, 1) and not state.has_just_opened) or is_last:
            # Before the first sweep, the labels are those of the sample.
            return self._ready_to_sample(replace(new, is_converged=is_level), state if state.chain.sweep else new, 1)
        return new

    def _merged(self, rows: Relabelled, grid: BlockGrid, surprise: np.ndarray, evidence: Evidence) -> Relabelled:
        """A cluster of misfits may turn out to be the tail of another."""
        labels, used = compact(rows.labels)
        both_ways = (surprise + surprise.T)[np.ix_(used, used)]
        targets = merge_targets(evidence, grid.rows.sizes[used], grid.row_sums()[used], self.nbcc.prior, both_ways)
        groups, sums = compact(targets)[0], rows.sums[used]
        return Relabelled(
            groups[labels], ClusterSums(sum_by_groups(sums.columns, groups, 0), sum_by_groups(sums.features, groups, 0))
        )


def _draw_rows(batch: Batch, choice: _Choice) -> tuple[tuple[np.ndarray, Misfits | None] | None, Arrays]:
    """Each row on its own. The same scores say which clusters are twins, and which rows fit worst."""
    labels, found = np.empty(batch.size, np.int32), None
    for span, vectors in batch.tiles():
        scores = vectors @ choice.weights.T + np.log(choice.sizes)
        labels[span] = choose(scores, batch.rng)
        start = batch.start + span.start
        misfits = Misfits.among(start, vectors, scores, choice.evidence) if choice.seeks_misfits else None
        found = add(found, (pair_surprise(scores, labels[span]), misfits))
    return found, {"labels": labels}
