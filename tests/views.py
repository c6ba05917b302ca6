"""Views with known groups, and a table of numbers and categories."""

import anndata
import numpy as np
import pandas as pd
import scipy.sparse


def planted_views(n_rows=240, seed=0):
    """Counts part groups 0 and 1 from 2 and 3, and levels 0 and 2 from 1 and 3. Only together do they show four."""
    rng, groups = np.random.default_rng(seed), np.arange(n_rows) % 4
    cells = pd.Index([f"cell{number}" for number in range(n_rows)])
    rates = np.where(np.equal.outer(groups // 2, np.arange(60) // 20), 6.0, 0.6)
    rna = anndata.AnnData(
        scipy.sparse.csr_matrix(rng.poisson(rates).astype(np.float32)),
        pd.DataFrame({"donor": rng.choice(["a", "b"], n_rows)}, cells),
        pd.DataFrame(index=[f"gene{number}" for number in range(60)]),
    )
    levels = 100 + 3 * np.equal.outer(groups % 2, np.arange(12) // 4) + rng.normal(size=(n_rows, 12))
    return {"rna": rna, "protein": pd.DataFrame(levels, cells).add_prefix("protein")}, pd.Series(groups, cells)


def planted_table(n_rows=300, seed=0):
    rng, groups = np.random.default_rng(seed), np.arange(n_rows) % 3

    def mostly(*categories):
        return np.where(rng.random(n_rows) < 0.9, np.array(categories)[groups], rng.choice(categories, n_rows))

    table = {
        "plan": mostly("basic", "plus", "none"),
        "income": rng.normal(np.array([30_000, 60_000, 90_000])[groups], 5000),
        "region": mostly("north", "south", "south"),
        "age": rng.normal(np.array([25, 60, 40])[groups], 3).round(),
        "visits": rng.normal(np.array([5, 5, 12])[groups], 1),
    }
    return pd.DataFrame(table), groups
