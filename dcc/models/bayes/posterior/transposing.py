"""A wide matrix is fitted as its transpose. This turns what the chains found back."""

from dataclasses import replace

from dcc._utils.validation import present
from dcc.matrix.names import OTHER
from dcc.models.bayes.posterior.clustering import Chain, Clustering, Hierarchy, Level, grid_regions
from dcc.results.partition import swapped_axes

_OTHER_COUNT = {"n_row_clusters": "n_column_clusters", "n_column_clusters": "n_row_clusters"}


def swapped_counts(named: dict) -> dict:
    """In a history, the numbers of row and of column clusters change places."""
    return {name: named[_OTHER_COUNT.get(name, name)] for name in named}


def transposed_chain(chain: Chain) -> Chain:
    return Chain(chain.posterior.transposed(), _clustering(chain.clustering), chain.merit)


def _clustering(grid: Clustering) -> Clustering:
    """Every block must be a region of its own."""
    hierarchy, shifts = grid.hierarchy, grid.mean_shifts
    return Clustering(
        grid.columns,
        grid.rows,
        present(grid.point).transposed(),
        grid_regions(grid.regions.shape[::-1]),
        hierarchy=hierarchy and _hierarchy(hierarchy),
        level=grid.level and _level(grid.level),
        mean_shifts=None if shifts is None else shifts.swapaxes(1, 2),
    )


def _hierarchy(own: Hierarchy) -> Hierarchy:
    examples = swapped_axes(own.examples or {})
    return Hierarchy(swapped_axes(own.linkages), present(own.blocks).swapaxes(0, 1), examples=examples)


def _level(level: Level) -> Level:
    return replace(
        level,
        groups=swapped_axes(level.groups),
        ranks=swapped_axes(level.ranks),
        regions=grid_regions(level.regions.shape[::-1]),
        refined=level.refined and _clustering(level.refined),
        refined_axes=_other_axes(level.refined_axes),
        smooth_axes=_other_axes(level.smooth_axes),
        blurred_axes=_other_axes(level.blurred_axes),
    )


def _other_axes(axes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(OTHER[axis] for axis in reversed(axes))
