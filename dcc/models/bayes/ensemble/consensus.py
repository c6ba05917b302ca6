"""The consensus of base labelings. They are the data: each consensus cluster has, for each base fit, a
distribution over that fit's labels. Labels take a few bytes a row, so this runs on the coordinator.
"""

from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.models.bayes.data.assignment import responsibilities_of
from dcc.models.bayes.ensemble.bin_votes import BinVotes, BlockVotes
from dcc.models.bayes.ensemble.majority import majority_regions
from dcc.models.bayes.ensemble.votes import Votes
from dcc.models.bayes.mondrian.algorithm import N_BINS, Binned, draw_bins
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.bayes.nbcc.moves import Moves, update_axis
from dcc.models.bayes.nbcc.split_merge import merge_to_mode
from dcc.models.bayes.posterior.clustering import assign
from dcc.models.bayes.schedule import Schedule
from dcc.models.bayes.trees import start
from dcc.models.bayes.trees.moves import update_tree
from dcc.models.bayes.trees.tree import Cut, Process, Tree, intervals
from dcc.models.labels import compact
from dcc.storage.records import record

_DIRICHLET_PROCESS = PitmanYor(1.0, 0.0, max_clusters=2**30)
_BUDGET = 2.0


@record("Draws")
class Draws:
    """Both axes' labels in one sample, and each cluster's prior weight."""

    labels: tuple[np.ndarray, ...]
    priors: tuple[np.ndarray, ...]


@record("ConsensusState")
class ConsensusState:
    sweep: int
    now: Draws
    binned: Binned | None
    label_priors: tuple[float, ...]
    best: Draws
    best_objective: float = -np.inf
    samples: tuple[Draws, ...] = ()


