"""What is known of the rows or of the columns: their names, their annotations, and their place in a cube."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import present
from dcc.matrix.stacked_index import StackedIndex
from dcc.storage import spill
from dcc.storage.records import Sliceable, record, stored

AXES = ("rows", "columns")
OTHER = {"rows": "columns", "columns": "rows"}


@record("Annotation")
class Annotation:
    """A column of a table that describes the items, and is not data."""

    heading: str
    values: Sliceable = stored(lazy=True)

    @classmethod
    def of(cls, heading: Any, column: pd.Series) -> "Annotation":
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufM":
            return cls(str(heading), column.to_numpy())
        if column.dtype.kind in "iuf":
            return cls(str(heading), column.to_numpy(np.float64, na_value=np.nan))
        return cls(str(heading), column.astype(object).astype("string").to_numpy(object, na_value=""))


@record("Categories")
class Categories:
    """Of a table's columns: the heading that each came from, and the category that it marks, or "" for a number."""

    headings: np.ndarray
    categories: np.ndarray

    @property
    def is_number(self) -> np.ndarray:
        return self.categories == ""

    @property
    def free_share(self) -> float:
        """Of the columns. Those of one heading add up to 1, so one of them says nothing new."""
        sizes = pd.Series(self.headings).value_counts()
        return 1 - float((sizes > 1).sum() / sizes.sum())

    def take(self, positions: np.ndarray | slice) -> "Categories":
        return Categories(as_objects(self.headings)[positions], as_objects(self.categories)[positions])


