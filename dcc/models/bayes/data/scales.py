"""Cells, rows and columns that are on another scale than the rest."""

import math

import numpy as np

from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, counted, listed
from dcc.models.bayes.data.wild_cells import WildCells
from dcc.storage import spill

# Sizes differ widely by nature, so only a gap of this factor sets items apart.
_OUT_OF_SCALE = 30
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


def out_of_scale(moments: np.ndarray) -> np.ndarray:
    """Whether each row or column is one of a few that dwarf the rest. Many would be a cluster.

    `moments` has their numbers of observed cells, their sums and their sums of squares.
    """
    sizes = spill.by_pieces(lambda counts, squares: np.sqrt(squares / np.maximum(counts, 1)), moments[0], moments[2])
    n_largest, largest = math.isqrt(len(sizes)) + 1, np.empty(0)
    for piece in spill.pieces(len(sizes)):
        contenders = sizes[piece][sizes[piece] > (largest[0] if len(largest) == n_largest else 0)]
        largest = np.sort(np.append(largest, contenders))[-n_largest:]
    below_gaps = largest[:-1][largest[1:] > _OUT_OF_SCALE * largest[:-1]]
    return sizes > below_gaps.min(initial=np.inf)


def count_scale_notes(noun: str, names: Names, is_out_of_scale: np.ndarray) -> list[str]:
    if not is_out_of_scale.any():
        return []
    return [
        f"The values in {noun} {_named(names, np.flatnonzero(is_out_of_scale))} are on a scale far above that of the "
        "other counts, and may hide their structure. Leave them out, or use likelihood='gaussian'."
    ]


def _named(names: Names, positions: np.ndarray) -> str:
    shown = positions[:_MOST_NAMED]
    labels = shown if names.labels is None else np.concatenate([names.labels[at : at + 1] for at in shown.tolist()])
    return listed(labels.tolist(), total=len(positions))
