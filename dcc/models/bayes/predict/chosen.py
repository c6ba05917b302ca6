"""What a recommender's rows have chosen: as the fit saw it, and with anything that they have chosen since."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from dcc.matrix.blocks import Block, SparseBlock, by_item
from dcc.matrix.derived import Derived
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, comparable_positions, spelled
from dcc.matrix.sources import Source, SparseSource, blocks_of, copied
from dcc.models.bayes.posterior.result import Chosen
from dcc.models.bayes.predict.fitted import known_names
from dcc.results.fit import Fit

# Stored rows that lie closer than this are read together.
_NEAR_ROWS = 256


def _as_block(rows: Any, start: int) -> SparseBlock:
    rows.sort_indices()
    indices, values = rows.indices.astype(np.int32), rows.data.astype(np.float32)
    return SparseBlock(start, rows.indptr.astype(np.int64), indices, values, rows.shape[1], 0.0)


def _as_csr(block: Block) -> csr_array:
    rows = csr_array(by_item(replace(block, values=np.nan_to_num(block.values)), "rows"), copy=True)
    rows.eliminate_zeros()
    return rows


@dataclass(frozen=True, eq=False)
class _Choices(Derived):
    """Signed amounts. A rating says nothing of how often, and lines say more of that than quantities do."""

    source: Source
    keeps_values: bool
    line_counts: Source | None = None
    fill = 0.0
    dtype = np.dtype(np.float32)

    def default_bounds(self) -> np.ndarray:
        return self.source.default_bounds()

    def read(self, start: int, stop: int) -> SparseBlock:
        rows = _as_csr(self.source.read(start, stop))
        if self.line_counts is None:
            return _as_block(rows if self.keeps_values else rows.sign(), start)
        counts, is_listed = _as_csr(self.line_counts.read(start, stop)), abs(rows.sign())
        is_all_returned = counts.sign() - counts.sign().multiply(is_listed)
        amounts = rows if self.keeps_values else rows.sign().multiply(counts.maximum(is_listed))
        return _as_block(amounts - is_all_returned, start)


def choices_in(matrix: Matrix, is_binary: bool) -> Source:
    if matrix.lines and len(matrix.lines.times) > matrix.source.n_stored:
        return _Choices(matrix.source, not is_binary, matrix.lines.source(matrix.shape, counts_lines=True))
    return _Choices(matrix.source, keeps_values=not is_binary or matrix.absent == "zero")


def to_keep(source: Source) -> Chosen:
    """Large ones go to temporary files, a block at a time."""
    kept = copied(blocks_of(source), source)
    assert isinstance(kept, SparseSource)
    return Chosen(kept.indptr, kept.indices, kept.values)


def _rows_at(chosen: Chosen, positions: np.ndarray, n_columns: int) -> csr_array:
    """Position -1 has chosen nothing."""
    source = SparseSource(chosen.indptr, chosen.indices, chosen.values, (len(chosen.indptr) - 1, n_columns))
    wanted, places = np.unique(positions[positions >= 0], return_inverse=True)
    runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > _NEAR_ROWS) + 1) if len(wanted) else []
    pieces = [
        by_item(source.read(int(part[0]), int(part[-1]) + 1), "rows")[part - part[0]]
        for run in runs
        for part in np.split(run, np.flatnonzero(np.diff(run // _NEAR_ROWS**2)) + 1)
    ]
    lines = np.full(len(positions), len(wanted))
    lines[positions >= 0] = places
    return vstack([*pieces, csr_array((1, n_columns), dtype=np.float32)], format="csr")[lines]


@dataclass(frozen=True, eq=False)
class Merged(Derived):
    """Rows of new choices over the model's columns, with those that it has `kept`. Each comes with the rows' places."""

    source: Source
    columns: np.ndarray
    n_columns: int
    n_rows: int
    kept: list[tuple[Chosen, np.ndarray]]

    @classmethod
    def of(cls, fit: Fit, source: Source, rows: pd.Index | None, columns: np.ndarray) -> "Merged":
        """`rows` may go on beyond those of the `source`. Without them, no row is known."""
        model, kept = fit.result.counts, list[tuple[Chosen, np.ndarray]]()
        for chosen in filter(None, (model.chosen_later, model.chosen)) if rows is not None else ():
            places = comparable_positions(chosen.rows.index, rows) if chosen.rows else fit.rows.positions(rows, "row")
            kept.append((chosen, np.where(kept[0][1] < 0, places, -1) if kept else places))
        if (added := model.chosen_added) and rows is not None:
            kept.append((added, comparable_positions(added.rows.index, rows)))
        n_rows = source.shape[0] if rows is None else len(rows)
        return cls(source, columns, len(fit.result.columns.factors), n_rows, kept)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.n_columns

    def default_bounds(self) -> np.ndarray:
        return np.union1d(self.source.default_bounds(), [self.n_rows])

    def parts(self, start: int, stop: int) -> tuple[csr_array, csr_array]:
        """The new choices, and the kept ones."""
        shape = stop - start, self.n_columns
        new = csr_array(shape, dtype=np.float32)
        if start < (end := min(stop, self.source.shape[0])):
            block = self.source.read(start, end)
            assert isinstance(block, SparseBlock)
            block = block.only(self.columns[block.indices] >= 0)
            new = csr_array((block.values, (block.entry_rows(), self.columns[block.indices])), shape)
        earlier = (_rows_at(chosen, places[start:stop], self.n_columns) for chosen, places in self.kept)
        return new, sum(earlier, csr_array(shape, dtype=np.float32))

    def read(self, start: int, stop: int) -> SparseBlock:
        """New entries may repeat the kept ones, so the larger counts. If their signs differ, the new one does."""
        new, kept = self.parts(start, stop)
        of_same_sign = kept - kept.multiply(kept.multiply(new) < 0)
        return _as_block(of_same_sign.maximum(new).maximum(0) + of_same_sign.minimum(new).minimum(0), start)

    def have_news(self) -> np.ndarray:
        """Whether each row has chosen or disliked anything that is not kept."""
        found = []
        for start, stop in pairwise(self.default_bounds().tolist()):
            new, kept = self.parts(start, stop)
            found.append(abs(new.sign()).sum(axis=1) > (new.multiply(kept) > 0).sum(axis=1))
        return np.concatenate(found)


def with_later_choices(fit: Fit, names: pd.Index, source: Source, columns: np.ndarray) -> Fit:
    """For rows that are placed by these entries alone."""
    model, n_fitted = fit.result.counts, fit.columns.size
    entries = Merged.of(fit, source, None, np.where(columns < n_fitted, columns, -1))
    rows = by_item(entries.read(0, len(names)), "rows")[:, :n_fitted]
    if before := model.chosen_later:
        stay = np.flatnonzero(comparable_positions(names, before.rows.index) < 0)
        rows, names = (
            vstack([_rows_at(before, stay, n_fitted), rows], format="csr"),
            before.rows.index[stay].append(names),
        )
    later = Chosen(rows.indptr, rows.indices, rows.data, Names.of(names))
    return replace(fit, result=replace(fit.result, counts=replace(model, chosen_later=later)))


def with_choices_of_added(before: Fit, fit: Fit, matrix: Matrix, source: Source) -> Fit:
    """`source` has the choices in the `matrix` that extended `before` to `fit`. Added columns may have moved."""
    model, names = fit.result.counts, known_names(fit, "columns")
    columns = comparable_positions(names, matrix.column_names)
    merged = Merged.of(fit, source, None, np.where(columns < fit.columns.size, -1, columns))
    parts = [_as_table(block, matrix.row_names) for block in blocks_of(merged)]
    if earlier := model.chosen_added:
        block = _as_block(_rows_at(earlier, np.arange(earlier.rows.size), len(names)), 0)
        moved = comparable_positions(names, known_names(before, "columns"))
        parts.insert(0, _as_table(replace(block, indices=moved[block.indices]), earlier.rows.index))
    if not len(table := pd.concat(parts).drop_duplicates(["row", "column"], keep="last")):
        return fit
    places, rows = pd.factorize(table["row"])
    entries = _as_block(csr_array((table["value"], (places, table["column"])), (len(rows), len(names))), 0)
    added = Chosen(entries.indptr, entries.indices, entries.values, Names.of(rows))
    return replace(fit, result=replace(fit.result, counts=replace(model, chosen_added=added)))


def _as_table(block: Any, rows: pd.Index) -> pd.DataFrame:
    names = spelled(rows[block.start + block.entry_rows()])
    return pd.DataFrame({"row": names, "column": block.indices, "value": block.values})
