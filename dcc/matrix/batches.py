"""The batch of each row or column: its donor, plate or month."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from dcc._utils.errors import InputError
from dcc.matrix.blocks import Block, SparseBlock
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
        """From an annotation's heading, a Series by name, or a label for each item."""
        heading = given if isinstance(given, str) else None
        labels = _aligned(given, items, axis, option) if heading is None else _annotated(heading, items, axis, option)
        codes, distinct = pd.factorize(labels, sort=True)
        # The same batch may have been typed with a space, or as a number and as text.
        merged, names = pd.factorize(spelled(distinct).str.strip())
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

    def in_block(self, block: Block) -> np.ndarray:
        """The codes of the block's rows, or of its columns."""
        return self.codes[block.start : block.start + block.shape[0]] if self.axis == "rows" else self.codes

    def per_value(self, table: np.ndarray, block: Block) -> np.ndarray:
        """A number for each batch and item across, spread out to match the block's `values`."""
        codes = self.in_block(block)
        if self.axis == "columns":
            table = table[:, block.start : block.start + block.shape[0]]
        if isinstance(block, SparseBlock):
            rows, columns = block.entry_rows(), block.indices
            return table[codes[rows], columns] if self.axis == "rows" else table[codes[columns], rows]
        return table[codes] if self.axis == "rows" else table.T[:, codes]

    def moments(self, block: Block) -> "BatchMoments":
        members, is_gap = one_hot(self.in_block(block), len(self.names)).T.tocsr(), np.isnan(block.values)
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


def by_item(block: Block, axis: str) -> Any:
    """A dense or a sparse array, with a line for each item of `axis`."""
    cells: Any = block.values
    if isinstance(block, SparseBlock):
        cells = scipy.sparse.csr_array((cells, block.indices, block.indptr.astype(np.int32)), block.shape)
    return cells if axis == "rows" else cells.T


def densified(table: Any) -> np.ndarray:
    return table.toarray() if scipy.sparse.issparse(table) else table


def _annotated(heading: str, items: Names, axis: str, option: str) -> pd.Series:
    table = items.table()
    if heading in table:
        return table.iloc[:, list(table).index(heading)]
    if heading in DATE_PARTS and (parts := date_part(items, heading)) is not None:
        return parts
    undated = f" Nor do they have dates to take the {heading} from." if heading in DATE_PARTS else ""
    raise InputError(
        f"{option}={heading!r} is no annotation of the {axis}. They have {listed(table.columns, 20) or 'none'}."
        f"{undated} You can also pass a Series by name, or a label for each {axis[:-1]}."
    )


def _aligned(given: Any, items: Names, axis: str, option: str) -> pd.Series:
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    if isinstance(given, pd.Series):
        known, index = spelled(items.index), spelled(given.index)
        if index.equals(known):
            return given
        if known.isin(index).any():
            if index.has_duplicates:
                raise InputError(f"{option} has {listed(index[index.duplicated()].unique())} more than once.")
            return given.set_axis(index).reindex(known)
        if items.labels is not None and not given.index.equals(pd.RangeIndex(len(given))):
            raise InputError(
                f"{option} is matched by its index ({listed(index, 3)}), which has none of the {axis}' names "
                f"({listed(known, 3)}). To use it by position, pass its .to_numpy()."
            )
    if np.ndim(given) != 1 or len(given) != items.size:
        raise InputError(
            f"{option} must be one annotation's heading, a Series by name, or a label for each of the "
            f"{counted(items.size, axis[:-1])}. To combine two annotations, join their labels."
        )
    return pd.Series(given)
