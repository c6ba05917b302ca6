"""A grid of row and column clusters, and the passes that score it and its moves."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dcc._numba.simd import padded
from dcc.engine.session import Engine
from dcc.engine.tasks import Form, Outcome, Work
from dcc.matrix.blocks import tiles
from dcc.models.poneocc.grid import kernels as grid_kernels
from dcc.models.poneocc.grid import move_kernels
from dcc.models.poneocc.prepare.statistics import SufficientStatistics
from dcc.results.partition import cluster_sizes
from dcc.storage.records import record


@record("Partition")
class GridLabels:
    """The paper's rho, theta and gamma. A label of -1 is excluded."""

    row_labels: np.ndarray
    signs: np.ndarray
    column_labels: np.ndarray

    @property
    def rows(self) -> dict[str, np.ndarray]:
        return {"labels": self.row_labels.astype(np.int16), "signs": self.signs}

    def outline(self, top_fraction: float, standardise: bool) -> "Outline":
        row_sizes = cluster_sizes(self.row_labels)
        n_blocks = len(row_sizes) * (self.column_labels.max() + 1)
        return Outline(row_sizes, self.column_labels, max(round(top_fraction * n_blocks), 1), standardise)


@record("Outline")
class Outline:
    """All that workers need to know of a partition besides their own rows' labels."""

    row_sizes: np.ndarray
    column_labels: np.ndarray
    n_top: int
    standardise: bool

    @cached_property
    def column_sizes(self) -> np.ndarray:
        return cluster_sizes(self.column_labels)

    @cached_property
    def edges(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.column_sizes))

    @cached_property
    def order(self) -> np.ndarray:
        # Unsigned, which spares the kernels a check for negative indices.
        return np.argsort(self.column_labels, kind="stable")[-self.edges[-1] :].astype(np.uint32)

    def by_cluster(self, per_column: np.ndarray) -> np.ndarray:
        """Sums over column clusters of values that are in `order`."""
        return np.add.reduceat(per_column, self.edges[:-1], axis=-1)

    def centre(self, tile: np.ndarray, gap: float) -> tuple[np.ndarray, ...]:
        return grid_kernels.centre_rows(tile, self.order, self.edges, self.standardise, gap)


@record("Grid")
class Grid:
    """A scored partition. `statistics` is (row clusters, columns in the outline's order)."""

    outline: Outline
    statistics: SufficientStatistics

    @cached_property
    def scores(self) -> np.ndarray:
        """Each block's H', or its coherence where rows are standardised."""
        cells = self.outline.by_cluster(self.statistics.counts)
        if self.outline.standardise:
            return self.outline.by_cluster(self.statistics.sums * self.statistics.profile()) / np.maximum(cells, 1)
        return np.where(cells > 0, 1 - self.outline.by_cluster(self.statistics.deviations()) / np.maximum(cells, 1), 0)

    @property
    def objective(self) -> float:
        """The paper's F."""
        return float(np.sort(self.scores, axis=None)[-self.outline.n_top :].mean())


@dataclass(frozen=True)
class _ColumnStatistics:
    within: SufficientStatistics
    across: SufficientStatistics


def score_grid(engine: Engine, form: Form, partition: GridLabels, outline: Outline) -> Grid:
    return Grid(outline, engine.sweep(_block_statistics, outline, form=form, rows=partition.rows).statistics)


def score_grid_and_columns(
    engine: Engine, form: Form, partition: GridLabels, outline: Outline
) -> tuple[Grid, np.ndarray]:
    """The grid, and the gain of each column's every move, from one pass."""
    return engine.sweep(_column_statistics, outline, form=form, rows=partition.rows, finish=_score_columns).statistics


def best_row_moves(engine: Engine, form: Form, partition: GridLabels, grid: Grid) -> dict[str, np.ndarray]:
    """Each row's best move against the frozen grid: its `labels`, `signs` and `gains`."""
    return engine.sweep(_best_row_moves, grid, form=form, rows=partition.rows).rows


def members(work: Work) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
    """Tiles of the rows of one cluster after another, with that label and their signs."""
    labels = work.rows["labels"]
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels + 1)
    for label, rows in enumerate(np.split(order, sizes.cumsum())[1:-1]):
        for span in tiles(len(rows), work.block.shape[1]):
            yield work.block.take(rows[span]), label, work.rows["signs"][rows[span]]


def _block_statistics(work: Work) -> Outcome:
    outline = work.shared
    within = SufficientStatistics.zeros(len(outline.row_sizes), len(outline.order))
    for tile, label, signs in members(work):
        within[label].add(outline.centre(tile, np.nan)[0], signs)
    return Outcome(within)


def _column_statistics(work: Work) -> Outcome:
    outline, n_columns = work.shared, work.block.shape[1]
    shape = len(outline.row_sizes), len(outline.column_sizes), n_columns
    within = SufficientStatistics.zeros(shape[0], len(outline.order))
    across = SufficientStatistics(np.zeros((shape[0], 1, n_columns)), np.zeros(shape), np.zeros(shape))
    for tile, label, signs in members(work):
        centred, means, weights, _, _ = outline.centre(tile, np.nan)
        within[label].add(centred, signs)
        sums = across[label]
        grid_kernels.add_across_clusters(tile, means, weights * signs[:, None], sums.counts, sums.sums, sums.squares)
    return Outcome(_ColumnStatistics(within, across))


def _score_columns(statistics: _ColumnStatistics, outline: Outline) -> tuple[Grid, np.ndarray]:
    grid, counts = Grid(outline, statistics.within), statistics.across.counts
    sizes = outline.row_sizes[:, None, None]
    inflated = statistics.across.deviations() * (sizes - 1) / np.maximum(counts - 1, 1)
    distances = np.where(counts > 1, inflated, (1 - grid.scores[:, :, None]) * sizes)
    ranking = move_kernels.rank(grid.scores.T, outline.column_sizes, outline.row_sizes, outline.n_top)
    by_column = np.ascontiguousarray(distances.transpose(2, 0, 1))
    return grid, move_kernels.column_gains(by_column, outline.column_labels, ranking)


def _best_row_moves(work: Work) -> Outcome:
    grid, outline = work.shared, work.shared.outline
    profiles = grid.statistics.profile()
    energies = np.ascontiguousarray(outline.by_cluster(profiles**2).T)
    profiles = padded(profiles.T, grid_kernels.PROFILES_AT_ONCE)
    ranking = move_kernels.rank(grid.scores, outline.row_sizes, outline.column_sizes, outline.n_top)
    scoring = energies, padded(move_kernels.bound_terms(ranking, energies)), ranking
    best = {name: np.array(values) for name, values in work.rows.items()}
    best["gains"] = np.empty(work.block.shape[0], np.float32)
    for span, tile in work.block.tiles():
        centred, _, _, norms, counts = outline.centre(tile, 0.0)
        products = grid_kernels.multiply_by_part(centred, profiles, outline.edges)
        move_kernels.best_row_moves(
            products, norms, counts, *scoring, *(best[name][span] for name in ("labels", "signs", "gains"))
        )
    return Outcome(rows=best)