@record("Names")
class Names:
    """The names along one axis; positions stand in where `labels` is None. Arrays may still be in a store."""

    size: int
    labels: Sliceable | None = stored(lazy=True, default=None)
    annotations: tuple[Annotation, ...] = ()
    stacked_index: StackedIndex | None = stored(name="footing", default=None)
    categories: Categories | None = None
    # Whether they are those of a network.
    are_nodes: bool = False
    # What the input calls an item, such as "gene".
    heading: str | None = None

    @classmethod
    def of(cls, labels: Any, annotations: pd.DataFrame | None = None) -> "Names":
        """Numbers and dates keep their type; anything else becomes text, as it would on saving."""
        index = labels if isinstance(labels, pd.Index) else pd.Index(labels)
        described = () if annotations is None else tuple(Annotation.of(*column) for column in annotations.items())
        heading = " and ".join(str(name) for name in index.names if name is not None) or None
        if isinstance(index, pd.CategoricalIndex):
            index = pd.Index(np.asarray(index))
        if not isinstance(index, pd.MultiIndex) and not index.hasnans:
            index = pd.Index(index.to_numpy()).infer_objects()
        if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iufM":
            is_positions = index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(index)))
            return cls(len(index), None if is_positions else index.to_numpy(), described, heading=heading)
        return cls(len(index), np.array([str(label) for label in index], dtype=object), described, heading=heading)

    def first(self, count: int) -> pd.Index:
        count = min(count, self.size)
        return Names(count, None if self.labels is None else self.labels[:count]).index

    def at(self, positions: np.ndarray) -> pd.Index:
        """Of names that are `loaded`."""
        return pd.Index(positions if self.labels is None else as_objects(self.labels[positions]))

    @cached_property
    def index(self) -> pd.Index:
        return pd.RangeIndex(self.size) if self.labels is None else pd.Index(as_objects(self.labels))

    def table(self) -> pd.DataFrame:
        """The annotations and any coordinates, by name."""
        columns = [(annotation.heading, as_objects(annotation.values)) for annotation in self.annotations]
        columns += self.stacked_index.loaded().per_item() if self.stacked_index else []
        table = pd.DataFrame({number: values for number, (_, values) in enumerate(columns)}, self.index)
        return table.set_axis([heading for heading, _ in columns], axis=1)

    def loaded(self) -> "Names":
        """In memory or a temporary file, so that a fit outlives the matrix's store."""
        return Names(
            self.size,
            None if self.labels is None else spill.detached(self.labels),
            tuple(replace(annotation, values=spill.detached(annotation.values)) for annotation in self.annotations),
            self.stacked_index and self.stacked_index.loaded(),
            self.categories,
            self.are_nodes,
            self.heading,
        )

    def take(self, positions: np.ndarray) -> "Names":
        """Items without names are named by the positions that they had."""
        whole, index = self.loaded(), self.stacked_index
        labels = positions if whole.labels is None else whole.labels[positions]
        is_unnamed = whole.labels is None and np.array_equal(positions, np.arange(len(positions)))
        return Names(
            len(positions),
            None if is_unnamed else labels,
            tuple(replace(annotation, values=annotation.values[positions]) for annotation in whole.annotations),
            index and replace(index, kept=index.kept[:][positions]),
            self.categories and self.categories.take(positions),
            self.are_nodes,
            self.heading,
        )

    def typed_like(self, known: "Names") -> "Names":
        """One log has 7 for a name as Parquet, "7" as CSV, and "7.0" if pandas wrote it beside a gap."""
        ours, theirs = (_whole_number_style(names.first(1)) for names in (self, known))
        if ours == theirs or None in (ours, theirs):
            return self
        texts = without_zero_decimals(spelled(self.index))
        if not texts.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
            return self
        labels = texts.to_numpy().astype(np.int64) if theirs == "number" else (texts + theirs).to_numpy(object)
        return replace(self, labels=labels)

    def repeated(self) -> tuple[int, list[Any]]:
        """How many names occur more than once, and the first few. Hashes stand in for names, to save memory."""
        if self.labels is None:
            return 0, []
        every = self._hashes()
        every.sort()
        twice = np.unique(every[1:][every[1:] == every[:-1]])
        for piece in spill.pieces(self.size) if len(twice) else ():
            names = as_objects(self.labels[piece])
            if (is_repeated := np.isin(_hashed(names), twice)).any():
                return len(twice), pd.unique(names[is_repeated])[:5].tolist()
        return 0, []

    def positions(self, asked: pd.Index, noun: str) -> np.ndarray:
        """As `positions_of`. A few names among millions are found by their hashes, without making all of them."""
        is_long_text = self.size > spill.PIECE_ITEMS and self.first(1).inferred_type == "string"
        if not is_long_text or len(asked) == self.size or asked.inferred_type != "string" or "index" in vars(self):
            return positions_of(self.index, asked, noun)
        (hashes, order), wanted = self._sorted_hashes, _hashed(asked.to_numpy(object))
        starts, stops = (np.searchsorted(hashes, wanted, side) for side in ("left", "right"))
        _refuse_ambiguous(asked[stops - starts > 1], noun)
        return np.where(stops > starts, order.take(starts, mode="clip"), -1)

    @cached_property
    def _sorted_hashes(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(hashes := self._hashes()).astype(np.int32)
        hashes.sort()
        return hashes, order

    def _hashes(self) -> np.ndarray:
        hashes = np.empty(self.size, np.uint64)
        for piece in spill.pieces(self.size):
            hashes[piece] = _hashed(as_objects(present(self.labels)[piece]))
        return hashes


def _whole_number_style(first: pd.Index) -> str | None:
    """It is "number", or else what follows the digits of a text. Dates and fractions have none."""
    if first.dtype.kind in "iu":
        return "number"
    return (".0" if re.fullmatch(r"-?\d+\.0", str(first[0])) else "") if first.dtype.kind == "O" else None


def _hashed(names: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(names, categorize=False)


def _refuse_ambiguous(names: pd.Index, noun: str) -> None:
    if len(names):
        raise InputError(f"More than one {noun} is named {listed(names.unique())}. Look it up by position.")


def as_objects(array: Any) -> np.ndarray:
    """In memory, with any text as Python's."""
    values = array[:]
    return values.astype(object) if values.dtype.kind in "UT" else values


def positions_of(known: pd.Index, asked: pd.Index, noun: str) -> np.ndarray:
    """Where each name is among the `known`, or -1. A duplicated name is refused, unless the lists are the same."""
    if isinstance(asked, pd.MultiIndex) or not isinstance(asked.dtype, np.dtype):
        asked = Names.of(asked).index
    if known.is_unique:
        return known.get_indexer(asked)
    if known.equals(asked):
        return np.arange(len(known))
    is_first = ~known.duplicated()
    _refuse_ambiguous(asked[asked.isin(known[~is_first])], noun)
    return np.append(np.flatnonzero(is_first), -1)[known[is_first].get_indexer(asked)]


def spelled(names: Any) -> pd.Index:
    """As text. A gap turns whole numbers into floats, and they must still match."""
    return pd.Index(pd.Series(names.to_numpy()).convert_dtypes().astype("string").to_numpy(object, na_value=""))


def known_values(column: pd.Series) -> pd.Series:
    """With empty text as missing, and other objects as text."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind != "O":
        return column.astype(object).convert_dtypes()
    if column.dtype.kind != "O":
        return column
    return (texts := column.astype(str)).where(column.notna() & (texts != ""))


def comparable(indexes: list[pd.Index]) -> list[pd.Index]:
    """A file has only text, so "7" there is the 7 of a DataFrame. One text among numbers makes text of them all."""
    is_alike = len({(index.dtype.kind, index.inferred_type) for index in indexes}) == 1
    return indexes if is_alike and indexes[0].inferred_type != "mixed-integer" else list(map(spelled, indexes))


def comparable_positions(known: pd.Index, asked: pd.Index, noun: str = "name") -> np.ndarray:
    """As `positions_of`, for names that may differ in type."""
    known, asked = comparable([known, asked])
    return positions_of(known, asked, noun)


def listed(names: Sequence[Any] | pd.Index, most: int = 5, total: int | None = None) -> str:
    """The first few names, for a message. `total` is how many there are, if `names` is only some."""
    shown = pd.Index(names[:most]).tolist()
    n_more = (len(names) if total is None else total) - len(shown)
    text = ", ".join(map(repr, shown))
    return f"{text} and {n_more:,} more" if n_more > 0 else text


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def folded(texts: Iterable[str]) -> list[str]:
    """Without the differences of letter case and spacing."""
    return [" ".join(text.casefold().split()) for text in texts]


def without_zero_decimals(texts: pd.Index) -> pd.Index:
    """pandas writes 1 as 1.0 in a column that has a gap."""
    return texts.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def spelled_as(texts: Sequence[str] | np.ndarray, known: Sequence[str] | np.ndarray) -> np.ndarray:
    """With the `known` spelling of any that differs from one only as `folded` allows."""
    spellings = dict(zip(folded(known), known, strict=True)) | dict(zip(known, known, strict=True))
    return np.array(
        [spellings.get(text) or spellings.get(key, text) for text, key in zip(texts, folded(texts), strict=True)],
        object,
    )
