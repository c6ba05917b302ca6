"""A first grid, from k-means on the matrix's leading singular vectors."""

import numpy as np

from dcc.engine.sample import MANY_COLUMNS
from dcc.engine.session import Engine
from dcc.models.start.kmeans import kmeans, nearest, row_kmeans
from dcc.models.start.svd import POWER_PASSES, Embedding, Operand, truncated_svd

_RANK = 12


def spectral_labels(
    engine: Engine, shape: tuple[int, int], operand: Operand | None = None, is_faint: bool = False, n_starts: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Labels of both axes, with at most `shape` clusters. It takes five passes, or eight if the columns are many.

    A signal that `is_faint` is lost among the other vectors, so then the first alone is taken, after more passes.
    """
    rng, operand = engine.rng(), operand or Operand()
    # The more columns, the less of any signal there is in the random vectors that the passes start from.
    n_passes = POWER_PASSES * (3 if is_faint else 2 if engine.matrix.shape[1] > MANY_COLUMNS else 1)
    basis, singular_values = truncated_svd(engine, operand, _RANK, rng, n_passes)
    if is_faint:
        basis, singular_values = basis[:, :1], singular_values[:1]
    points = basis * singular_values / np.sqrt(np.atleast_1d(operand.column_weights))[:, None]
    columns = nearest(points, kmeans(points, shape[1], rng, n_starts))
    rows = row_kmeans(engine, operand, Embedding(operand.values, operand.row_weights, basis), shape[0], rng, n_starts)
    return rows, columns
