"""Table 3 of the PONEOCC paper. The one rule for the budget: 1.4 x (1 - the paper's score)."""

import numpy as np
import pandas as pd

import dcc
from benchmarks.harness.settings import DATA, cases

PAPER = {"gasch": (0.9987, 2582.5), "leukemia": (0.9984, 3543.7), "cho": (0.996, 1958)}


def line(name, significance):
    score, volume = PAPER[name]
    model = dcc.PONEOCC(measure="residue", max_residue=1.4 * (1 - score), significance=significance)
    found = model.fit(DATA / "expression" / f"{name}.tsv").summary()
    return {
        "data": name,
        "significance": str(significance),
        "co-clusters": len(found),
        "score": np.round(found.score.mean(), 4),
        "paper's score": score,
        "volume": np.round(found.volume.mean()),
        "paper's volume": volume,
        "coherence": np.round(found.coherence.mean(), 2),
    }


def run():
    print(pd.DataFrame([line(name, level) for level in (None, 0.05) for name in cases(PAPER)]).to_string(index=False))
