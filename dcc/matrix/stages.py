"""Which of a fit's steps some data has had already, as far as its values tell."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dcc.matrix import derived
from dcc.matrix.blocks import Block
from dcc.matrix.histogram import Histogram
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import Source, default_block_rows
from dcc.matrix.steps import Preparation, Standardize, ValueStep

_N_RUNS, _LONGEST_RUN = 4, 256


def sampled_blocks(source: Source) -> Iterator[Block]:
    """A few runs of rows, from first to last. They are all rows of a small matrix."""
    n_rows = source.shape[0]
    length = _LONGEST_RUN if source.fill is not None else min(_LONGEST_RUN, default_block_rows(source.shape[1]))
    starts = np.unique(np.arange(_N_RUNS) * n_rows // _N_RUNS).tolist()
    for start, following in zip(starts, [*starts[1:], n_rows], strict=True):
        yield source.read(start, min(start + length, following))


def sampled_histogram(source: Source) -> Histogram:
    first, *others = (Histogram.of(block.values) for block in sampled_blocks(source))
    return sum(others, first)


def preparation_to_store(matrix: Matrix) -> Preparation | None:
    """With the histogram of what went into each step. A matrix that was stored has those of its earlier steps."""
    if (preparation := matrix.preparation) is None:
        return None
    inputs = {id(own.change): own.source for own in derived.ancestors(matrix.source) if isinstance(own, derived.Mapped)}
    later = preparation.value_steps[len(preparation.histograms) :]
    histograms = (sampled_histogram(inputs[id(step)]) if id(step) in inputs else None for step in later)
    return replace(preparation, histograms=(*preparation.histograms, *histograms))


def changes_values(step: ValueStep, source: Source) -> bool:
    for block in sampled_blocks(source):
        after = step.apply(block).values
        if after.shape != block.values.shape or not np.allclose(after, block.values, 1e-3, 1e-6, equal_nan=True):
            return True
    return False


def evidence_of_later_stage(step: ValueStep, source: Source, stages: Sequence[Histogram | None]) -> float:
    """The log likelihood ratio, per value, of having had `step` to needing it. `stages` start with its input."""
    (before, *later), given, ratios = stages, sampled_histogram(source), []
    if before and any(later):
        ratios.append(max(stage.log_likelihood(given) for stage in later if stage) - before.log_likelihood(given))
    if isinstance(step, Standardize):
        ratios.append(_evidence_of_z_scores(step, source))
    return sum(ratios) / max(len(ratios), 1)


def _evidence_of_z_scores(step: Standardize, source: Source) -> float:
    """The step knows each item's mean and deviation, which a histogram lacks. The densities are Laplace's."""
    total, count = 0.0, 0
    for block in sampled_blocks(source):
        items = slice(block.start, block.start + block.shape[0]) if step.axis == "rows" else slice(None)
        log_deviations = block.per_value(np.log(step.deviations[items]), step.axis)
        ratios = 2**0.5 * (np.abs(step.new_values(block)) - np.abs(block.values)) + log_deviations
        total, count = total + ratios[np.isfinite(ratios)].sum(), count + np.isfinite(ratios).sum()
    return total / max(count, 1)
