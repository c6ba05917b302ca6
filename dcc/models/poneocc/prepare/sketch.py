"""The columns' covariances, times some random directions. The survey of a tall matrix adds this up.

A co-cluster with few of the rows and few of the columns is lost in a sample. Over many rows, its columns still covary.
"""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from dcc.matrix.steps import gaps_as_zeros
from dcc.models.poneocc.prepare.components import unmixing

_N_DIRECTIONS = 128
_N_PATTERNS = 16
# A cell costs two products with every direction, so a larger matrix gives a share of its rows.
SKETCHED_CELLS = 2**30


def random_directions(n_columns: int) -> np.ndarray:
    """They sum to zero, since centring the rows has made all columns covary alike."""
    directions = np.random.default_rng(0).standard_normal((n_columns, _N_DIRECTIONS), np.float32)
    return directions - directions.mean(axis=0)


def sketch_of(rows: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Without each column's own variance, which would swamp the rest."""
    rows = gaps_as_zeros(rows)
    return rows.T @ (rows @ directions) - np.einsum("ij,ij->j", rows, rows)[:, None] * directions


def leading_patterns(sketch: np.ndarray) -> np.ndarray:
    """(patterns, columns), turned so that each is strong in few columns."""
    leading = randomized_svd(sketch, min(_N_PATTERNS, len(sketch) // 2), n_iter=20, random_state=0)[0]
    return (unmixing(leading) @ leading.T).astype(np.float32)
