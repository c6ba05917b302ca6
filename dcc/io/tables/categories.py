"""Tables whose text columns are data. Each category becomes a column of 0 and 1, as the rows are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.io.options import FittedHeadings, ReadOptions
from dcc.io.tables.cells import DASHES, is_missing
from dcc.io.tables.column_kinds import ColumnKinds, set_aside_notes
from dcc.matrix.blocks import DenseBlock
from dcc.matrix.derived import Derived
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Annotation, Categories, Names, folded, listed, spelled, without_zero_decimals
from dcc.matrix.sources import DenseSource

_MOST_CATEGORIES = 1000
# A few rows can all differ by chance.
_ALWAYS_FEW = 10


def table_matrix(numbers: np.ndarray, rows: Names, columns: Names, kinds: ColumnKinds, options: ReadOptions) -> Matrix:
    """`rows` has an annotation for each of those of `kinds`."""
    if not kinds.categorical:
        return Matrix(DenseSource(numbers), rows, columns, notes=set_aside_notes(rows, columns) + kinds.notes)
    annotations = dict(zip(kinds.annotations, rows.annotations, strict=True))
    coded = [_Coded.of(annotations.pop(place), options) for place in kinds.categorical]
    rows = replace(rows, annotations=tuple(annotations.values()))

    if not isinstance(options.categorical, FittedHeadings):
        numbers, columns, kinds = _without_constants(numbers, columns, kinds)
    widths = [len(own.categories) for own in coded]
    headings = np.append(columns.index.astype(str), np.repeat(np.array([own.heading for own in coded], object), widths))
    categories = np.concatenate([np.full(columns.size, "", object), *(own.categories for own in coded)])
    order = np.argsort(np.append(kinds.values, np.repeat(kinds.categorical, widths)), kind="stable")
    names = np.where(categories == "", headings, headings + "=" + categories)
    columns = Names(len(order), names[order], categories=Categories(headings, categories).take(order))
    source = WithCategories(numbers, tuple(own.codes for own in coded), tuple(widths), order)
    notes = set_aside_notes(rows, columns) + kinds.notes + tuple(note for own in coded for note in own.notes)
    return Matrix(source, rows, columns, notes=notes)


def _without_constants(
    numbers: np.ndarray, columns: Names, kinds: ColumnKinds
) -> tuple[np.ndarray, Names, ColumnKinds]:
    """A number that never varies fits best in one cluster, and would outweigh a few categories."""
    varies = np.fmax.reduce(numbers) > np.fmin.reduce(numbers)
    if varies.all():
        return numbers, columns, kinds
    note = f"Left out, since every row has the same number or none: {listed(columns.index[~varies])}."
    kept = replace(kinds, values=np.compress(varies, kinds.values).tolist(), notes=(*kinds.notes, note))
    return numbers[:, varies], columns.take(np.flatnonzero(varies)), kept


@dataclass(frozen=True)
class _Coded:
    """A column as each row's place among its categories, or -1."""

    heading: str
    categories: np.ndarray
    codes: np.ndarray
    notes: Sequence[str]

    @classmethod
    def of(cls, column: Annotation, options: ReadOptions) -> "_Coded":
        """Spellings that differ in letter case, spaces or the kind of dash are one category, under the commonest."""
        codes, distinct = pd.factorize(column.values[:], use_na_sentinel=False)
        texts = pd.DataFrame(
            {"text": without_zero_decimals(spelled(pd.Series(distinct)).str.strip()), "count": np.bincount(codes)}
        )
        texts["key"] = folded(texts["text"])
        is_stated = texts["key"].isin(folded(options.missing_categories or ()))
        texts.loc[texts["key"].isin(DASHES) & ~is_stated, ["text", "key"]] = "-"
        answers = ["none", "-"] if _keeps_dashes(column.heading, texts["key"][~is_stated], options) else ["none"]
        is_gap = is_stated | (texts["key"].map(is_missing) & ~texts["key"].isin(answers))
        known = texts[~is_gap].sort_values(["count", "text"], ascending=[False, True])
        named = known.drop_duplicates("key").sort_values("key")
        if not isinstance(options.categorical, FittedHeadings):
            _check_few(column.heading, len(named), int(known["count"].sum()))
        others = known["text"][~known["text"].isin(named["text"])].unique().tolist()
        notes = []
        if others:
            joined = f"which joins {listed(others)} to other spellings"
            notes.append(f"In {column.heading!r}, letter case is ignored, {joined}.")
        if (texts["text"][~is_stated] == "NA").any() and _are_codes(named["text"]):
            notes.append(f"In {column.heading!r}, 'NA' is taken for a gap. If it is a category, give it another name.")
        places = np.where(is_gap, -1, pd.Index(named["key"]).get_indexer(texts["key"])).astype(np.int32)
        return cls(column.heading, named["text"].to_numpy(object), places[codes], notes)


def _keeps_dashes(heading: str, categories: pd.Series, options: ReadOptions) -> bool:
    """Whether a dash is an answer, and no gap: beside a plus, or beside one word, which alone would say nothing."""
    if isinstance(options.categorical, FittedHeadings):
        fitted = options.categorical.columns
        return folded([heading])[0] in folded(fitted.headings[fitted.categories == "-"])
    words = {word for word in categories if word == "none" or not is_missing(word)}
    return len(words) == 1 or bool(categories.str.fullmatch(r"\d?\++|\+/-|±").any())


def _are_codes(categories: pd.Series) -> bool:
    """Whether NA could be one of them, as North America is beside EU."""
    return bool(categories.str.fullmatch("(?!TRUE|FALSE|YES|NO$)[A-Z]{2,}").any())


def _check_few(heading: str, n_categories: int, n_rows: int) -> None:
    if n_categories > min(max(n_rows / 2, _ALWAYS_FEW), _MOST_CATEGORIES):
        fault = (
            f"more than the limit of {_MOST_CATEGORIES:,}" if 2 * n_categories <= n_rows else "so few rows share one"
        )
        raise InputError(
            f"the column {heading!r} has {n_categories:,} categories in {n_rows:,} rows, {fault}. "
            "Group them, or name it with set_aside= (--set-aside) if it is not data."
        )


@dataclass(frozen=True, eq=False)
class WithCategories(Derived):
    """The numbers, and then a column for each category, taken in `order`. `codes` mark missing numbers."""

    numbers: np.ndarray
    coded: tuple[np.ndarray, ...]
    widths: tuple[int, ...]
    order: np.ndarray
    codes: tuple[float, ...] = ()

    @property
    def source(self) -> DenseSource:  # type: ignore[override]
        return DenseSource(self.numbers, self.codes)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.numbers), len(self.order)

    def read(self, start: int, stop: int) -> DenseBlock:
        parts = [self.source.read(start, stop).values]
        for codes, width in zip(self.coded, self.widths, strict=True):
            own = codes[start:stop, None]
            parts.append(np.where(own < 0, np.nan, own == np.arange(width)))
        return DenseBlock(start, np.hstack(parts, dtype=self.dtype, casting="same_kind").take(self.order, axis=1))
