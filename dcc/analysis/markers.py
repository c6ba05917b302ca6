"""For each cluster, the items of the other axis that set it apart. The workers sum them up."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer, present
from dcc.analysis.groups import Groups, names_by
from dcc.engine import statistics
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.batches import one_hot
from dcc.matrix.blocks import Block, SparseBlock, by_item, densified
from dcc.matrix.folding import has_layers
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES, OTHER, Names
from dcc.matrix.steps import Binarize, Preparation, Select, Standardize, Transpose
from dcc.prepare.views import inputs_by_view
from dcc.results.accessors import result_of
from dcc.results.result import Result

# Of groups times rows at once.
_MOST_SUMS = 2**20
# Of a marker, in its group and outside. Two or three equal ratings would look like a perfect one.
_FEWEST_VALUES = 5
# Of a sum of squares: what rounding leaves where there is no variance.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class _Request:
    """`indicators` is (groups, items of `axis`), with a last group of all. `depths` are set for counts.

    `shifts` are the steps that moved the zeros. With a `make_up` of (groups, batches), the batches follow the groups.
    """

    axis: str
    indicators: scipy.sparse.csc_array
    depths: np.ndarray | None
    shifts: list[Standardize]
    make_up: np.ndarray | None = None
    n: int = 0
    sign: int = 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.indicators.sum(axis=1)


def markers(
    model: Any,
    X: Any,
    n: int = 20,
    *,
    axis: str | None = None,
    direction: str = "up",
    names: str | None = None,
    client: Any = None,
) -> pd.DataFrame:
    """For each cluster of `axis`, the `n` items of the other axis that most set it apart from the rest.

    Parameters
    ----------
    model : a fitted model
        Where co-clusters overlap, each one's members are compared, and its rows of either sign apart.
    X : the matrix that was fitted
        It is read block by block. For a Poisson fit, counts are scaled to equal totals, and logged.
        A `Recommender` is such a fit, whose counts are its choices, with 0 for what was not chosen.
        After a fit with batches, items are compared only with others of their batch.
        After one of several views, it has any of them by name, and each gives its `n` best.
    axis : "rows" or "columns", optional
        Whose clusters to describe; by default the rows.
    direction : "up" or "down"
        Whether to list the items that are higher in the cluster, or lower.
    names : str, optional
        An annotation by which to name the markers, such as "gene_name".
    client : distributed.Client, optional

    Returns
    -------
    DataFrame
        Best first within each cluster: `name`, `position`, `effect_size` (Cohen's d), `mean` and `mean_elsewhere`,
        the `share` and `share_elsewhere` of values that were not zero before any `standardize`, and `n_observed` in
        the cluster. Several views add the `view`. A table's categories add their `lift`: the share in the cluster
        over that in all rows.
    """
    check_choice("direction", direction, ("up", "down"))
    check_integer("n", n, 1, required=True)
    if not (result := result_of(model)).has_one_matrix and axis in (None, "rows"):
        return _of_each_view(model, X, partial(markers, n=n, direction=direction, client=client), names)
    comparison = Comparison.of(result, X, axis or "rows", client)
    labels = comparison.marker_names(names)
    table = comparison.best(n, 1 if direction == "up" else -1)
    table.insert(1, "name", labels[table["position"]])
    if columns := comparison.others.categories:
        table = _with_lifts(table, columns.is_number[table["position"]])
    return comparison.groups.keyed(table.drop(columns=["score", "share_overall"]))


def _of_each_view(model: Any, X: Any, markers_of: Callable[..., pd.DataFrame], heading: str | None) -> pd.DataFrame:
    result, views = result_of(model), model.views_
    labels, places = (
        names_by(result.fit.columns, heading, "columns"),
        {view.name: view.columns for view in result.views},
    )
    tables = []
    for name, own in inputs_by_view(X, list(views)).items():
        tables.append(table := markers_of(views[name], own))
        table.insert(1, "view", name)
        if heading is not None:
            table["name"] = labels[places[name][table["position"]]]
    table = pd.concat(tables).sort_values("effect_size", key=abs, ascending=False, kind="stable")
    return table.sort_values("cluster", kind="stable", ignore_index=True)


def _with_lifts(table: pd.DataFrame, is_number: np.ndarray) -> pd.DataFrame:
    """A number has means, and a category shares."""
    table = table.assign(lift=table["share"] / table["share_overall"])
    table.loc[is_number, ["share", "share_elsewhere", "lift"]] = np.nan
    table.loc[~is_number, ["mean", "mean_elsewhere"]] = np.nan
    return table


@dataclass(frozen=True)
class Comparison:
    """Of the groups of one axis, in the items of the other."""

    groups: Groups
    others: Names
    matrix: Matrix
    request: _Request
    client: Any

    @classmethod
    def of(cls, result: Result, X: Any, axis: str, client: Any) -> "Comparison":
        check_choice("axis", axis, AXES)
        if has_layers(result.fit.columns):
            raise InputError("markers compares rows with columns. For a three-way fit, see block_means_.")
        groups = Groups.of(result, axis)
        matrix = result.open_modelled(X, client)
        effects, members, make_up = result.effects, groups.members, None
        if effects and effects.axis == axis:
            in_batch = one_hot(effects.batches.codes, len(effects.table))
            members = [*members, *np.split(in_batch.tocsc().indices, np.cumsum(effects.batches.sizes)[:-1])]
            make_up = (groups.indicators() @ in_batch).toarray()
        if effects and not (effects.are_factors and effects.axis == axis):
            matrix = result.without_effects(matrix)
        depths = _depths(matrix, axis, client) if result.is_of_counts else None
        indicators = replace(groups, members=[*members, np.arange(groups.n_items)]).indicators().tocsc()
        request = _Request(axis, indicators, depths, [] if result.reading else _shifts(result.fit.preparation), make_up)
        return cls(groups, result.names(OTHER[axis]), matrix, request, client)

    def marker_names(self, heading: str | None) -> pd.Index:
        return names_by(self.others, heading, OTHER[self.request.axis])

    def best(self, n: int, sign: int) -> pd.DataFrame:
        request = replace(self.request, n=n, sign=sign)
        found = statistics.single_pass(self.matrix, _rank_block, request, self.client).statistics
        return _best(found, request, 0) if request.axis == "rows" else found.table

    def sums_at(self, positions: np.ndarray) -> np.ndarray:
        """As `_group_sums`, for these items only."""
        return statistics.single_pass(self.matrix, _sum_chosen, (self.request, positions), self.client).statistics


def _depths(matrix: Matrix, axis: str, client: Any) -> np.ndarray:
    """Each item's mean count, as a multiple of the usual one."""
    means = statistics.moments(matrix, axis, client).means
    return np.where(means > 0, means, 1) / (np.median(means[means > 0]) if means.any() else 1)


def _shifts(preparation: Preparation | None) -> list[Standardize]:
    """The fit's `standardize` steps, on the fitted matrix's rows and columns."""
    shifts: list[Standardize] = []
    for step in preparation.steps if preparation else ():
        if isinstance(step, Standardize):
            shifts.append(step)
        elif isinstance(step, Transpose):
            shifts = [replace(shift, axis=OTHER[shift.axis]) for shift in shifts]
        elif isinstance(step, Select):
            shifts = [shift.at(step.positions) if shift.axis == step.axis else shift for shift in shifts]
        elif isinstance(step, Binarize):
            shifts = []
    return shifts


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


def _rank_block(work: Work) -> Outcome:
    """Where the markers are rows, a block has all that is known of its own, and returns only the best."""
    request, block = work.shared, work.block
    if request.axis == "rows":
        return Outcome(_group_sums(block, request))
    runs = np.array_split(np.arange(block.shape[0]), block.shape[0] * request.indicators.shape[0] // _MOST_SUMS + 1)
    pieces = (replace(block.take(rows, "rows"), start=work.start + rows[0]) for rows in runs)
    tables = (_best(_group_sums(piece, request), request, piece.start) for piece in pieces)
    return Outcome(reduce(add, (_Leaders(table, request.n) for table in tables)))


def _sum_chosen(work: Work) -> Outcome:
    request, positions = work.shared
    sums = _group_sums(work.block, request)
    if request.axis == "rows":
        return Outcome(sums[:, :, positions])
    is_here = (work.start <= positions) & (positions < work.stop)
    return Outcome(sums[:, :, np.where(is_here, positions - work.start, 0)] * is_here)


def _group_sums(block: Block, request: _Request) -> np.ndarray:
    """Per group and item of the other axis: how many are observed and not zero, their sum, and that of squares."""
    axis, values = request.axis, block.values.astype(np.float64)
    items = slice(block.start, block.start + block.shape[0]) if axis == "rows" else slice(None)
    indicators = request.indicators[:, items]
    if request.depths is not None:
        values = np.log1p(values / block.per_value(request.depths[items], axis))

    def summed(part: np.ndarray) -> np.ndarray:
        return densified(indicators @ by_item(replace(block, values=part.astype(np.float64, copy=False)), axis))

    is_gap, values = np.isnan(values), np.nan_to_num(values)
    has_zeros = isinstance(block, SparseBlock) and block.fill == 0
    counts = indicators.sum(axis=1)[:, None] - summed(is_gap) if has_zeros else summed(~is_gap)
    return np.array([counts, summed(_is_not_zero(block, request.shifts) & ~is_gap), summed(values), summed(values**2)])


def _within_batches(inside: np.ndarray, by_batch: np.ndarray, request: _Request) -> tuple[np.ndarray, ...]:
    """By a regression on the group and the batches: its difference, the squares that it explains, and all of them."""
    make_up, counts, totals = present(request.make_up), by_batch[0], by_batch[2]
    shares = make_up / np.maximum(request.sizes[len(make_up) : -1], 1)
    # A group is taken to have its share of each batch's gaps.
    observed = inside[0] / (shares @ counts)
    excess, weights = inside[2] - shares @ totals * observed, shares * (1 - shares) @ counts * observed
    gaps = np.where(weights > 0, excess / weights, 0)
    return gaps, gaps * excess, (by_batch[3] - totals**2 / np.maximum(counts, 1)).sum(axis=0, keepdims=True)


def _best(sums: np.ndarray, request: _Request, first_position: int) -> pd.DataFrame:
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
        is_marker = (request.sign * gaps > 0) & is_known & (between > _ROUNDING * whole[3])
        scores = np.where(is_marker, between / total * whole[0], 0)
        best = np.argsort(-scores, axis=1, kind="stable")[:, : request.n]
        groups, ranks = np.nonzero(np.take_along_axis(scores, best, 1) > 0)
        at = groups, best[groups, ranks]
        within = np.where(total - between > _ROUNDING * whole[3], total - between, 0) / np.maximum(whole[0] - 2, 1)
        table = {"group": groups, "position": first_position + at[1], "effect_size": gaps[at] / np.sqrt(within[at])}
    for heading, part in (("mean", 2), ("share", 1)):
        table[heading] = inside[part][at] / inside[0][at]
        table[f"{heading}_elsewhere"] = outside[part][at] / outside[0][at]
    table["share_overall"] = whole[1, 0, at[1]] / whole[0, 0, at[1]]
    return pd.DataFrame(table | {"n_observed": inside[0][at].astype(int), "score": scores[at]})
