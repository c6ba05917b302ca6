"""The sums from which markers are ranked. The workers make them, a block at a time."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from dcc._utils.validation import present
from dcc.matrix.blocks import Block, SparseBlock, by_item, densified
from dcc.matrix.steps import Standardize

# Of groups times rows at once.
_MOST_SUMS = 2**20
# Of a marker, in its group and outside. Two or three equal ratings would look like a perfect one.
_FEWEST_VALUES = 5
# Of a sum of squares: what rounding leaves where there is no variance.
_ROUNDING = 1e-14
# In standard deviations: a difference in level that sets a group apart as fully as being there in it alone.
_FAR_APART = 4


@dataclass(frozen=True)
class Request:
    """`indicators` is (groups, items of `axis`), with a last group of all. `depths` are set for counts.

    `shifts` are the steps that moved the zeros. With a `make_up` of (groups, batches), the batches follow the groups.
    """

    axis: str
    indicators: scipy.sparse.csc_array
    depths: np.ndarray | None
    shifts: list[Standardize]
    make_up: np.ndarray | None = None
    n: int = 0
    # 0 for either way.
    sign: int = 1
    # False for a table, whose numbers are never zero.
    prefers_presence: bool = True

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.indicators.sum(axis=1)


def _is_not_zero(block: Block, shifts: list[Standardize]) -> np.ndarray:
    zeros = replace(block, values=np.zeros_like(block.values))
    for shift in shifts:
        zeros = replace(zeros, values=shift.new_values(zeros))
    return ~np.isclose(block.values, zeros.values, atol=0) if shifts else block.values != 0


@dataclass(frozen=True)
class _Leaders:
    """The `n` best markers of each group so far."""

    table: pd.DataFrame
    n: int

    def __add__(self, other: "_Leaders") -> "_Leaders":
        both = pd.concat([self.table, other.table]).sort_values(["group", "score"], ascending=[True, False])
        return _Leaders(both.groupby("group").head(self.n), self.n)


def rank_block(block: Block, request: Request) -> Any:
    """Where the markers are rows, a block has all that is known of its own, and returns only the best."""
    if request.axis == "rows":
        return _group_sums(block, request)
    runs = np.array_split(np.arange(block.shape[0]), block.shape[0] * request.indicators.shape[0] // _MOST_SUMS + 1)
    pieces = (replace(block.take(rows, "rows"), start=block.start + rows[0]) for rows in runs)
    tables = (_best(_group_sums(piece, request), request, piece.start) for piece in pieces)
    return reduce(add, (_Leaders(table, request.n) for table in tables))


def ranked(request: Request, total: Any) -> pd.DataFrame:
    """From the sum of every `rank_block`."""
    return _best(total, request, 0) if request.axis == "rows" else total.table


def sum_chosen(block: Block, shared: tuple[Request, np.ndarray]) -> np.ndarray:
    """As `_group_sums`, for the items at some positions."""
    request, positions = shared
    sums = _group_sums(block, request)
    if request.axis == "rows":
        return sums[:, :, positions]
    is_here = (block.start <= positions) & (positions < block.start + block.shape[0])
    return sums[:, :, np.where(is_here, positions - block.start, 0)] * is_here


def _group_sums(block: Block, request: Request) -> np.ndarray:
    """Per group and item of the other axis: how many are observed and not zero, their sum, and that of squares."""
    axis, values = request.axis, block.values.astype(np.float64)
    items = slice(block.start, block.start + block.shape[0]) if axis == "rows" else slice(None)
    indicators = request.indicators[:, items]
    if request.depths is not None:
        values = np.log1p(np.maximum(values, 0) / block.per_value(request.depths[items], axis))

    def summed(part: np.ndarray) -> np.ndarray:
        return densified(indicators @ by_item(replace(block, values=part.astype(np.float64, copy=False)), axis))

    is_gap, values = np.isnan(values), np.nan_to_num(values)
    has_zeros = isinstance(block, SparseBlock) and block.fill == 0
    counts = indicators.sum(axis=1)[:, None] - summed(is_gap) if has_zeros else summed(~is_gap)
    return np.array([counts, summed(_is_not_zero(block, request.shifts) & ~is_gap), summed(values), summed(values**2)])


def _within_batches(inside: np.ndarray, by_batch: np.ndarray, request: Request) -> tuple[np.ndarray, ...]:
    """By a regression on the group and the batches: its difference, the squares that it explains, and all of them."""
    make_up, counts, totals = present(request.make_up), by_batch[0], by_batch[2]
    shares = make_up / np.maximum(request.sizes[len(make_up) : -1], 1)
    # A group is taken to have its share of each batch's gaps.
    observed = inside[0] / (shares @ counts)
    excess, weights = inside[2] - shares @ totals * observed, shares * (1 - shares) @ counts * observed
    gaps = np.where(weights > 0, excess / weights, 0)
    return gaps, gaps * excess, (by_batch[3] - totals**2 / np.maximum(counts, 1)).sum(axis=0, keepdims=True)


def _best(sums: np.ndarray, request: Request, first_position: int) -> pd.DataFrame:
    """Ranked by the difference over its standard error, so that an item with few values does not lead by chance."""
    n_groups = sums.shape[1] - 1 if request.make_up is None else len(request.make_up)
    whole, inside, sizes = sums[:, -1:], sums[:, :n_groups], request.sizes[:n_groups, None]
    outside = whole - inside
    fewest = np.clip(np.array([sizes, request.sizes[-1] - sizes]) / 2, 1, _FEWEST_VALUES)
    is_known = (inside[0] >= fewest[0]) & (outside[0] >= fewest[1])
    with np.errstate(divide="ignore", invalid="ignore"):
        if request.make_up is None:
            gaps = inside[2] / inside[0] - outside[2] / outside[0]
            between = gaps**2 * inside[0] * outside[0] / whole[0]
            total = whole[3] - whole[2] ** 2 / whole[0]
        else:
            gaps, between, total = _within_batches(inside, sums[:, n_groups:-1], request)
        is_marker = (request.sign * gaps >= 0) & is_known & (between > _ROUNDING * whole[3])
        scores = np.where(is_marker, between / total * whole[0], 0)
        within = np.where(total - between > _ROUNDING * whole[3], total - between, 0) / np.maximum(whole[0] - 2, 1)
        effects = gaps / np.sqrt(within)
        if request.prefers_presence:
            scores *= _specificity(inside[1] / inside[0], outside[1] / outside[0], effects)
        best = np.argsort(-scores, axis=1, kind="stable")[:, : request.n]
        groups, ranks = np.nonzero(np.take_along_axis(scores, best, 1) > 0)
        at = groups, best[groups, ranks]
        table = {"group": groups, "position": first_position + at[1], "effect_size": effects[at]}
    for heading, part in (("mean", 2), ("share", 1)):
        table[heading] = inside[part][at] / inside[0][at]
        table[f"{heading}_elsewhere"] = outside[part][at] / outside[0][at]
    table["share_overall"] = whole[1, 0, at[1]] / whole[0, 0, at[1]]
    return pd.DataFrame(table | {"n_observed": inside[0][at].astype(int), "score": scores[at]})


def _specificity(shares: np.ndarray, other_shares: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Up to 1. It is small for what both sides have, unless their levels are far apart."""
    by_presence = 1 - np.where(effects > 0, other_shares / shares, shares / other_shares)
    return np.nan_to_num(np.fmax(by_presence, np.minimum(np.abs(effects) / _FAR_APART, 1) ** 2))
