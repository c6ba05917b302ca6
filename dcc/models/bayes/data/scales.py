"""Warnings about cells, rows and columns that are on another scale than the rest."""

import numpy as np

from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, counted, listed
from dcc.models.bayes.data.wild_cells import WildCells

_OUT_OF_SCALE = 100
_MOST_NAMED = 5


def wild_cell_notes(cells: WildCells, matrix: Matrix) -> list[str]:
    if not len(cells):
        return []
    worst = np.argsort(-np.abs(cells.values), kind="stable")[:_MOST_NAMED]
    places = [
        f"{cells.values[cell]:g} in row {_named(matrix.rows, cells.rows[[cell]])}, "
        f"column {_named(matrix.columns, cells.columns[[cell]])}"
        for cell in worst
    ]
    return [
        f"The fit leaves out {counted(len(cells), 'cell')} far from all others, "
        f"{'such as ' if len(cells) > len(worst) else 'namely '}{'; '.join(places)}. Check for errors in the data."
    ]


def scale_notes(noun: str, names: Names, moments: np.ndarray, are_counts: bool) -> list[str]:
    """`moments` has the number of observed cells, the sum and the sum of squares of each row or column."""
    positions = np.flatnonzero(moments[2] > 0)
    if len(positions) < 3:
        return []
    means, squares = moments[1:, positions] / moments[0, positions]
    centre = 0 if are_counts else np.median(means)
    # The floor is what rounding leaves of a spread that is small beside its mean.
    spreads = np.sqrt(np.maximum(squares - 2 * centre * means + centre**2, 1e-12 * squares))
    upper_half = np.sort(spreads)[(len(spreads) - 1) // 2 :]
    # Counts differ widely by nature, so there only a gap stands out.
    is_below_gap = np.append(upper_half[1:] > _OUT_OF_SCALE * upper_half[:-1], True)
    ratios = spreads / upper_half[is_below_gap.argmax() if are_counts else 0]
    largest = np.argsort(-ratios, kind="stable")[: np.count_nonzero(ratios > _OUT_OF_SCALE)]
    if not len(largest):
        return []
    return [
        f"The values in {noun} {_named(names, positions[largest])} are on a scale up to {ratios.max():,.0f} times "
        f"that of other {noun}s, and may hide their structure. Rescale them, or leave them out."
    ]


def _named(names: Names, positions: np.ndarray) -> str:
    shown = positions[:_MOST_NAMED]
    labels = shown if names.labels is None else np.concatenate([names.labels[at : at + 1] for at in shown.tolist()])
    return listed(labels.tolist(), total=len(positions))
