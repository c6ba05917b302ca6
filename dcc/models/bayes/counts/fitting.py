"""A fit of counts, from its start to the form that every Bayesian model predicts from."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from dcc._utils.errors import InputError
from dcc.engine.memory import Footprint
from dcc.engine.session import Engine
from dcc.engine.stages import Run, Steps
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES
from dcc.models.bayes.chains import joined_history
from dcc.models.bayes.convergence import recurrence_notes
from dcc.models.bayes.counts.algorithm import CountEm, CountPrior, CountState, shares_of
from dcc.models.bayes.counts.starts import spectral_start, warm_start, with_first_labels
from dcc.models.bayes.data.counts import Totals, without_effects
from dcc.models.bayes.data.warm_start import WarmStart
from dcc.models.bayes.likelihoods.features import Side, join_features
from dcc.models.bayes.likelihoods.poisson import Poisson
from dcc.models.bayes.posterior.clustering import Clustering, PerAxis, assign, assign_again, grid_regions
from dcc.models.bayes.posterior.intervals import unknown_shifts
from dcc.models.bayes.posterior.result import BayesResult, CountModel, with_other_items
from dcc.models.bayes.posterior.samples import Memberships, Posterior
from dcc.results.batch_effects import BatchEffects
from dcc.results.fit import Fit
from dcc.results.partition import Assignment
from dcc.storage import spill

_ITEMS_AT_ONCE = 2**14


@dataclass(frozen=True)
class CountPlan:
    """`unit` is the weight that stands for one count, where they are not whole numbers."""

    shape: tuple[int, int]
    n_fits: int
    prior: CountPrior
    n_sweeps: int
    tolerance: float
    is_binary: bool = False
    unit: float | None = None
    # Whether the history lists each fit, and not their sum.
    fits_are_chains: bool = False


def footprint(matrix: Matrix, n_clusters: int, n_fits: int) -> Footprint:
    width = n_clusters * n_fits
    return Footprint(
        per_block_value=32,
        per_block_row=16 * width,
        per_cached_value=8,
        statistics=8 * width * matrix.shape[1],
        per_row=64 + 8 * n_clusters,
        retained=4 * width * matrix.shape[0],
    )


def continued(plan: CountPlan, earlier: Fit, asked: dict[str, tuple[int | None, int]]) -> CountPlan:
    """With the sizes of the earlier fit. `asked` has, per option, its value and the axis of the blocks that it sets."""
    if earlier.result.counts is None:
        raise InputError("init is a fit of every cell, and this is one of counts. Give both the same inference.")
    sizes = earlier.result.posterior.blocks.shape
    for name, (number, axis) in asked.items():
        if number not in (None, sizes[axis]):
            raise InputError(f"{name} is {number}, but init has {sizes[axis]}. Give both the same.")
    return replace(plan, n_fits=sizes[0], shape=sizes[1:3])


def fit_counts(
    run: Run, plan: CountPlan, totals: Totals, inputs: dict, effects: BatchEffects | None = None
) -> tuple[BayesResult, Steps]:
    """`inputs` are the further arguments of `fit`."""
    run, matrix, init = run.branch(0, until=1), run.matrix, inputs.get("init")
    options = [f"{axis[:-1]}_features" for axis in AXES]
    sides = [
        join_features(inputs.get(name), matrix.names(axis), name) for name, axis in zip(options, AXES, strict=True)
    ]

    def start(engine: Engine) -> CountState:
        if init is not None:
            return warm_start(init._fit, matrix.columns, totals)
        even = replace(totals, form=without_effects(totals.form, effects)) if effects else totals
        state, earlier = spectral_start(engine, even, plan.shape, plan.n_fits), run.start
        return with_first_labels(state, earlier["columns"], totals) if earlier else state

    algorithm = CountEm(totals.form, start, plan.prior, plan.n_sweeps, plan.tolerance, plan.fits_are_chains, effects)
    state, steps = run.iterate("optimise", algorithm, until=0.98), run.history
    traces = [trace for name, trace in steps.items() if name.startswith("fit ")] or [steps["objective"]]
    history = joined_history([{"stage": steps["stage"], "objective": trace, "stop": steps["stop"]} for trace in traces])
    earlier = None if init is None else WarmStart.of(init._fit, matrix).labels
    return run.once("report", lambda engine: _result(engine, state, plan, totals, sides, earlier), until=1), history


def _result(
    engine: Engine, state: CountState, plan: CountPlan, totals: Totals, sides: list[Side], earlier: PerAxis | None
) -> BayesResult:
    """The best fit comes first, and is the one that is reported. After a warm start, all orders stay."""
    assert state.rows is not None
    assert state.objectives is not None
    prior, ranking = plan.prior, np.arange(plan.n_fits) if earlier else np.argsort(-state.objectives, kind="stable")
    rows = spill.empty((totals.shape[0], plan.n_fits, plan.shape[0]), np.float32)
    for span, kept in engine.read_state(state.rows):
        rows[span] = kept["memberships"][:, ranking]
    state = replace(state, columns=state.columns[ranking], blocks=state.blocks[ranking])
    column_counts = (state.columns + prior.columns).transpose(1, 0, 2)
    columns = (column_counts / column_counts.sum(axis=2, keepdims=True)).astype(np.float32)

    mean = totals.columns.sum() / np.prod(totals.shape, dtype=np.float64)
    dispersion = plan.unit or 1.0
    family = Poisson(prior.blocks / dispersion, prior.blocks / dispersion / mean, dispersion, plan.unit)
    column_totals = column_counts[:, 0].sum(axis=1)
    factors = family.size_factors(np.array(totals.shape[1]), totals.rows), column_totals / column_totals.mean()
    # The exposures at which each block's mean, times the size factors, is its share of a row's total.
    means = shares_of(state, prior)[1] / column_counts.sum(axis=0)[:, None] * column_totals.sum() * mean
    blocks = np.stack([state.blocks, (state.blocks + prior.blocks) / means - prior.blocks / mean], axis=-1)

    if earlier:
        row_assignment, row_order = assign_again(rows[:, :1], totals.rows > 0, earlier["rows"])
        column_assignment, column_order = assign_again(columns[:, :1], totals.columns > 0, earlier["columns"])
    else:
        row_assignment, row_order = assign(rows[:, 0], totals.rows > 0, drop_empty=False)
        paired = columns[:, 0, column_order := _partners(state.blocks[0][row_order])]
        column_assignment = Assignment(np.where(totals.columns > 0, paired.argmax(axis=1), -1).astype(np.int32), paired)
    rows[:, 0], columns[:, 0] = row_assignment.probabilities, column_assignment.probabilities
    blocks[0] = blocks[0][np.ix_(row_order, column_order)]
    posterior = Posterior(_memberships(rows, sides[0]), _memberships(columns, sides[1]), blocks)
    point = Posterior(_first_fit(posterior.rows), _first_fit(posterior.columns), blocks[:1])
    regions, shifts = grid_regions(plan.shape), unknown_shifts(plan.shape)
    clustering = Clustering(row_assignment, column_assignment, point, regions, mean_shifts=shifts)
    posterior, axes = with_other_items(posterior, sides, factors)
    counts = CountModel(prior.rows, plan.is_binary)
    result = BayesResult(family, axes[0], axes[1], posterior, clustering, np.nan, counts=counts, absent="zero")
    return replace(result, notes=tuple(recurrence_notes(posterior.rows)))


def _partners(counts: np.ndarray) -> np.ndarray:
    """An order of the column clusters that puts the most counts on the diagonal, so that k is one programme."""
    paired = linear_sum_assignment(counts, maximize=True)[1]
    return np.append(paired, np.setdiff1d(np.arange(counts.shape[1]), paired))


def _memberships(members: np.ndarray, side: Side) -> Memberships:
    """An item without entries is placed by the clusters' sizes, and by the features of their members."""
    sums = np.zeros((*members.shape[1:], side.features.statistics(side.encoded[:0]).shape[1]))
    for start in range(0, len(members) if side.features.each else 0, _ITEMS_AT_ONCE):
        items = slice(start, start + _ITEMS_AT_ONCE)
        sums += np.tensordot(members[items], side.features.statistics(side.encoded[items]), (0, 0))
    return Memberships(members, members.mean(axis=0, dtype=np.float64), sums)


def _first_fit(axis: Memberships) -> Memberships:
    return Memberships(axis.members[:, :1], axis.prior[:1], axis.features[:1])
