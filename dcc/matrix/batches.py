"""The batch of each row or column: its donor, plate or month."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from dcc._utils.errors import InputError
from dcc.matrix.blocks import Block, SparseBlock, by_item, densified
from dcc.matrix.dates import DATE_PARTS, date_part
from dcc.matrix.names import Names, counted, listed, spelled
from dcc.storage.records import record


@record("Batches")
class Batches:
    """Item `i` of `axis` is in the batch `names[codes[i]]`. `heading` is the annotation that says so, if any."""

    axis: str
    names: np.ndarray
    codes: np.ndarray
    heading: str | None = None

    @classmethod
    def of(cls, given: Any, items: Names, axis: str, option: str) -> "Batches":
        """`given` is as for `item_labels`."""
        heading = given if isinstance(given, str) else None
        labels = item_labels(given, items, axis, option)
        # Categories, numbers and dates keep their order. Anything else is text.
        codes, distinct = pd.factorize(labels.map(_text, "ignore") if labels.dtype == object else labels, sort=True)
        # The same batch may have been typed with a space, or as a number and as text.
        merged, names = pd.factorize(pd.Index([_text(label) for label in distinct], object))
        codes = np.append(np.where(names[merged] == "", -1, merged), -1)[codes]
        if (is_unknown := codes < 0).any():
            raise InputError(
                f"{option} gives no batch for {counted(is_unknown.sum(), axis[:-1])}: "
                f"{listed(items.index[is_unknown])}. Leave them out, or give them a batch such as 'unknown'."
            )
        return cls(axis, names.to_numpy(object), codes.astype(np.int32), heading)

    @staticmethod
    def is_in(heading: str, items: Names) -> bool:
        return heading in items.table() or (heading in DATE_PARTS and date_part(items, heading) is not None)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.names))

    def check_shared(self, option: str) -> None:
        if 2 * len(self.names) > len(self.codes):
            raise InputError(
                f"{option} has {len(self.names):,} batches for {counted(len(self.codes), self.axis[:-1])}, so their "
                f"effects would take up everything. A batch is what many {self.axis} share, such as a donor."
            )

    def take(self, positions: np.ndarray) -> "Batches":
        return replace(self, codes=self.codes[positions])

    def span(self, block: Block) -> slice:
        """Where the block's rows, or its columns, are among the items."""
        return slice(block.start, block.start + block.shape[0]) if self.axis == "rows" else slice(None)

    def in_block(self, block: Block) -> np.ndarray:
        return self.codes[self.span(block)]

    def per_value(self, table: np.ndarray, block: Block) -> np.ndarray:
        """A number for each batch and item across, spread out to match the block's `values`."""
        codes = self.in_block(block)
        if self.axis == "columns":
            table = table[:, block.start : block.start + block.shape[0]]
        if isinstance(block, SparseBlock):
            rows, columns = block.entry_rows(), block.indices
            return table[codes[rows], columns] if self.axis == "rows" else table[codes[columns], rows]
        return table[codes] if self.axis == "rows" else table.T[:, codes]

    def moments(self, block: Block, is_counted: np.ndarray | None = None) -> "BatchMoments":
        members, is_gap = one_hot(self.in_block(block), len(self.names), is_counted).T.tocsr(), np.isnan(block.values)
        values = np.where(is_gap, np.float64(0), block.values)

        def summed(part: np.ndarray) -> np.ndarray:
            return densified(members @ by_item(replace(block, values=part), self.axis))

        totals = summed(values)
        if isinstance(block, SparseBlock) and block.fill != 0:
            counts = summed(~is_gap)
        else:
            counts = members.sum(axis=1)[:, None] - (summed(is_gap) if is_gap.any() else np.zeros_like(totals))
        with np.errstate(over="ignore"):
            return BatchMoments([np.array([counts, totals, summed(values**2)])], self.axis)


@dataclass(frozen=True)
class BatchMoments:
    """Of consecutive blocks. Batches of rows add up; those of columns give a part for each block."""

    parts: list[np.ndarray]
    axis: str

    def __add__(self, other: "BatchMoments") -> "BatchMoments":
        return replace(
            self, parts=[self.parts[0] + other.parts[0]] if self.axis == "rows" else self.parts + other.parts
        )

    def whole(self) -> np.ndarray:
        """(3, batches, items across): the number of observed cells, their sum and their sum of squares."""
        return np.concatenate(self.parts, axis=2)


def one_hot(labels: np.ndarray, n_labels: int, weights: np.ndarray | None = None) -> scipy.sparse.csr_array:
    """(items, labels)."""
    values = np.ones(len(labels)) if weights is None else weights.astype(np.float64)
    return scipy.sparse.csr_array(
        (values, labels.astype(np.int32), np.arange(len(labels) + 1, dtype=np.int32)), (len(labels), n_labels)
    )


def item_labels(given: Any, items: Names, axis: str, option: str) -> pd.Series:
    """From an annotation's heading, a Series by name, or a label for each item."""
    return (_annotated if isinstance(given, str) else _aligned)(given, items, axis, option)


def _text(label: Any) -> str:
    if isinstance(label, tuple):
        return ", ".join(map(_text, label))
    return f"{label:.15g}" if isinstance(label, float | np.floating) else str(label).strip()


def _annotated(heading: str, items: Names, axis: str, option: str) -> pd.Series:
    table = items.table()
    if heading in table:
        return table.iloc[:, list(table).index(heading)]
    if heading in DATE_PARTS and (parts := date_part(items, heading)) is not None:
        return parts
    undated = f" Nor do they have dates to take the {heading} from." if heading in DATE_PARTS else ""
    raise InputError(
        f"{option}={heading!r} is no annotation of the {axis}. They have {listed(table.columns, 20) or 'none'}."
        f"{undated} Check the axis and the spelling, or give a label for each {axis[:-1]}."
    )


def _aligned(given: Any, items: Names, axis: str, option: str) -> pd.Series:
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    if isinstance(given, pd.Series):
        known, index = spelled(items.index), spelled(given.index)
        if index.equals(known):
            return given
        if items.labels is None and len(given) == items.size:
            if known.isin(index).all():
                raise InputError(
                    f"The {axis} have no names, and the index of {option} is their positions in another order. "
                    "Pass its .to_numpy() if it is in the order of the matrix, or else its .sort_index()."
                )
        elif known.isin(index).any():
            if index.has_duplicates:
                raise InputError(f"{option} has {listed(index[index.duplicated()].unique())} more than once.")
            return given.set_axis(index).reindex(known)
        elif not given.index.equals(pd.RangeIndex(len(given))):
            raise InputError(
                f"{option} is matched by name, but has {listed(index, 3)} and none of the {axis}' names "
                f"({listed(known, 3)}). Give it those, or give a plain list in the order of the {axis}."
            )
    if (
        not isinstance(given, Sized)
        or isinstance(given, dict | set)
        or getattr(given, "ndim", 1) != 1
        or len(given) != items.size
    ):
        raise InputError(
            f"{option} must be one annotation's heading, a Series by name, or a label for each of the "
            f"{counted(items.size, axis[:-1])}. To combine two annotations, join their labels."
        )
    if isinstance(given, np.ndarray):
        given = given.astype(given.dtype.newbyteorder("="), copy=False)
    return pd.Series(given.to_flat_index() if isinstance(given, pd.MultiIndex) else given)
