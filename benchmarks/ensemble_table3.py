"""Table 3 of the Bayesian co-clustering paper: base fits, their consensus, and their average."""

import numpy as np
from ratings import jester, movielens, parse_arguments, perplexity, split

import dcc

ENSEMBLES = {
    "grid": dcc.Ensemble(dcc.NBCC(), n_runs=5),
    "mondrian": dcc.Ensemble(dcc.Mondrian(), n_runs=5, consensus="mondrian"),
    "ldcc": dcc.Ensemble(dcc.LDCC(), n_runs=5),
}

if __name__ == "__main__":
    paths = parse_arguments(__doc__, ENSEMBLES)
    for name, triplets in {"MovieLens": movielens(paths.movielens), "Jester, 10": jester(paths.data, 10)}.items():
        train, test = split(triplets, n_blocks=1)
        for kind in paths.only:
            model = ENSEMBLES[kind].fit(train)
            bases = [perplexity(base, test) for base in model.estimators_]
            print(
                f"{name:12} {kind:9} base {np.mean(bases):.3f} ({np.std(bases):.3f})  "
                f"consensus {perplexity(model.consensus_, test):.3f}  averaged {perplexity(model, test):.3f}",
                flush=True,
            )
