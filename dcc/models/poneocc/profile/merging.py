"""Step 3: prune the grid to its best blocks, then merge them while their unions stay coherent.

A group is a signed set of row clusters and a set of column clusters. Its squared residue is that within
its blocks, plus the disagreement between their profiles, plus that between their rows' levels. One pass
gives all three for every possible group: exactly on complete data, and as a proposal otherwise.
"""

from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.tasks import Form, Outcome, Work
from dcc.models.poneocc.grid import kernels as grid_kernels
from dcc.models.poneocc.grid.scoring import Grid, GridLabels, members
from dcc.models.poneocc.prepare.statistics import SufficientStatistics
from dcc.models.poneocc.profile.candidates import Candidate


@dataclass(frozen=True)
class _Levels:
    """Per row cluster: its statistics, and the sums and cross products of its rows' means per column cluster."""

    statistics: SufficientStatistics
    sums: np.ndarray
    products: np.ndarray


class Unions:
    """Scores groups, given as `signs` per row cluster (0 is outside) and 0/1 `parts` per column cluster."""

    def __init__(self, engine: Engine, form: Form, partition: GridLabels, grid: Grid) -> None:
        self._outline = outline = replace(grid.outline, standardise=False)
        self._levels = levels = engine.sweep(_add_levels, outline, form=form, rows=partition.rows).statistics
        self._profiles = levels.statistics.profile()
        cells = np.outer(outline.row_sizes, outline.column_sizes)
        residues = 1 - Grid(outline, levels.statistics).scores
        self._squares = residues * cells + outline.row_sizes[:, None] * outline.by_cluster(self._profiles**2)
        sums = np.split(self._profiles * outline.row_sizes[:, None], outline.edges[1:-1], axis=1)
        self._profile_products = np.array([part @ part.T for part in sums])

    def spread(self, signs: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's mean squared residue, and the mean variance of its rows."""
        inside, widths = np.abs(signs), parts * self._outline.column_sizes
        n_rows, n_columns = inside @ self._outline.row_sizes, widths.sum(axis=1)
        products = np.tensordot(inside, self._levels.products, 1)
        total = ((inside @ self._squares) * parts + np.einsum("gll->gl", products) * widths).sum(axis=1) - np.einsum(
            "gl,glm,gm->g", widths, products, widths
        ) / n_columns
        levels = signs @ self._levels.sums
        shared = (
            np.einsum("gk,gkm,gm->g", signs, np.tensordot(parts, self._profile_products, 1), signs)
            + (levels**2 * widths).sum(axis=1)
            - (levels * widths).sum(axis=1) ** 2 / n_columns
        ) / n_rows
        return (total - shared) / (n_rows * n_columns), total / (n_rows * n_columns)

    def residue(self, signs: np.ndarray, parts: np.ndarray, standardise: bool) -> np.ndarray:
        residue, variance = self.spread(signs, parts)
        return residue / np.maximum(variance, grid_kernels.FLAT) if standardise else residue

    def candidate(self, signs: np.ndarray, parts: np.ndarray, standardise: bool) -> Candidate:
        outline = self._outline
        part_of = outline.column_labels[outline.order]
        sums = (signs * outline.row_sizes) @ self._profiles + (signs @ self._levels.sums)[part_of]
        inside = np.flatnonzero(parts[part_of])
        inside = inside[np.argsort(outline.order[inside])]
        residue = float(self.residue(signs[None], parts[None], standardise)[0])
        return Candidate.of(outline.order[inside], sums[inside] / (np.abs(signs) @ outline.row_sizes), residue)


def merge(engine: Engine, form: Form, partition: GridLabels, grid: Grid, budget: float) -> list[Candidate]:
    unions, standardise = Unions(engine, form, partition, grid), grid.outline.standardise
    best = np.argsort(-grid.scores, axis=None, kind="stable")[: grid.outline.n_top]
    signs, parts = (
        np.eye(size)[labels]
        for size, labels in zip(grid.scores.shape, np.unravel_index(best, grid.scores.shape), strict=True)
    )
    alive = np.ones(len(best), bool)
    # The residue of each pair's union, with the second as it is and mirrored.
    residues = np.full((len(best), len(best), 2), np.inf)

    def rescore(group: int) -> None:
        for side, way in enumerate((1, -1)):
            joined = np.sign(signs[group] + way * signs)
            possible = alive & ~(signs[group] * way * signs < 0).any(axis=1)
            possible[group] = False
            scores = np.full(len(best), np.inf)
            scores[possible] = unions.residue(joined[possible], np.maximum(parts[group], parts)[possible], standardise)
            residues[group, :, side] = residues[:, group, side] = scores

    for group in range(len(best)):
        rescore(group)
    while residues.min() <= budget:
        first, second, side = np.unravel_index(residues.argmin(), residues.shape)
        signs[first] = np.sign(signs[first] + (1, -1)[side] * signs[second])
        parts[first] = np.maximum(parts[first], parts[second])
        alive[second], residues[second], residues[:, second] = False, np.inf, np.inf
        rescore(int(first))
    return [unions.candidate(signs[group], parts[group], standardise) for group in np.flatnonzero(alive)]


def _add_levels(work: Work) -> Outcome:
    outline = work.shared
    n_clusters, n_parts = len(outline.row_sizes), len(outline.column_sizes)
    statistics = SufficientStatistics.zeros(n_clusters, len(outline.order))
    sums, products = np.zeros((n_clusters, n_parts)), np.zeros((n_clusters, n_parts, n_parts))
    for tile, label, signs in members(work):
        centred, means, *_ = outline.centre(tile, np.nan)
        statistics[label].add(centred, signs)
        sums[label] += signs @ means
        products[label] += means.T @ means
    return Outcome(_Levels(statistics, sums, products))
