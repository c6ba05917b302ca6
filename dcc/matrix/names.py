"""Row and column names."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dcc.errors import InputError
from dcc.storage.records import record


@record
class Names:
    """The names along one axis; positions stand in where `labels` is None."""

    size: int
    labels: Any = None

    @classmethod
    def of(cls, labels: Any) -> "Names":
        """Numbers and dates keep their type; anything else becomes text, as it would on saving."""
        index = labels if isinstance(labels, pd.Index) else pd.Index(labels)
        if isinstance(index, pd.CategoricalIndex):
            index = pd.Index(np.asarray(index))
        if not isinstance(index, pd.MultiIndex) and not index.hasnans:
            index = pd.Index(index.to_numpy()).infer_objects()
        if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iufM":
            is_positions = index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(index)))
            return cls(len(index), None if is_positions else index.to_numpy())
        return cls(len(index), np.array([str(label) for label in index], dtype=object))

    def first(self, count: int) -> pd.Index:
        return Names(count, None if self.labels is None else self.labels[:count]).index

    @cached_property
    def index(self) -> pd.Index:
        if self.labels is None:
            return pd.RangeIndex(self.size)
        labels = self.labels[:]
        return pd.Index(labels.astype(object) if labels.dtype.kind in "UT" else labels)


def positions_of(known: pd.Index, asked: pd.Index, noun: str) -> np.ndarray:
    """Where each name is among the `known`, or -1. A duplicated name is refused, unless the lists are the same."""
    if isinstance(asked, pd.MultiIndex) or not isinstance(asked.dtype, np.dtype):
        asked = Names.of(asked).index
    if known.is_unique:
        return known.get_indexer(asked)
    if known.equals(asked):
        return np.arange(len(known))
    is_first = ~known.duplicated()
    if len(ambiguous := asked[asked.isin(known[~is_first])]):
        raise InputError(f"More than one {noun} is named {listed(ambiguous.unique())}. Look it up by position.")
    return np.append(np.flatnonzero(is_first), -1)[known[is_first].get_indexer(asked)]


def listed(names: Sequence[Any] | pd.Index, most: int = 5) -> str:
    """The first few names, for a message."""
    shown = ", ".join(repr(name) for name in pd.Index(names[:most]).tolist())
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
