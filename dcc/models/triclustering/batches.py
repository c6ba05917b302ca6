"""Batches in three-way data. Each layer has effects of its own."""

import numpy as np
import pandas as pd

from dcc.engine.statistics import Moments
from dcc.matrix.batches import Batches
from dcc.matrix.folding import Folding


def unfolded_batches(batches: Batches, folding: Folding) -> Batches:
    """From those of the columns: a batch for each of those in each layer."""
    n_layers = folding.layers.size
    if n_layers == 1:
        return batches
    pairs = pd.MultiIndex.from_product([batches.names, folding.layers.index])
    names = np.array([f"{batch}, {layer}" for batch, layer in pairs], object)
    codes = batches.codes[folding.column_of] * n_layers + folding.layer_of
    return Batches("columns", names, codes.astype(np.int32), batches.heading)


def layer_moments(residuals: np.ndarray, batches: Batches, folding: Folding) -> Moments:
    """From the `residual_moments` of the unfolded matrix."""
    n_layers = folding.layers.size
    if batches.axis == "rows":
        sums, layers = residuals.sum(axis=1), folding.layer_of
    else:
        sums, layers = residuals.sum(axis=2), np.arange(len(batches.names)) % n_layers
    counts, totals, squares = (np.bincount(layers, own, n_layers) for own in sums)
    means = totals / np.maximum(counts, 1)
    return Moments(counts, means, np.maximum(squares - totals * means, 0))
