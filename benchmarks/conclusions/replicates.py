"""Associations with what was done to donors, and with censored times."""

from itertools import combinations

import anndata
import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.duration.survfunc import survdiff

import dcc
from benchmarks.groups.batches import planted_counts
from benchmarks.harness.measuring import show_ratio
from benchmarks.harness.settings import DATA, repeats, sized


def donors():
    cells = anndata.read_h5ad(DATA / "labelled/cells/kang-donors.h5ad")
    first, *others = cells.obs.batch.unique()
    arms = [cells.obs.batch.isin([first, *some]).rename("arm") for some in combinations(others, len(others) // 2)]
    for title, batches in {"with batches": "batch", "without": None}.items():
        model = dcc.NBCC().fit(cells, row_batches=batches)
        found, naive = (sum(len(dcc.associate(model, arm, samples=own)) > 0 for arm in arms) for own in (None, False))
        show_ratio(
            f"Meaningless splits that give anything, {title}", found, "<= 3", f"of {len(arms)}; by cells, {naive}"
        )

    n_found = 0
    for seed in (draws := repeats(10)):
        rng, is_treated = np.random.default_rng(seed), np.arange(20) % 2 == 1
        # A type's share varies between donors by a fifth.
        shares = rng.lognormal(0, 0.2, (20, 6)) * np.where(is_treated[:, None] & (np.arange(6) == 0), 2, 1)
        counts, donor, types = planted_counts(shares / shares.sum(axis=1)[:, None], sized(10_000, 600), 300, 500, rng)
        model = dcc.NBCC().fit(counts, row_batches=donor)
        table = dcc.associate(model, pd.Series(is_treated[donor], name="treated"))
        n_found += np.bincount(model.row_labels_[types == 0]).argmax() in set(table.cluster[table.value.eq(True)])
    print(f"A doubling of one of 6 types in 10 of 20 donors is found in {n_found} of {len(draws)} draws")


def survival():
    tumours = anndata.read_h5ad(DATA / "expression/glioblastoma.h5ad")
    model, clinical = dcc.NBCC(n_row_clusters=4).fit(tumours), tumours.obs[["time", "status"]]

    def p_values(table):
        return dcc.associate(model, table, survival=("time", "status"), level=1).set_index("cluster").p_value

    ours = p_values(clinical).sort_index()
    theirs = [survdiff(clinical.time, clinical.status, model.row_labels_ == cluster)[1] for cluster in ours.index]
    print(pd.DataFrame({"size": np.bincount(model.row_labels_), "dcc": ours, "statsmodels": theirs}))
    shuffles = (clinical.set_axis(np.random.default_rng(seed).permutation(clinical.index)) for seed in repeats(1000))
    null = pd.DataFrame([p_values(table) for table in shuffles]).sort_index(axis=1)
    uniformity = null.apply(lambda own: stats.kstest(own, "uniform").pvalue)
    print(pd.DataFrame({"shuffles below 0.05": (null < 0.05).mean(), "Kolmogorov-Smirnov p": uniformity}))
