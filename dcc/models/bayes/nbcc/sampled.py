"""NBCC's chain on a tall matrix, after a search on a sample of its rows: a few sweeps of them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.engine.sums import add
from dcc.models.bayes.data.grid import Grids
from dcc.models.bayes.data.items import Batch, ClusterSums, Relabelled
from dcc.models.bayes.likelihoods.evidence import Evidence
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
    grids: Grids | None

    def init(self, engine: Engine) -> AdaptiveState:
        return super().init(engine) if self.grids is None else AdaptiveState(NbccState(0, self.grids, self.grids))

    def _burn(self, state: AdaptiveState, engine: Engine) -> AdaptiveState:
        """A sweep that opens clusters leaves the columns alone, since it has no sums for them. The next catches up."""
        grids, nbcc = state.chain.grids, self.nbcc
        is_last = state.chain.sweep + 1 >= nbcc.schedule.burn_in
        seeks_misfits = not (state.has_just_opened or is_last) and grids.shape[0] < nbcc.prior.max_clusters
        rows = nbcc.views.row_items(engine, grids.column_labels)
        sizes = grids.rows.sizes * (engine.matrix.shape[0] / len(grids.rows.labels))
        choice = _Choice(rows.evidence, rows.evidence.weights(grids.row_sums(), engine.rng()), sizes, seeks_misfits)
        drawn = rows.relabel(_draw_rows, choice, {}, len(sizes))
        (surprise, misfits), held = drawn[0].found, Grids.of(engine, nbcc.views, drawn, grids.column_labels)
        if misfits:
            opened = with_new_clusters(held, misfits, rows.evidence, nbcc.prior)
            if opened.shape[0] > held.shape[0]:
                return replace(self._advanced(state, without_empty_clusters(opened)), has_just_opened=True)

        merged = self._merged(drawn, held, surprise, rows.evidence)
        grids = nbcc.update_columns(merged, grids.column_labels, engine, Moves(ALL_MERGES, splits=True))
        new = replace(self._advanced(state, grids), has_just_opened=False)
        # One rare group can crowd another out of the misfits, so they are searched again after an opening.
        if (is_level := self._is_level(new, 1) and not state.has_just_opened) or is_last:
            # Before the first sweep, the labels are those of the sample.
            return self._ready_to_sample(replace(new, is_converged=is_level), state if state.chain.sweep else new, 1)
        return new

    def _merged(
        self, rows: Sequence[Relabelled], grids: Grids, surprise: np.ndarray, evidence: Evidence
    ) -> list[Relabelled]:
        """A cluster of misfits may turn out to be the tail of another."""
        labels, used = compact(rows[0].labels)
        both_ways = (surprise + surprise.T)[np.ix_(used, used)]
        targets = merge_targets(evidence, grids.rows.sizes[used], grids.row_sums()[used], self.nbcc.prior, both_ways)
        groups = compact(targets)[0]
        return [
            Relabelled(
                groups[labels],
                ClusterSums(sum_by_groups(sums.columns, groups, 0), sum_by_groups(sums.features, groups, 0)),
            )
            for sums in (own.sums[used] for own in rows)
        ]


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
