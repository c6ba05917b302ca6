"""Each layer's mean and spread: to centre the values by, to scale them, and to warn of layers that differ."""

from collections.abc import Iterator

import numpy as np

from dcc.engine.statistics import Moments
from dcc.matrix.names import Names

# In squared error a layer with five times the spread weighs 25 times as much.
_UNEVEN_SPREADS = 5
# In the largest of the layers' standard deviations.
_DISTANT_MEANS = 10
_REMEDY = "If they are in different units, pass scale_layers=True (--scale-layers)."


def pooled(moments: Moments, groups: np.ndarray, n_groups: int) -> Moments:
    counts = np.bincount(groups, moments.counts, n_groups)
    means = np.bincount(groups, moments.counts * moments.means, n_groups) / np.maximum(counts, 1)
    between = moments.counts * (moments.means - means[groups]) ** 2
    return Moments(counts, means, np.bincount(groups, moments.squares + between, n_groups))


def scale_notes(layers: Moments, names: Names) -> Iterator[str]:
    varying = np.flatnonzero(np.isfinite(layers.deviations))
    if len(varying) < 2:
        return
    labels, deviations, means = names.index[varying].tolist(), layers.deviations[varying], layers.means[varying]
    if deviations.max() > _UNEVEN_SPREADS * deviations.min():
        yield (
            f"The layers are on different scales: {labels[deviations.argmax()]!r} varies "
            f"{deviations.max() / deviations.min():,.0f} times as much as {labels[deviations.argmin()]!r}, "
            f"and decides more of the result. {_REMEDY}"
        )
    elif np.ptp(means) > _DISTANT_MEANS * deviations.max():
        yield (
            f"The layers are on different scales: {labels[means.argmax()]!r} lies about {means.max():.4g} and "
            f"{labels[means.argmin()]!r} about {means.min():.4g}, so they are grouped by level alone. {_REMEDY}"
        )
