"""The consensus of base labelings. They are the data: each consensus cluster has, for each base fit, a
distribution over that fit's labels. Labels take a few bytes a row, so this runs on the coordinator.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dcc.engine.loop import Report
from dcc.engine.session import Engine
from dcc.models.bayes.clustering import assign, responsibilities_of
from dcc.models.bayes.features import Feature, Features
from dcc.models.bayes.items import Evidence, LocalItems
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.mondrian import start
from dcc.models.bayes.mondrian.algorithm import N_BINS, Binned, draw_bins
from dcc.models.bayes.mondrian.moves import update_tree
from dcc.models.bayes.mondrian.tree import Cut, Process, Tree, intervals
from dcc.models.bayes.nbcc.algorithm import update_local
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.bayes.nbcc.split_merge import merge_to_mode
from dcc.models.bayes.schedule import Schedule
from dcc.models.labels import compact
from dcc.results.partition import Assignment
from dcc.storage.records import record

_LABEL_PRIORS = np.geomspace(1e-3, 1, 16)
_DIRICHLET_PROCESS = PitmanYor(1.0, 0.0)
_BUDGET = 2.0


@dataclass(frozen=True)
class Votes:
    """One axis's base labels, (items, fits), numbered without gaps in each fit. -1 is no vote."""

    labels: np.ndarray
    # The Dirichlet parameter of each label: small if the fits agree closely.
    prior: float = 0.1

    @cached_property
    def evidence(self) -> Evidence:
        counts = np.maximum(self.labels.max(axis=0) + 1, 1)
        families = [Categorical(np.arange(float(count)), np.full(count, self.prior)) for count in counts]
        return Evidence(families[0], 0, Features(tuple(Feature(str(fit), one) for fit, one in enumerate(families))))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, items: np.ndarray) -> np.ndarray:
        """Item vectors, made as they are needed: for all items at once they would be large."""
        return self.evidence.features.statistics(self.labels[items])

    def items(self, rng: np.random.Generator) -> LocalItems:
        return LocalItems(self, self.evidence, rng)

    def sums(self, labels: np.ndarray, n_clusters: int) -> np.ndarray:
        tables = []
        for cast, feature in zip(self.labels.T, self.evidence.features.each, strict=True):
            width = feature.family.width + 1
            tables.append(
                np.bincount(labels * width + cast + 1, minlength=n_clusters * width).reshape(-1, width)[:, 1:]
            )
        return np.hstack(tables).astype(np.float64)

    def best_prior(self, labels: np.ndarray) -> float:
        sums = self.sums(labels, labels.max() + 1)
        # The evidence needs only the number of labels in each fit.
        largest = self.labels.max(axis=0)[None]
        evidence = [Votes(largest, prior).evidence.log_marginal(sums).sum() for prior in _LABEL_PRIORS]
        return float(_LABEL_PRIORS[np.argmax(evidence)])

    def stability(self, labels: np.ndarray) -> np.ndarray:
        """The share of fits that give each item the label that most of its consensus cluster has."""
        tables = self.evidence.features.split(self.sums(np.maximum(labels, 0), labels.max() + 1))
        majorities = np.column_stack([table.argmax(axis=1) for _, table in tables])
        return (self.labels == majorities[labels]).mean(axis=1)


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
class _BinVotes:
    """The votes in each bin of both axes."""

    votes: tuple[Votes, ...]
    sums: tuple[np.ndarray, ...]

    def by_cluster(self, boxes: np.ndarray, axis: int) -> np.ndarray:
        return np.add.reduceat(self.sums[axis], np.unique(boxes[:, 2 * axis]))

    def log_likelihood(self, boxes: np.ndarray) -> float:
        return sum(
            votes.evidence.log_marginal(self.by_cluster(boxes, axis)).sum() for axis, votes in enumerate(self.votes)
        )

    def reordered(self, axis: int, order: np.ndarray) -> "_BinVotes":
        return replace(self, sums=tuple(sums[order] if which == axis else sums for which, sums in enumerate(self.sums)))


