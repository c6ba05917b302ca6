"""The input with the items that `most_variable` left out. A rare cluster's markers vary little overall."""

from dataclasses import replace

import numpy as np

from dcc.matrix import matrix as lazy
from dcc.matrix.names import OTHER
from dcc.matrix.steps import NormalizeColumnTotals, Preparation, Select, Standardize, Step, Tfidf
from dcc.prepare.matrix import Matrix
from dcc.prepare.replaying import is_transposed, replayed


def widened(given: lazy.Matrix, preparation: Preparation, axis: str) -> tuple[Matrix, np.ndarray] | None:
    """`given` after its other steps, and where the fit's items of `axis` are in it. None if none was left out."""
    steps, n_done = preparation.steps, len(given.steps)
    matrix, kept = replayed(Matrix.of(given), replace(preparation, steps=steps[:n_done])), None
    for number, step in enumerate(steps[n_done:], n_done):
        side = OTHER[axis] if is_transposed(steps[number:]) else axis
        if isinstance(step, Select) and step.axis == side and (kept is not None or step.is_by_variance):
            every = np.arange(matrix.names(side).size)
            before = every if kept is None else kept
            kept = before[step.positions]
            if not step.is_by_variance:
                staying = np.setdiff1d(every, np.setdiff1d(before, kept))
                matrix, kept = matrix.then(replace(step, positions=staying)), np.searchsorted(staying, kept)
        elif kept is None or _axis_of_statistics(step) != side:
            matrix = matrix.then(step)
        elif isinstance(step, Tfidf):
            # Its scaling of the rows is still needed. What was left out counts as much as the usual column.
            weights = np.full(matrix.shape[1], np.median(step.weights))
            weights[kept] = step.weights
            matrix = matrix.then(Tfidf(weights))
        elif isinstance(step, NormalizeColumnTotals):
            return None
    return None if kept is None or len(kept) == matrix.names(axis).size else (matrix, kept)


def _axis_of_statistics(step: Step) -> str | None:
    """Along which it has a number for each item, and so none for those that were left out."""
    if isinstance(step, Standardize):
        return step.axis
    return "columns" if isinstance(step, Tfidf | NormalizeColumnTotals) else None
