"""NBCC's chain on a tall matrix, after a search on a sample of its rows: a few sweeps of them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.engine.stages import Run
from dcc.engine.sums import add
from dcc.models.bayes.data.grid import Grids
from dcc.models.bayes.data.items import Batch
from dcc.models.bayes.data.row_items import ClusterSums, Relabelled
from dcc.models.bayes.data.views import Views
from dcc.models.bayes.likelihoods.evidence import Evidence
from dcc.models.bayes.nbcc.adaptive import AdaptiveNbcc, AdaptiveState, BurnIn, columns_moved
from dcc.models.bayes.nbcc.algorithm import Nbcc, NbccState, usual_schedule, without_empty_clusters
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.bayes.nbcc.misfits import Misfits, with_new_clusters
from dcc.models.bayes.nbcc.moves import ALL_MERGES, Moves
from dcc.models.bayes.nbcc.split_merge import merge_targets, pair_surprise
from dcc.models.labels import choose, compact, looked_up, narrowed, sum_by_groups

_COLUMN_ROUNDS = 6


def search_the_sample(run: Run, views: Views, prior: PitmanYor, until: float) -> Grids:
    sample, matrix = views.of_sample()
    with run.in_memory(matrix) as local:
        return local.repeat("search a sample", BurnIn(Nbcc(sample, prior, usual_schedule(sample))), until).chain.grids


@dataclass(frozen=True)
class Choice:
    """The clusters that items choose among."""

    evidence: Evidence
    weights: np.ndarray
    sizes: np.ndarray
    seeks_misfits: bool


class _Seen(NamedTuple):
    """What the rows' scores say: which clusters are twins, how many rows another draw would move, and the worst."""

    surprise: np.ndarray
    n_unsure: float
    misfits: Misfits | None


@dataclass(frozen=True)
class AllRows(AdaptiveNbcc):
    """Splitting row clusters takes many passes, so it is done on the sample. A full sweep takes one."""

    # Of the sample, until the first sweep. None where the fit was given a start.
    grids: Grids | None

    def init(self, engine: Engine) -> AdaptiveState:
        return super().init(engine) if self.grids is None else AdaptiveState(NbccState(0, self.grids, self.grids))

    @property
    def _usual_sweeps(self) -> int:
        return 4

    def _burn(self, state: AdaptiveState, engine: Engine) -> AdaptiveState:
        """A sweep that opens clusters leaves the columns alone, since it has no sums for them. The next catches up."""
        grids, nbcc = state.chain.grids, self.nbcc
        is_last = state.chain.sweep + 1 >= nbcc.schedule.burn_in
        may_open = grids.shape[0] < nbcc.prior.max_clusters and not (state.has_just_opened or is_last)
        seeks_misfits = may_open and state.has_misfits
        rows = nbcc.views.row_items(engine, grids.column_labels)
        sizes = grids.rows.sizes * (engine.matrix.shape[0] / len(grids.rows.labels))
        choice = Choice(rows.evidence, rows.evidence.weights(grids.row_sums(), engine.rng()), sizes, seeks_misfits)
        drawn = rows.relabel(draw_items, choice, {}, len(sizes))
        (surprise, n_unsure, misfits), held = drawn[0].found, Grids.of(engine, nbcc.views, drawn, grids.column_labels)
        if misfits:
            opened = held.with_rows(
                *with_new_clusters(held.rows.labels, held.row_sums(), misfits, rows.evidence, nbcc.prior)
            )
            if opened.shape[0] > held.shape[0]:
                return replace(self._advanced(state, without_empty_clusters(opened)), has_just_opened=True)
            state = replace(state, has_misfits=False)

        merged = self._merged(drawn, held, surprise, rows.evidence)
        if not state.objectives:
            state = replace(state, objectives=(self._objective_as_drawn(held, choice),))
        new = replace(self._advanced(state, self._with_settled_columns(merged, held, engine)), has_just_opened=False)
        # One rare group can crowd another out of the misfits, so they are searched again after an opening.
        if (is_level := self._is_level(new, 1) and not state.has_just_opened) or is_last:
            # A column without gaps has so many rows that it moves only between clusters that are all but the same.
            missing = max(data.summary.missing_share for data in nbcc.views)
            moved = max(n_unsure / engine.matrix.shape[0], missing * columns_moved(grids, new.chain.grids))
            return self._ready_to_sample(replace(new, is_converged=is_level), moved, 0)
        return new

    def _with_settled_columns(self, rows: Sequence[Relabelled], grids: Grids, engine: Engine) -> Grids:
        """All rows part columns that the sample could not. A round can double them, and needs no rows."""
        for _ in range(_COLUMN_ROUNDS):
            before, grids = grids, self.nbcc.update_columns(rows, grids.column_labels, engine, Moves(ALL_MERGES, True))
            if grids.shape[1] <= before.shape[1]:
                break
        return grids

    def _objective_as_drawn(self, held: Grids, choice: Choice) -> float:
        """Before the clusters were fitted to the rows that they drew. It stands for that of the sweep before."""
        sums = held.row_sums()
        gain = np.sum((choice.evidence.weights(sums) - choice.weights) * sums)
        return self.nbcc.log_joint(without_empty_clusters(held)) - float(gain)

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
                looked_up(groups, labels),
                ClusterSums(sum_by_groups(sums.columns, groups, 0), sum_by_groups(sums.features, groups, 0)),
            )
            for sums in (own.sums[used] for own in rows)
        ]


def draw_items(batch: Batch, choice: Choice) -> tuple[_Seen | None, Arrays]:
    """Each on its own."""
    labels, found = np.empty(batch.size, np.int32), None
    for span, vectors in batch.tiles():
        scores = vectors @ choice.weights.T + np.log(choice.sizes)
        labels[span], fits = choose(scores, batch.rng), _log_sum(scores)
        chances = np.exp(scores[np.arange(len(scores)), labels[span]] - fits)
        start = batch.start + span.start
        misfits = Misfits.among(start, vectors, fits, choice.evidence) if choice.seeks_misfits else None
        found = add(found, _Seen(pair_surprise(scores, labels[span]), np.sum(1 - chances), misfits))
    return found, {"labels": narrowed(labels, len(choice.sizes))}


def _log_sum(scores: np.ndarray) -> np.ndarray:
    """As SciPy's `logsumexp`, with the faster exponential of float32."""
    best = scores.max(axis=1)
    return best + np.log(np.exp(scores - best[:, None], dtype=np.float32).sum(axis=1))
