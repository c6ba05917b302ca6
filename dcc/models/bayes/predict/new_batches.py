"""The effects of batches on items that are placed after the fit. As in `placing`, those are the rows."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.validation import present
from dcc.matrix.batches import Batches
from dcc.matrix.blocks import Block
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, positions_of, spelled
from dcc.models.batches.effects import effects_table
from dcc.models.bayes.predict.predictor import Lookup, Predictor
from dcc.models.hierarchy.points import TINY
from dcc.models.labels import sum_by_label
from dcc.results.batch_effects import BatchEffects


def batches_of(matrix: Matrix, given: Any, fitted: Batches, fitted_names: Names) -> Batches | None:
    """Those given, or else those of the annotation that the fit used, or else those of its items of the same names."""
    if given is None and fitted.heading and Batches.is_in(fitted.heading, matrix.rows):
        given = fitted.heading
    if given is not None:
        return replace(Batches.of(given, matrix.rows, fitted.axis, "batches"), axis="rows")
    # Numbers, such as AnnData's default names, recur in other data.
    if not spelled(matrix.row_names).str.isdecimal().all():
        positions = positions_of(fitted_names.index, matrix.row_names, fitted.axis[:-1])
        if (positions >= 0).all():
            return replace(fitted.take(positions), axis="rows")
    warnings.warn(
        f"The model was fitted with batches, but those of these {fitted.axis} are unknown, so no effect is taken out. "
        f"Give them to place_{fitted.axis} as batches=, or as an annotation with the heading that the fit had.",
        stacklevel=5,
    )
    return None


def for_new_rows(effects: BatchEffects, batches: Batches | None, n_rows: int) -> tuple[BatchEffects, np.ndarray]:
    """With whether each batch is new. Those start with the usual effects, which are the table's last line."""
    batches = batches or Batches("rows", np.array([""], object), np.zeros(n_rows, np.int32))
    known = pd.Index(effects.batches.names).get_indexer(batches.names)
    return replace(effects, batches=batches, table=effects.table[known]), known < 0


def estimated(
    predictor: Predictor, is_new: np.ndarray, placed: Iterable[tuple[Block, np.ndarray, np.ndarray, np.ndarray]]
) -> Predictor:
    """With the new batches' effects, given blocks with their columns, and their rows' memberships and size factors."""
    effects, blocks = present(predictor.effects), predictor.posterior.blocks[0]
    moments, make_up = np.zeros((3, *effects.table.shape)), np.zeros((len(is_new), len(blocks)))
    for block, columns, memberships, factors in placed:
        moments[:, :, columns] += effects.batches.moments(block).whole()
        make_up += sum_by_label(memberships[:, 0], effects.batches.in_block(block), len(is_new), factors)
    columns = np.append(np.arange(effects.table.shape[1] - 1), -1)
    profiles = predictor.family.mean(blocks) @ Lookup(predictor.posterior.columns, columns).memberships(0).T
    profiles *= predictor.exposures(np.array(-1), columns)
    if predictor.units:
        units = predictor.units.take(columns)
        profiles = units.centres + units.scales * profiles
    means = make_up @ profiles / np.maximum(make_up.sum(axis=1), TINY)[:, None]
    table = np.where(is_new[:, None], effects_table(effects, moments[0], moments[1], means), effects.table)
    return replace(predictor, effects=replace(effects, table=table))


def of_block(predictor: Predictor, block: Block, columns: np.ndarray) -> BatchEffects | None:
    """For the block alone, as if it started at 0. Where its columns have the batches, each row tells its effects."""
    if (effects := predictor.effects) is None:
        return None
    if effects.axis == "rows" or effects.is_neutral:
        rows = block.start + np.arange(block.shape[0]) if effects.axis == "rows" else np.full(block.shape[0], -1)
        return effects.take(rows, "rows").take(columns, "columns")
    batches = effects.batches.take(columns)
    counts, totals, _ = batches.moments(block).whole()
    usual = totals.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    if not effects.are_factors:
        own = replace(effects, batches=batches, usual=usual)
        return replace(own, table=effects_table(own, counts, totals, np.zeros(1)))
    depths = np.bincount(batches.codes, predictor.exposures(np.array(-1), columns), len(counts))
    table = effects_table(effects, counts.T, totals.T, depths / np.maximum(batches.sizes, 1)).T
    return replace(effects, batches=batches, table=table, usual=np.ones(len(usual)))
