"""Each cluster's sums in each sample, for tools that test differential expression."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice
from dcc.analysis.associations.samples import fitted_samples, stated_samples
from dcc.analysis.groups import Groups
from dcc.analysis.passes import Question, answers
from dcc.matrix.blocks import Block, by_item, densified
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES, OTHER, comparable_positions, counted, listed
from dcc.matrix.steps import MarkMissing, SetAbsent, ValueStep, gaps_as_zeros
from dcc.prepare import opening
from dcc.prepare.replaying import is_transposed
from dcc.results.accessors import result_of
from dcc.results.new_data import open_like_fit
from dcc.results.result import Result

# Two gigabytes.
_MOST_SUMS = 2**28


def pseudobulk(model: Any, X: Any, samples: Any = None, *, axis: str | None = None, client: Any = None) -> pd.DataFrame:
    """The sums of `X` over each cluster's rows in each sample, as DESeq2, edgeR and their like take them.

    Parameters
    ----------
    model : a fitted model
    X : anything that `dcc.open` takes
        Usually the raw counts with all their genes, in either orientation. It is read once, block by block, and gets
        none of the fit's steps. Its rows are matched to the fit's by name. A missing cell adds nothing.
    samples : str, Series or array, optional
        The donor or sample of each fitted row, given as batches are. By default, the fit's batches.
    axis : "rows" or "columns", optional
        Whose clusters to sum; by default the rows, unless only the columns have the samples.
    client : distributed.Client, optional

    Returns
    -------
    DataFrame
        A line for each cluster and sample that have rows in common. Whole numbers give integers.
    """
    result = result_of(model)
    check_choice("axis", axis := axis or _axis_of_samples(result, samples), AXES)
    groups, matrix = Groups.of(result, axis), opening.open(X) if result.views else open_like_fit(X, result.fit)
    side, places = _matched(matrix, result, axis)
    if changes := [
        step for step in matrix.steps if isinstance(step, ValueStep) and not isinstance(step, MarkMissing | SetAbsent)
    ]:
        warnings.warn(f"These sums are not of raw counts, since X has had this step: {changes[0]}.", stacklevel=2)
    own = matrix.names(side).table().iloc[places] if isinstance(samples, str) else pd.DataFrame()
    units = fitted_samples(result, axis) if samples is None else stated_samples(samples, own, result, axis)
    if units is None:
        raise InputError("Say which donor or sample each row is from, as in samples='donor' (--samples).")
    numbers, items = groups.indicators()[:, units.codes >= 0].nonzero()
    items = np.flatnonzero(units.codes >= 0)[items]
    pairs, lines = np.unique(numbers.astype(np.int64) * len(units.names) + units.codes[items], return_inverse=True)
    if len(pairs) * (across := matrix.names(OTHER[side])).size > _MOST_SUMS:
        raise InputError(
            f"There would be {len(pairs):,} x {across.size:,} sums, and the limit is {_MOST_SUMS:,}. "
            f"Check that {units.heading!r} names samples, or pass fewer columns."
        )
    members = scipy.sparse.csc_array(
        (np.ones(len(lines)), (lines, places[items])), (len(pairs), matrix.names(side).size)
    )
    found = answers(matrix, {0: Question(_sum_block, (members, side))}, client)[0]
    sums = densified(found) if side == "rows" else np.hstack(found)
    heading = "sample" if str(units.heading) in groups.keys else str(units.heading)
    keys = groups.keys.iloc[pairs // len(units.names)].assign(**{heading: units.names[pairs % len(units.names)]})
    return pd.DataFrame(
        sums.astype(np.int64) if _is_whole(sums) else sums, pd.MultiIndex.from_frame(keys), across.index
    )


def _axis_of_samples(result: Result, samples: Any) -> str:
    if samples is None:
        return result.batches.axis if result.batches else "rows"
    having = (axis for axis in AXES if isinstance(samples, str) and samples in result.names(axis).table())
    return next(having, "rows")


def _is_whole(sums: np.ndarray) -> bool:
    return bool(((sums % 1 == 0) & (np.abs(sums) < 2**53)).all())


def _sum_block(block: Block, shared: tuple[Any, str]) -> Any:
    members, side = shared
    cells = by_item(replace(block, values=gaps_as_zeros(block.values).astype(np.float64)), side)
    if side == "rows":
        return members[:, block.start : block.start + block.shape[0]] @ cells
    return [densified(members @ cells)]


def _matched(matrix: Matrix, result: Result, axis: str) -> tuple[str, np.ndarray]:
    """The matrix's axis that has the fit's items, and where each of them is."""
    items, preparation = result.names(axis), result.fit.preparation
    is_across = preparation and is_transposed(preparation.steps) != is_transposed(matrix.steps)
    sides = [OTHER[axis], axis] if is_across else [axis, OTHER[axis]]
    before = getattr(preparation, OTHER[axis] if preparation and is_transposed(preparation.steps) else axis, items)
    for side in sides:
        names = matrix.names(side)
        # A frame's index of 0, 1, 2 and so on names its rows, if the fit's names are such numbers in another order.
        is_numbered = items.index.dtype.kind in "iu" and names.size >= before.size and items.index.max() < names.size
        if names.labels is None and not matrix.is_log and not (is_numbered and items.labels is not None):
            # Only their number says which they are.
            if names.size == items.size:
                return side, np.arange(items.size)
            if names.size == before.size and before.index.is_unique:
                return side, before.index.get_indexer(items.index)
        elif (places := comparable_positions(names.index, items.index, axis[:-1])).min() >= 0:
            return side, places
    raise InputError(
        f"X must have all of the fit's {counted(items.size, axis[:-1])} ({listed(items.index, 3)}), but it has "
        f"{matrix.shape[0]:,} rows ({listed(matrix.row_names, 3)}) and {matrix.shape[1]:,} columns."
    )
