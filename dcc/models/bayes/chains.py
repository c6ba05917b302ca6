"""The stages that the samplers share: summarising the data, running chains on it, and pooling what they found."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer
from dcc.engine.memory import Footprint
from dcc.engine.runs import side_by_side
from dcc.engine.session import Streams
from dcc.engine.stages import Run, Steps
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES, counted
from dcc.models.bayes.convergence import disagreement_notes, drift_notes
from dcc.models.bayes.data.batch_likelihood import in_own_units
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.summary import DataSummary
from dcc.models.bayes.data.views import Views
from dcc.models.bayes.data.warm_start import WarmStart, earlier_fit
from dcc.models.bayes.levels.choosing import with_levels
from dcc.models.bayes.levels.nodes import with_one_label_a_node
from dcc.models.bayes.likelihoods.family import FAMILIES
from dcc.models.bayes.likelihoods.features import join_features
from dcc.models.bayes.posterior.clustering import Chain, Clustering
from dcc.models.bayes.posterior.intervals import with_mean_shifts
from dcc.models.bayes.posterior.result import BayesResult, with_other_items
from dcc.models.bayes.posterior.samples import Posterior, stack
from dcc.models.bayes.posterior.transposing import swapped_counts, transposed_chain
from dcc.models.bayes.schedule import Schedule, potential_scale_reduction
from dcc.storage import spill

Chains = list[tuple[Chain, Steps]]
# Statistics per block, before the data has been seen: five-star ratings have five, a Gaussian three.
_USUAL_WIDTH = 5
# Per column, in the first pass and in the spectral start.
_SURVEY_BYTES = 100


class SamplerOptions(Protocol):
    likelihood: Any
    max_iter: int | None
    burn_in: int | None
    n_samples: int | None
    n_chains: int


def check_sampler_options(options: SamplerOptions, takes_views: bool = False) -> None:
    is_by_view = takes_views and isinstance(options.likelihood, dict)
    for likelihood in options.likelihood.values() if is_by_view else [options.likelihood]:
        check_choice("likelihood", likelihood, ("auto", *FAMILIES))
    check_integer("burn_in", options.burn_in, 0)
    check_integer("n_samples", options.n_samples, 1, 10**5)
    check_integer("n_chains", options.n_chains, 1, 1000, required=True)
    schedule_of(options, 2, 1)


def has_given_length(options: SamplerOptions) -> bool:
    return (options.max_iter, options.burn_in, options.n_samples) != (None, None, None)


def schedule_of(options: SamplerOptions, usual_sweeps: float, sample_bytes: int) -> Schedule:
    lengths = options.max_iter, options.burn_in, options.n_samples
    return Schedule.of(*lengths, int(usual_sweeps), sample_bytes * options.n_chains)


def chain_footprint(
    options: SamplerOptions,
    matrix: Matrix,
    n_summed_columns: int,
    n_summed: int,
    n_memberships: int,
    sample_bytes: int,
    per_item: float = 64,
) -> Footprint:
    """For statistics of `n_summed` row clusters in so many columns, and `n_memberships` for each of the other items.

    The coordinator has `per_item` bytes for each of those. Their probabilities go to disk once they are many.
    """
    n_items = sum(matrix.shape) - n_summed_columns
    in_samples = options.n_chains * schedule_of(options, 200, sample_bytes).n_samples * sample_bytes
    return Footprint(
        per_block_value=40,
        per_block_row=48 * n_memberships,
        per_cached_value=9 if matrix.absent else matrix.source.dtype.itemsize + 1,
        statistics=max(8 * _USUAL_WIDTH * n_summed * n_summed_columns, _SURVEY_BYTES * matrix.shape[1]),
        per_row=per_item * n_items / matrix.shape[0],
        retained=in_samples + 2 * min(4 * n_memberships * n_items, spill.IN_MEMORY_BYTES),
    )


def for_any_seed(run: Run) -> Run:
    """So that fits with different seeds share one likelihood, and can be compared and pooled."""
    return run.drawing_from(Streams())


def data_of(summary: DataSummary, matrix: Matrix, inputs: dict[str, Any], model: object) -> Data:
    """`inputs` are the further arguments of `fit`."""
    logging.getLogger("dcc").info("Using the %s likelihood.", summary.family.name)
    rows = join_features(inputs.get("row_features"), matrix.rows, "row_features")
    columns = join_features(inputs.get("column_features"), matrix.columns, "column_features")
    init = inputs.get("init")
    start = None if init is None else WarmStart.of(earlier_fit(init, type(model)), matrix)
    return Data(
        summary, rows, columns, summary.form(), start=start, has_categories=matrix.columns.categories is not None
    )


def lying_as(data: Data, run: Run) -> Run:
    return run.transposed() if data.is_transposed else run


def run_chains(run: Run, data: Data, stages: Callable[[Data, Run], Chain], n_chains: int, until: float = 1) -> Chains:
    """`run` must sweep the matrix as `data` has it. The chains come back as the user has it."""
    chains = side_by_side(run, partial(_from_any_start, stages, data), n_chains, until)
    return (
        [(transposed_chain(chain), swapped_counts(steps)) for chain, steps in chains] if data.is_transposed else chains
    )


def _from_any_start(stages: Callable[[Data, Run], Chain], data: Data, run: Run) -> Chain:
    labels = tuple(run.start.get(axis, np.empty(0)).astype(np.int32) for axis in AXES)
    fitting = [own for own in (labels, labels[::-1]) if tuple(map(len, own)) == data.summary.shape]
    return stages(replace(data, first_labels=(fitting[0][0], fitting[0][1])) if fitting else data, run)


def with_reported_level(run: Run, views: Views, chains: Sequence[Chain], n_chains: int) -> list[Chain]:
    """One chain, as each of the views has it."""
    # The runs after the chains' own are an ensemble's.
    run = run.drawing_from(Streams(run.engine.streams.seed, n_chains + 2, (run.number, 0)))
    clusterings = with_levels(run, views, [chain.clustering for chain in chains])
    if views.first.is_network:
        clusterings = [with_one_label_a_node(run.engine, views.first, clusterings[0])]
    return [
        replace(chain, clustering=with_mean_shifts(clustering, chain.posterior, data.summary.family))
        for data, chain, clustering in zip(views, chains, clusterings, strict=True)
    ]


def pooled_chains(
    run: Run, data: Data, runs: Chains, limit_notes: Callable[[Chain], list[str]] = lambda chain: []
) -> tuple[BayesResult, Steps]:
    """Predictions use the samples of all chains, and the clustering is that of the best."""
    chains = [chain for chain, _ in runs]
    best, posterior = max(chains, key=lambda chain: chain.merit), stack([chain.posterior for chain in chains])
    notes = limit_notes(best) + drift_notes(best) + (disagreement_notes(chains) if len(chains) > 1 else [])
    return result_of(run, data, posterior, best.clustering, runs, notes), joined_history([steps for _, steps in runs])


def result_of(
    run: Run, data: Data, posterior: Posterior, clustering: Clustering, runs: Chains, notes: list[str]
) -> BayesResult:
    data = data.transposed if data.is_transposed else data
    summary, rhat = data.summary, rhat_of([steps for _, steps in runs])
    factors = summary.rows.factors, summary.columns.factors
    posterior, (rows, columns) = with_other_items(posterior, [data.rows, data.columns], factors)
    result = BayesResult(summary.family, rows, columns, posterior, clustering, rhat, absent=run.matrix.absent)
    weights = summary.weights and summary.weights.to_store()
    effects, units = in_own_units(summary.effects, summary.units)
    return replace(
        result,
        weights=weights,
        units=units,
        effects=effects,
        notes=(*summary.notes, *notes),
        is_network=data.is_network,
    )


def wanted_numbers(n_row_clusters: int | None, n_column_clusters: int | None, shape: Sequence[int]) -> dict[str, int]:
    """By axis, the numbers of clusters that were given. `shape` is the most that there can be."""
    wanted = {}
    for axis, number, size in zip(AXES, (n_row_clusters, n_column_clusters), shape, strict=True):
        if number is not None and number > size:
            raise InputError(f"n_{axis[:-1]}_clusters={number} is too many for {counted(size, axis[:-1])} with data.")
        if number is not None:
            wanted[axis] = number
    return wanted


def rhat_of(histories: list[Steps]) -> float:
    traces = [np.array(history["objective"])[np.array(history["stage"]) == "sampling"] for history in histories]
    return potential_scale_reduction(traces)


def joined_history(histories: list[Steps]) -> Steps:
    numbered = [{"chain": [number] * len(history["stage"]), **history} for number, history in enumerate(histories)]
    return {name: [value for history in numbered for value in history[name]] for name in numbered[0]}
