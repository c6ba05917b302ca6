"""How well found co-clusters match known ones."""

from collections.abc import Iterable, Mapping
from math import prod
from typing import Any

import numpy as np

from dcc._utils.validation import check_choice


def relevance(found: Iterable[Any], truth: Iterable[Any], *, by: str = "cells") -> float:
    """How true the found co-clusters are: the mean of each one's best Jaccard index with a true one.

    A co-cluster is anything with `rows` and `columns`, or a pair of position arrays. `by` is "cells",
    or "rows" for the paper's score, which ignores columns. An empty list scores 0.

    >>> relevance([([0, 1], [0, 1])], [([0, 1], [0, 1, 2, 3])])
    0.5
    """
    check_choice("by", by, ("cells", "rows"))
    ours, theirs = list(map(_positions, found)), list(map(_positions, truth))
    if not ours or not theirs:
        return 0.0
    n_axes = 2 if by == "cells" else 1
    return float(np.mean([max(_jaccard(one[:n_axes], other[:n_axes]) for other in theirs) for one in ours]))


def recovery(found: Iterable[Any], truth: Iterable[Any], *, by: str = "cells") -> float:
    """How well the true co-clusters were found: `relevance` with the roles swapped."""
    return relevance(truth, found, by=by)


def _positions(cocluster: Any) -> list[np.ndarray]:
    if isinstance(cocluster, Mapping):
        cocluster = cocluster["rows"], cocluster["columns"]
    elif hasattr(cocluster, "rows"):
        cocluster = cocluster.rows, cocluster.columns
    axes = [np.asarray(axis) for axis in cocluster]
    return [np.flatnonzero(axis) if axis.dtype == bool else np.unique(axis) for axis in axes]


def _jaccard(one: list[np.ndarray], other: list[np.ndarray]) -> float:
    shared = prod(len(np.intersect1d(*pair, assume_unique=True)) for pair in zip(one, other, strict=True))
    return shared / max(prod(map(len, one)) + prod(map(len, other)) - shared, 1)
