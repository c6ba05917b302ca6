"""Relevance and recovery, by cells, on the PONEOCC paper's synthetic case and harder variants."""

import numpy as np
import pandas as pd

import dcc
from benchmarks.harness.settings import cases, repeats

CASES = {
    "noise 0": {},
    "noise 0.1": {"noise": 0.1},
    "noise 0.1, 40% mirrored": {"noise": 0.1, "mirrored": 0.4},
    "noise 0.1, 40% of rows shared": {"noise": 0.1, "row_overlap": 0.4},
    "noise 0.1, 10% missing": {"noise": 0.1, "missing": 0.1},
    "10 x 10, one 5 x 5 block": {"shape": (10, 10), "n_coclusters": 1, "cocluster_shape": (5, 5)},
}


def signs_recovered(found, truth):
    best = max(found, key=lambda one: dcc.metrics.relevance([one], [truth]))
    _, ours, theirs = np.intersect1d(best.rows, truth.rows, return_indices=True)
    return np.mean(best.signs[ours] == truth.signs[theirs])


def scores(measure, case, seed):
    planted = dcc.datasets.make_planted(random_state=seed, **CASES[case])
    found, truth = dcc.PONEOCC(measure=measure).fit(planted.matrix).coclusters_, planted.coclusters
    return {
        "measure": measure,
        "case": case,
        "relevance": dcc.metrics.relevance(found, truth),
        "recovery": dcc.metrics.recovery(found, truth),
        "signs": np.mean([signs_recovered(found, one) for one in truth]) if found else 0,
    }


def run():
    runs = [
        scores(measure, case, seed)
        for measure in ("auto", "residue", "correlation")
        for case in cases(CASES)
        for seed in repeats(10)
    ]
    print(pd.DataFrame(runs).groupby(["measure", "case"], sort=False).mean().round(3))
