"""What a fit takes over from the one that it started from, and what it tells of it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dcc.matrix.names import AXES, listed, positions_of
from dcc.results.fit import Fit
from dcc.results.result import Result


def continued(result: Result, earlier: Result) -> Fit:
    """With the names of the clusters that are still there, and a note on any rows that are not."""
    fit, known = result.fit, earlier.fit.rows.index
    names = {axis: _kept_names(result, earlier, axis) for axis in AXES if axis in (earlier.fit.cluster_names or {})}
    if len(lost := known[~known.isin(fit.rows.index)]):
        note = (
            f"X lacks {len(lost):,} of init's {len(known):,} rows, so this fit does not have them: {listed(lost, 3)}. "
            "To keep them, give a warm start all of the data, old and new."
        )
        fit = replace(fit, notes=(*fit.notes, note))
    return replace(fit, cluster_names=names or None)


def _kept_names(result: Result, earlier: Result, axis: str) -> tuple[str, ...]:
    """A cluster keeps its name if most of its known items had its number."""
    titles, labels = earlier.cluster_titles(axis), result.labels(axis)
    before = np.append(earlier.labels(axis), -1)[
        positions_of(earlier.names(axis).index, result.names(axis).index, axis[:-1])
    ]
    kept = pd.Series(before == labels)[before >= 0].groupby(labels[before >= 0]).mean()
    return tuple(
        titles[own] if kept.get(own, 0) > 0.5 else str(own) for own in range(result.structure.n_clusters(axis))
    )