@dataclass(frozen=True)
class Consensus:
    """Under the Mondrian prior, the first half of burn-in runs the grid sampler to find a start."""

    votes: tuple[Votes, ...]
    is_mondrian: bool
    schedule: Schedule
    n_bins: int = N_BINS
    learns_prior: bool = True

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
            now, objective = (Draws(*zip(binned.clusters(0), binned.clusters(1), strict=True)), binned.log_prior())
        else:
            now = self._grid_sweep(state.now, grid_schedule, sweep, rng)
            objective = sum(map(_DIRICHLET_PROCESS.log_probability, now.priors))
        for votes, labels, prior in zip(self.votes, now.labels, now.priors, strict=True):
            objective += votes.evidence.log_marginal(votes.sums(labels, len(prior))).sum()
        best = self.schedule.best_so_far(sweep, (now, objective), (state.best, state.best_objective))
        samples = (*state.samples, now) if self.schedule.is_kept(sweep) else state.samples
        report = self.schedule.report(sweep, objective)
        return ConsensusState(sweep, now, binned, state.label_priors, *best, samples), report

    def finish(self, state: ConsensusState, engine: Engine) -> tuple[list[Assignment], tuple[Draws, ...]]:
        assignments = []
        for votes, drawn in zip(self._under(state.label_priors).votes, state.best.labels, strict=True):
            labels = compact(drawn)[0]
            labels, sums = merge_to_mode(
                votes.evidence, labels, votes.sums(labels, labels.max() + 1), _DIRICHLET_PROCESS
            )
            scoring = votes.evidence.weights(sums), np.log(np.bincount(labels))
            found = votes.items(engine.rng()).visit(responsibilities_of, scoring, {})[1]
            assignments.append(assign(found["responsibilities"], votes.labels.max(axis=1) >= 0, drop_empty=True)[0])
        return assignments, state.samples

    def _grid_sweep(self, now: Draws, schedule: Schedule, sweep: int, rng: np.random.Generator) -> Draws:
        drawn = []
        for votes, labels in zip(self.votes, now.labels, strict=True):
            sums = votes.sums(labels, labels.max() + 1)
            drawn.append(update_local(votes.items(rng), labels, sums, _DIRICHLET_PROCESS, schedule, sweep))
        return _grid_draws(drawn)

    def _first_tree(self, grid: Draws, rng: np.random.Generator) -> Binned:
        n_bins = max(self.n_bins, *map(len, grid.priors))
        edges = [start.bin_edges(sizes, n_bins) for sizes in grid.priors]
        rows, columns = (
            start.spread_over_bins(labels, np.arange(len(votes) - 1), votes, rng)
            for labels, votes in zip(grid.labels, edges, strict=True)
        )
        tree = _strips(0, 0, len(grid.priors[0]), _strips(1, 0, len(grid.priors[1]), None))
        return Binned(Process(n_bins, _BUDGET), start.on_bins(tree, edges, 0.0, _BUDGET), rows, columns)

    def _mondrian_sweep(self, now: Binned, rng: np.random.Generator) -> Binned:
        bins = []
        for axis, votes in enumerate(self.votes):
            labels, widths = now.clusters(axis)
            choices = votes.evidence.weights(votes.sums(labels, len(widths)), rng), intervals(now.boxes, axis)
            bins.append(votes.items(rng).visit(draw_bins, choices, {})[1]["labels"])
        sums = tuple(votes.sums(labels, now.process.n_bins) for votes, labels in zip(self.votes, bins, strict=True))
        moved = update_tree(now.tree, now.process, _BinVotes(self.votes, sums), rng)
        return Binned(now.process, now.tree, bins[0], bins[1]).moved(*moved)


def _grid_draws(labels: list[np.ndarray]) -> Draws:
    return Draws(tuple(labels), tuple(np.bincount(axis) for axis in labels))


def _strips(axis: int, first: int, end: int, inside_first: Tree) -> Tree:
    """A balanced tree that parts clusters `first` to `end`, with `inside_first` in the first strip."""
    if end - first == 1:
        return inside_first
    middle = (first + end) // 2
    return Cut(axis, middle, 0.0, _strips(axis, first, middle, inside_first), _strips(axis, middle, end, None))
