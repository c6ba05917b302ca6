"""The Mondrian chain: rows and columns choose bins given the blocks, then the tree moves given the bins."""

from dataclasses import dataclass

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.models.bayes.data.assignment import map_assignment
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.grid import BlockGrid, Labelling, grid_statistics, hard_sample
from dcc.models.bayes.data.items import Batch, draw_clusters
from dcc.models.bayes.posterior.clustering import Chain
from dcc.models.bayes.posterior.samples import Sample, stack
from dcc.models.bayes.schedule import Schedule
from dcc.models.bayes.settling import sampling_sweeps, share_moved
from dcc.models.bayes.trees import start
from dcc.models.bayes.trees.layout import Layout
from dcc.models.bayes.trees.moves import BinTable, update_tree
from dcc.models.bayes.trees.tree import Process, Tree, intervals, leaf_boxes, nodes, painted
from dcc.storage.records import record

N_BINS = 64


@record("Binned")
class Binned:
    """A tree, and the bin of every row and column."""

    process: Process
    tree: Tree
    rows: np.ndarray
    columns: np.ndarray

    @property
    def boxes(self) -> np.ndarray:
        return leaf_boxes(nodes(self.tree, self.process.n_bins))

    def clusters(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """Labels on the coarsest grid, and each cluster's share of the axis."""
        of_bin = intervals(self.boxes, axis)
        return of_bin[(self.rows, self.columns)[axis]], np.bincount(of_bin) / len(of_bin)

    def log_prior(self) -> float:
        """Of the tree and the clusters. Which of its cluster's bins an item is in is summed over."""
        chances = (np.log(widths)[labels].sum() for labels, widths in map(self.clusters, (0, 1)))
        return self.process.log_density(nodes(self.tree, self.process.n_bins)) + float(sum(chances))

    def moved(self, tree: Tree, orders: list[np.ndarray]) -> "Binned":
        rows, columns = (np.argsort(order).astype(np.int32) for order in orders)
        return Binned(self.process, tree, rows[self.rows], columns[self.columns])


@record("MondrianState")
class MondrianState:
    """`leaves` has the statistics of each of the tree's boxes."""

    sweep: int
    now: Binned
    leaves: np.ndarray
    best: Binned
    best_objective: float = -np.inf
    samples: tuple[Sample, ...] = ()


@dataclass(frozen=True)
class MondrianChain:
    data: Data
    budget: float | None
    schedule: Schedule
    grid: BlockGrid
    # For the first tree.
    rng: np.random.Generator
    n_bins: int = N_BINS
    most_clusters: int = start.MOST_CLUSTERS

    def init(self, engine: Engine) -> MondrianState:
        rng, family, grid = self.rng, self.data.summary.family, self.grid
        labels = [
            start.coarsened(family, grid.blocks, axis, self.most_clusters)[labelling.labels]
            for axis, labelling in enumerate((grid.rows, grid.columns))
        ]
        grid = grid_statistics(engine, self.data, labels[0], labels[1], (labels[0].max() + 1, labels[1].max() + 1))
        arranged = start.arrange(family, grid.blocks, rng)
        edges = [
            start.bin_edges(np.bincount(axis_labels)[order], self.n_bins)
            for axis_labels, order in zip(labels, arranged.orders, strict=True)
        ]
        rows, columns = (
            start.spread_over_bins(*each, rng) for each in zip(labels, arranged.orders, edges, strict=True)
        )
        # The process makes (1 + budget)^2 blocks on average.
        budget = self.budget or max(len(leaf_boxes(nodes(arranged.tree, self.n_bins))) ** 0.5 - 1, 1.0)
        now = Binned(Process(self.n_bins, budget), start.on_bins(arranged.tree, edges, 0.0, budget), rows, columns)
        table = BinTable(family, grid_statistics(engine, self.data, rows, columns, (self.n_bins, self.n_bins)).blocks)
        return MondrianState(0, now, table.box_sums(now.boxes), now)

    def step(self, state: MondrianState, engine: Engine) -> tuple[MondrianState, Report]:
        sweep, rng, family = state.sweep + 1, engine.rng(), self.data.summary.family
        now, table = self._draw_bins(state.now, family.draw(state.leaves, rng), engine)
        tree, orders = update_tree(now.tree, now.process, table, rng)
        now = now.moved(tree, orders)
        leaves = table.reordered(0, orders[0]).reordered(1, orders[1]).box_sums(now.boxes)
        objective = now.log_prior() + float(family.log_marginal(leaves).sum())
        best = self.schedule.best_so_far(sweep, (now, objective), (state.best, state.best_objective))
        samples = state.samples
        if self.schedule.is_kept(sweep):
            (rows, row_widths), (columns, column_widths) = now.clusters(0), now.clusters(1)
            axes = Labelling.plain(rows, len(row_widths)), Labelling.plain(columns, len(column_widths))
            samples += (hard_sample(BlockGrid(*axes, leaves[painted(now.boxes)]), (row_widths, column_widths)),)
        report = self.schedule.report(sweep, objective, n_blocks=len(leaves))
        return MondrianState(sweep, now, leaves, *best, samples), report

    def explained(self, state: MondrianState) -> float:
        family = self.data.summary.family
        return float(family.log_marginal(state.leaves).sum() - family.log_marginal(state.leaves.sum(axis=0)))

    def sweeps_wanted(self, state: MondrianState) -> int:
        """For sampling. A tree drifts slowly, so moves count over all of burn-in, in which `best` is the start."""
        moved = 0.0
        for axis, side in enumerate((self.data.summary.rows, self.data.summary.columns)):
            (old, old_widths), (new, new_widths) = state.best.clusters(axis), state.now.clusters(axis)
            # An empty item is drawn from the prior, so it always moves.
            is_seen = side.observed > 0
            moved = max(moved, share_moved(old[is_seen], new[is_seen], (len(old_widths), len(new_widths))))
        return sampling_sweeps(moved, self.data.summary)

    def finish(self, state: MondrianState, engine: Engine) -> Chain:
        best = state.best
        (rows, row_widths), (columns, column_widths) = best.clusters(0), best.clusters(1)
        grid = grid_statistics(engine, self.data, rows, columns, (len(row_widths), len(column_widths)))

        def describe(row_order: np.ndarray, column_order: np.ndarray) -> Layout:
            return Layout(best.tree, self.n_bins, _first_bins(best, 0)[row_order], _first_bins(best, 1)[column_order])

        clustering = map_assignment(engine, self.data, grid, row_widths, column_widths, painted(best.boxes), describe)
        return Chain(stack(state.samples), clustering, state.best_objective)

    def _draw_bins(self, now: Binned, weights: np.ndarray, engine: Engine) -> tuple[Binned, BinTable]:
        boxes = now.boxes
        by_cell, row_clusters, column_clusters = (weights[painted(boxes)], intervals(boxes, 0), intervals(boxes, 1))
        rows = self.data.row_items(engine, column_clusters[now.columns], by_cell.shape[1])
        (drawn,) = rows.relabel(draw_bins, (by_cell.reshape(len(by_cell), -1), row_clusters), {}, self.n_bins)
        columns = self.data.column_items(engine, drawn)
        across = by_cell[row_clusters].transpose(1, 0, 2).reshape(by_cell.shape[1], -1)
        column_bins = columns.visit(draw_bins, (across, column_clusters), {})[1]["labels"]
        grid = BlockGrid.of(Labelling(drawn.labels, drawn.sums.features), columns, column_bins, self.n_bins)
        table = BinTable(self.data.summary.family, grid.blocks)
        return Binned(now.process, now.tree, drawn.labels, column_bins), table


def draw_bins(batch: Batch, shared: tuple[np.ndarray, np.ndarray]) -> tuple[None, Arrays]:
    """Bins are equally likely beforehand, and those of one cluster fit an item equally well."""
    weights, cluster_of_bin = shared
    widths = np.bincount(cluster_of_bin)
    clusters = draw_clusters(batch, (weights, widths))[1]["labels"]
    ends = widths.cumsum()
    return None, {"labels": batch.rng.integers((ends - widths)[clusters], ends[clusters]).astype(np.int32)}


def _first_bins(binned: Binned, axis: int) -> np.ndarray:
    return np.unique(binned.boxes[:, 2 * axis])
