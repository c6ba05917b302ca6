"""What the model of counts sees of a matrix: its positive entries."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from dcc._utils.errors import InputError
from dcc.engine.session import Engine
from dcc.engine.tasks import Form, Outcome, Work
from dcc.matrix.blocks import Block, DenseBlock, SparseBlock, check_finite
from dcc.models.bayes.data.wild_cells import WildCells
from dcc.results.batch_effects import BatchEffects


def counts_of(block: Block, is_binary: bool, are_choices: bool = False) -> SparseBlock:
    """With `is_binary`, 1 for every positive value. A missing cell is left out like a zero, and so is a dislike."""
    check_finite(block)
    if isinstance(block, DenseBlock):
        rows = scipy.sparse.csr_matrix(block.values)
        block = SparseBlock(block.start, rows.indptr, rows.indices, rows.data, block.shape[1], 0.0)
    if not (is_binary or are_choices) and (block.values < 0).any():
        raise InputError(f"Counts and weights cannot be negative, but one is {np.nanmin(block.values):g}.")
    entries = block.only(block.values > 0)
    return replace(entries, values=np.ones(len(entries.values), np.float32) if is_binary else entries.values, fill=0.0)


def choice_form(is_binary: bool) -> Form:
    return Form("counts", _choices, is_binary)


def _choices(block: Block, is_binary: bool) -> SparseBlock:
    return counts_of(block, is_binary, are_choices=True)


def count_form(wild_cells: WildCells) -> Form:
    return Form("counts", _tame_counts, wild_cells)


def without_effects(form: Form, effects: BatchEffects) -> Form:
    """The counts over their factors, which is good enough for a start."""
    return Form(None, _divided_counts, (form, effects))


def _divided_counts(block: Block, settings: tuple[Form, BatchEffects]) -> Block:
    form, effects = settings
    return effects.removed_from(form.prepare(block, form.settings))


def _tame_counts(block: Block, wild_cells: WildCells) -> SparseBlock:
    return counts_of(wild_cells.removed_from(block), is_binary=False)


@dataclass(frozen=True)
class Totals:
    """Of the counts that `form` gives."""

    form: Form
    rows: np.ndarray
    columns: np.ndarray
    n_entries: int

    @classmethod
    def of(cls, engine: Engine, form: Form) -> "Totals":
        swept = engine.sweep(_add_up, form=form)
        if not swept.statistics[1]:
            raise InputError("Every cell of the matrix is zero, negative or missing.")
        return cls(form, swept.rows["totals"], *swept.statistics)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def mean_entry(self) -> float:
        return float(self.columns.sum() / self.n_entries)


def _add_up(work: Work) -> Outcome:
    block = work.block
    return Outcome(
        (block.sums(block.values, "columns"), len(block.values)), {"totals": block.sums(block.values, "rows")}
    )
