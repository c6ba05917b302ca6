"""Positions, from the ways that users point at rows and columns."""

from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.matrix.names import Names, counted, listed


def positions_at(key: Any, names: Names, axis: str) -> np.ndarray:
    """`key` is a position, a slice, a list of positions or a mask."""
    size = names.size
    if isinstance(key, pd.Series) and key.dtype.kind == "b":
        key = _aligned_mask(key, names.index, axis)
    if isinstance(key, slice):
        try:
            positions = np.arange(*key.indices(size))
        except ValueError:
            raise InputError("A slice cannot have a step of 0.") from None
        except TypeError:
            raise InputError(f"A slice takes positions, not {key}. Select {axis} by name with sel.") from None
        return _not_empty(positions, axis)
    chosen = _not_empty(np.atleast_1d(key), axis)
    if chosen.ndim > 1 or chosen.dtype.kind not in "biu":
        raise InputError(f"Index {axis} with positions, a slice or a flat mask. Select them by name with sel.")
    if chosen.dtype.kind == "b":
        if len(chosen) != size:
            raise InputError(f"The mask has {len(chosen):,} values, for {counted(size, axis[:-1])}.")
        return _not_empty(np.flatnonzero(chosen), axis)
    if len(outside := chosen[(chosen < -size) | (chosen >= size)]):
        raise InputError(f"The matrix has {counted(size, axis[:-1])}, and none at {listed(outside.tolist())}.")
    return chosen.astype(np.int64) % size


def _aligned_mask(mask: pd.Series, names: pd.Index, axis: str) -> pd.Series:
    """By name, as in pandas, unless the mask has none."""
    if mask.index.equals(names) or mask.index.equals(pd.RangeIndex(len(mask))):
        return mask
    if mask.index.has_duplicates or len(names.difference(mask.index)):
        raise InputError(
            f"The mask's index must name each of the {axis} ({listed(names, 3)}) once, but has "
            f"{listed(mask.index, 3)}. To use it by position, pass mask.to_numpy()."
        )
    return mask.reindex(names)


def positions_named(asked: Any, names: Names, axis: str) -> np.ndarray:
    """In the order asked for. A duplicated name gives all its items."""
    wanted = pd.Index(list(asked) if pd.api.types.is_list_like(asked) else [asked])
    if wanted.dtype.kind == "b":
        raise InputError("sel takes names. Use a mask as an index: matrix[mask], or matrix[:, mask].")
    positions, unknown = names.index.get_indexer_non_unique(wanted)
    if len(unknown):
        raise InputError(
            f"The matrix has no {axis[:-1]} named {listed(wanted[unknown], 20)}. "
            f"Its {axis} are {listed(names.index, 3)}."
        )
    return _not_empty(positions, axis)


def _not_empty(positions: np.ndarray, axis: str) -> np.ndarray:
    if not positions.size:
        raise InputError(f"The selection leaves no {axis}.")
    return positions
