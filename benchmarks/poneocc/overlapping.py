"""Co-clusters of 60 x 20 that share rows, columns or both."""

from itertools import product

import numpy as np
import pandas as pd

import dcc
from benchmarks.harness.measuring import show_ratio
from benchmarks.harness.settings import cases, sized
from dcc.metrics import recovery, relevance

SHAPE = sized((1000, 200), (200, 60))
# The number of blocks, and whether all share the same rows and columns, or each only with its neighbours.
ARRANGEMENTS = [(2, False), (3, False), (3, True), (5, False), (5, True)]
SHARED = [(20, 0), (40, 0), (0, 8), (20, 8), (40, 8)]


def layout(n_blocks, is_stack, shared_rows, shared_columns):
    def span(number, size, shared):
        own = np.arange(size) + number * (size - shared)
        return np.append(np.arange(shared), own[shared:]) if is_stack else own

    return [(span(number, 60, shared_rows), span(number, 20, shared_columns)) for number in range(n_blocks)]


def with_levels(values, truth, rng, other_sign=1):
    for number, block in enumerate(truth):
        values[np.ix_(*block)] += 3 * other_sign**number


def with_added_profiles(values, truth, rng):
    for block in truth:
        values[np.ix_(*block)] += rng.uniform(1.5, 5, 20) * rng.choice([-1, 1], 20)


def with_tight_profiles(values, truth, rng, is_common=False):
    """Each row has its own scale and sign. Shared cells add up, unless all blocks have one profile in common."""
    common = rng.normal(0, 2, values.shape[1])
    for block in truth:
        values[np.ix_(*block)] = rng.normal(0, 0.3, (60, 20))
    noise = values.copy()
    for rows, columns in truth:
        cells, scales = np.ix_(rows, columns), rng.uniform(0.7, 1.4, (60, 1)) * rng.choice([-1, 1], (60, 1))
        values[cells] = noise[cells] + common[columns] if is_common else values[cells] + scales * rng.normal(0, 2, 20)


KINDS = {
    "Levels, raised": (with_levels, 0.95),
    "Levels, raised and lowered in turn": (lambda *arguments: with_levels(*arguments, other_sign=-1), 0.95),
    "Profiles added to the noise": (with_added_profiles, 0.9),
    "Tight profiles, scaled and mirrored": (with_tight_profiles, 0.9),
    "One tight profile in all blocks": (lambda *arguments: with_tight_profiles(*arguments, is_common=True), 0.9),
}


def run():
    for title, (plant, target) in KINDS.items():
        scores = {}
        for seed, (arrangement, shared) in enumerate(cases(product(ARRANGEMENTS, SHARED))):
            rng, truth = np.random.default_rng(seed), layout(*arrangement, *shared)
            plant(values := rng.normal(size=SHAPE), truth, rng)
            found = dcc.PONEOCC().fit(values).coclusters_
            scores[*arrangement, *shared] = relevance(found, truth), recovery(found, truth)
        table = pd.DataFrame(scores, ["relevance", "recovery"]).T
        low = table[table.min(axis=1) < target].min(axis=1).round(2).to_dict()
        remark = f"recovery {table.recovery.mean():.2f}; {len(low)} of {len(table)} cases are below the target: {low}"
        show_ratio(f"Relevance: {title}", table.relevance.mean(), f">= {target}", remark)
