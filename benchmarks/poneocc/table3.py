"""Table 3 of the PONEOCC paper. The one rule for the budget: 1.4 x (1 - the paper's score)."""

import argparse
from pathlib import Path

import pandas as pd

import dcc

PAPER = {"gasch": (0.9987, 2582.5), "leukemia": (0.9984, 3543.7), "cho": (0.996, 1958)}


def line(data, name, significance):
    score, volume = PAPER[name]
    model = dcc.PONEOCC(measure="residue", max_residue=1.4 * (1 - score), significance=significance)
    found = model.fit(data / "expression" / f"{name}.tsv").summary()
    return {
        "data": name,
        "significance": str(significance),
        "co-clusters": len(found),
        "score": round(found.score.mean(), 4),
        "paper's score": score,
        "volume": round(found.volume.mean()),
        "paper's volume": volume,
        "coherence": round(found.coherence.mean(), 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with expression/{gasch,leukemia,cho}.tsv")
    data = parser.parse_args().data
    print(pd.DataFrame([line(data, name, level) for level in (None, 0.05) for name in PAPER]).to_string(index=False))
