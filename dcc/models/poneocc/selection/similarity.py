"""Telling which co-clusters show one signal."""

from collections.abc import Iterable

import numpy as np

from dcc.models.poneocc.prepare.scaling import standardised

_ALIKE = 0.8


def correlations(patterns: np.ndarray) -> np.ndarray:
    """Between all pairs of patterns over the columns. A flat pattern correlates with none."""
    unit = np.nan_to_num(standardised(patterns.astype(np.float32)), copy=False)
    return unit @ unit.T / patterns.shape[1]


def are_alike(patterns: np.ndarray, least_correlation: float = _ALIKE) -> np.ndarray:
    return np.abs(correlations(patterns)) > least_correlation


def distinct(is_alike: np.ndarray, priority: Iterable[int]) -> list[int]:
    """Go down `priority`, skipping any that is like one already kept."""
    kept: list[int] = []
    for number in priority:
        if not is_alike[number, kept].any():
            kept.append(number)
    return kept


def first_of_each(sets: np.ndarray) -> np.ndarray:
    """Where each distinct row of booleans first occurs, in sorted order. NumPy's `axis=0` is slow on long rows."""
    packed = np.ascontiguousarray(np.packbits(sets, axis=1))
    return np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True)[1]