@dataclass(frozen=True)
class Consensus:
    """Under the Mondrian prior, the first half of burn-in runs the grid sampler to find a start.

    `regions` has each fit's blocks, as in `BlockVotes`, if those of any fit are nested.
    """

    votes: tuple[Votes, ...]
    is_mondrian: bool
    schedule: Schedule
    n_bins: int = N_BINS
    learns_prior: bool = True
    regions: tuple[np.ndarray, ...] | None = None

    def init(self, engine: Engine) -> ConsensusState:
        # Any one fit is a good start; the one with most clusters leaves least to split.
        finest = [votes.labels[:, votes.labels.max(axis=0).argmax()] for votes in self.votes]
        draws = _grid_draws([compact(labels.astype(np.int32) + 1)[0] for labels in finest])
        return ConsensusState(0, draws, None, tuple(votes.prior for votes in self.votes), draws)

    def step(self, state: ConsensusState, engine: Engine) -> tuple[ConsensusState, Report]:
        priors = state.label_priors
        # Learning waits until the consensus has left the one fit that it started from.
        if self.learns_prior and self.schedule.burn_in / 10 < state.sweep < self.schedule.burn_in:
            priors = tuple(votes.best_prior(labels) for votes, labels in zip(self.votes, state.now.labels, strict=True))
        return self._under(priors)._advance(replace(state, label_priors=priors), engine)

    def _under(self, priors: tuple[float, ...]) -> "Consensus":
        return replace(
            self, votes=tuple(replace(votes, prior=prior) for votes, prior in zip(self.votes, priors, strict=True))
        )

    def _advance(self, state: ConsensusState, engine: Engine) -> tuple[ConsensusState, Report]:
        sweep, rng, binned = state.sweep + 1, engine.rng(), None
        grid_schedule = (
            replace(self.schedule, burn_in=self.schedule.burn_in // 2) if self.is_mondrian else self.schedule
        )
        if self.is_mondrian and sweep > grid_schedule.burn_in:
            binned = self._mondrian_sweep(state.binned or self._first_tree(state.now, rng), rng)
            now = Draws(*zip(binned.clusters(0), binned.clusters(1), strict=True))
            objective = binned.log_prior() + self._in_bins(binned).log_likelihood(binned.boxes)
        else:
            now = self._grid_sweep(state.now, grid_schedule, sweep, rng)
            objective = sum(map(_DIRICHLET_PROCESS.log_probability, now.priors))
            for votes, labels, prior in zip(self.votes, now.labels, now.priors, strict=True):
                objective += votes.evidence.log_marginal(votes.sums(labels, len(prior))).sum()
        best = self.schedule.best_so_far(sweep, (now, objective), (state.best, state.best_objective))
        samples = (*state.samples, now) if self.schedule.is_kept(sweep) else state.samples
        report = self.schedule.report(sweep, objective)
        return ConsensusState(sweep, now, binned, state.label_priors, *best, samples), report

    def finish(self, state: ConsensusState, engine: Engine) -> tuple[list[np.ndarray], tuple[Draws, ...]]:
        """Each axis's consensus labels, and the samples."""
        found = []
        for votes, drawn in zip(self._under(state.label_priors).votes, state.best.labels, strict=True):
            labels = compact(drawn)[0]
            labels, sums = merge_to_mode(
                votes.evidence, labels, votes.sums(labels, labels.max() + 1), _DIRICHLET_PROCESS
            )
            kept = votes.supported(labels)
            scoring = votes.evidence.weights(sums[kept]), np.log(np.bincount(labels)[kept])
            responsibilities = votes.items(engine.rng()).visit(responsibilities_of, scoring, {})[1]["responsibilities"]
            found.append(assign(responsibilities, votes.labels.max(axis=1) >= 0, drop_empty=True)[0].labels[:])
        return found, state.samples

    def _grid_sweep(self, now: Draws, schedule: Schedule, sweep: int, rng: np.random.Generator) -> Draws:
        drawn = []
        for votes, labels in zip(self.votes, now.labels, strict=True):
            sums = votes.sums(labels, labels.max() + 1)
            drawn.append(
                update_axis(votes.items(rng), labels, sums, _DIRICHLET_PROCESS, Moves.planned(schedule, sweep))
            )
        return _grid_draws(drawn)

    def _first_tree(self, grid: Draws, rng: np.random.Generator) -> Binned:
        places, tree = list(grid.labels), _strips(0, 0, len(grid.priors[0]), _strips(1, 0, len(grid.priors[1]), None))
        if self.regions is not None:
            layout = majority_regions(self.votes, grid.labels, self.regions)[1]
            places, tree = [layout.row_bins[places[0]], layout.column_bins[places[1]]], layout.tree
        n_bins = max(self.n_bins, *map(len, grid.priors))
        edges = [start.bin_edges(np.bincount(axis), n_bins) for axis in places]
        rows, columns = (
            start.spread_over_bins(axis, np.arange(len(axis_edges) - 1), axis_edges, rng)
            for axis, axis_edges in zip(places, edges, strict=True)
        )
        return Binned(Process(n_bins, _BUDGET), start.on_bins(tree, edges, 0.0, _BUDGET), rows, columns)

    def _in_bins(self, now: Binned) -> BinVotes:
        sums = self.votes[0].sums(now.rows, now.process.n_bins), self.votes[1].sums(now.columns, now.process.n_bins)
        return BinVotes(self.votes, sums) if self.regions is None else BlockVotes(self.votes, sums, self.regions)

    def _mondrian_sweep(self, now: Binned, rng: np.random.Generator) -> Binned:
        in_bins, bins = self._in_bins(now), []
        for axis, votes in enumerate(self.votes):
            choices = in_bins.draw_weights(now.boxes, axis, rng), intervals(now.boxes, axis)
            bins.append(votes.items(rng).visit(draw_bins, choices, {})[1]["labels"])
            in_bins = in_bins.with_sums(axis, votes.sums(bins[axis], now.process.n_bins))
        moved = update_tree(now.tree, now.process, in_bins, rng)
        return Binned(now.process, now.tree, bins[0], bins[1]).moved(*moved)


def _grid_draws(labels: list[np.ndarray]) -> Draws:
    return Draws(tuple(labels), tuple(np.bincount(axis) for axis in labels))


def _strips(axis: int, first: int, end: int, inside_first: Tree) -> Tree:
    """A balanced tree that parts clusters `first` to `end`, with `inside_first` in the first strip."""
    if end - first == 1:
        return inside_first
    middle = (first + end) // 2
    return Cut(axis, middle, 0.0, _strips(axis, first, middle, inside_first), _strips(axis, middle, end, None))
