"""A chain's first grid: the spectral start, on the values as their likelihood sees them."""

from typing import Any

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.tasks import Work
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.grid import BlockGrid, grid_statistics
from dcc.models.start.spectral import spectral_labels
from dcc.models.start.svd import Operand

# On each axis. The rough grid has as many, so that it can serve as the chain's start.
MOST_SEEDS = 20


def seed_grid(engine: Engine, data: Data, shape: tuple[int, int], n_starts: int = 1) -> BlockGrid:
    """A grid of `shape`, in which some clusters may be empty. `n_starts` are those of k-means."""
    if data.start and data.start.shape == shape:
        rows, columns = data.start.first_labels(engine.rng())
        return grid_statistics(engine, data, rows, columns, shape)
    if data.first_labels:
        return grid_statistics(engine, data, data.first_labels[0] % shape[0], data.first_labels[1] % shape[1], shape)
    # This saves six passes. Further runs need starts of their own.
    if engine.streams.run == 0 and data.rough_grid is not None and data.rough_grid.blocks.shape[:2] == shape:
        return data.rough_grid
    return spectral_grid(engine, data, shape, n_starts=n_starts)


def spectral_grid(
    engine: Engine, data: Data, shape: tuple[int, int], is_faint: bool = False, n_starts: int = 1
) -> BlockGrid:
    margin, row_state = data.summary.columns, {"factors": data.summary.weighted_row_factors}
    column_weights = np.maximum(margin.observed, 1) * margin.factors
    if data.summary.weights:
        column_weights = column_weights * data.summary.weights.columns
    operand = Operand(_deviations, _row_weights, column_weights, data.form, row_state)
    return grid_statistics(engine, data, *spectral_labels(engine, shape, operand, is_faint, n_starts), shape)


def _deviations(work: Work) -> Any:
    return work.block.deviations(work.rows["factors"])


def _row_weights(work: Work) -> np.ndarray:
    return np.maximum(work.block.n_observed(), 1) * work.rows["factors"]
