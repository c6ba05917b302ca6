"""PONEOCC on tumour cohorts, yeast under stress, pancreatic islets and blood cells."""

import time
from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
from scipy.stats import hypergeom

import dcc
from benchmarks.harness.measuring import show_ratio
from benchmarks.harness.settings import DATA, repeats
from benchmarks.poneocc.peers import N_FIRST, installed_peers

PLASMA_GENES = ["IGJ", "MZB1", "FKBP11", "TNFRSF17"]


def subtype_score(found, table):
    """The mean, over subtypes of five or more samples, of the best Jaccard index with some columns or the others."""
    subtypes = table.columns.str.split(":", n=1).str[1]
    sides = [np.isin(np.arange(len(subtypes)), one.columns) for one in found[:N_FIRST]]
    sides += [~side for side in sides]
    truths = [subtypes == name for name, size in subtypes.value_counts().items() if size >= 5]
    return np.mean(
        [max((np.sum(side & truth) / np.sum(side | truth) for side in sides), default=0) for truth in truths]
    )


def recurrences(found, others):
    """For each of the first ten: whether one of `others` has a Jaccard index of over 0.5 with its cells."""
    return [dcc.metrics.relevance([one], others) > 0.5 for one in found[:10]]


def cohort_tables():
    for path in sorted((DATA / "labelled/cohorts").glob("*.tsv.gz")):
        yield path.name.removesuffix(".tsv.gz"), pd.read_csv(path, sep="\t", index_col=0)


def timed_score(method, table):
    start = time.perf_counter()
    found = method(table)
    return found, subtype_score(found, table), time.perf_counter() - start


def cohorts():
    scores, seconds, recurring = {}, {}, []
    methods = {
        "dcc": lambda table: dcc.PONEOCC().fit(table).coclusters_,
        "seed 1": lambda table: dcc.PONEOCC(random_state=1).fit(table).coclusters_,
    }
    methods |= installed_peers()
    for name, table in cohort_tables():
        runs = {title: timed_score(method, table) for title, method in methods.items()}
        scores[name], seconds[name] = ({title: run[place] for title, run in runs.items()} for place in (1, 2))
        recurring += recurrences(runs["dcc"][0], runs["seed 1"][0])
    table = pd.DataFrame(scores).T
    means = {"mean": table.mean(), "mean seconds": pd.DataFrame(seconds).mean(axis=1)}
    print(pd.concat([table, pd.DataFrame(means).T]).round(2).to_string())
    show_ratio("Subtype score", table["dcc"].mean(), ">= 0.64", "")
    show_ratio("Share of the first ten that recur", np.mean(recurring), ">= 0.70", f"of {len(recurring)}")


def batches():
    """Half of the samples, at random, have 30% of the genes moved up or down by one of their standard deviations."""
    lines = []
    for seed, (_, table) in enumerate(cohort_tables()):
        rng = np.random.default_rng(seed)
        batch, shifts = rng.permutation(table.shape[1]) % 2, rng.choice([0, -1, 1], len(table), p=[0.7, 0.15, 0.15])
        shifted = table + np.outer(shifts * table.std(axis=1), batch)
        fits = {"clean": (table, None), "given": (shifted, batch), "not given": (shifted, None)}
        for title, (values, given) in fits.items():
            found = dcc.PONEOCC().fit(values, column_batches=given).coclusters_
            sides = [np.isin(np.arange(len(batch)), one.columns) for one in found]
            following = max((abs(np.corrcoef(batch, side)[0, 1]) for side in sides), default=0)
            lines.append((title, subtype_score(found, table), following))
    groups = pd.DataFrame(lines, columns=["fit", "score", "correlation"]).groupby("fit")
    table = groups.agg({"score": "mean", "correlation": "max"})
    print("Subtype score, and the most that a co-cluster follows the batch:", table.round(3).to_string(), sep="\n")
    show_ratio("Loss with the batches given", table.score["clean"] - table.score["given"], "<= 0.03", "")


def column_overlap(one, others, n_columns):
    """The best Jaccard index of its columns with either side of one of `others`."""
    own, *sides = (np.isin(np.arange(n_columns), each.columns) for each in (one, *others))
    return max(np.sum(own & side) / np.sum(own | side) for side in sides + [~side for side in sides])


def stability():
    """What is left of each co-cluster after adding noise of 0.3 of each row's deviation."""
    lines = []
    for _, table in cohort_tables():
        noise = np.random.default_rng(0).normal(0, 0.3, table.shape) * table.std(axis=1).to_numpy()[:, None]
        found, others = (dcc.PONEOCC().fit(values).coclusters_ for values in (table, table + noise))
        lines += [
            (rank, one.stability, column_overlap(one, others, table.shape[1]), dcc.metrics.relevance([one], others))
            for rank, one in enumerate(found)
        ]
    table = pd.DataFrame(lines, columns=["rank", "stability", "columns", "cells"])
    groups = table.groupby(pd.cut(table.stability, [0, 0.6, 0.7, 0.8, 0.9, 1]), observed=True)[["columns", "cells"]]
    print("Mean Jaccard index:", groups.mean().assign(count=groups.size()).round(2).to_string(), sep="\n")
    print(
        "Share of the first ten over 0.5:",
        (table[table["rank"] < 10][["columns", "cells"]] > 0.5).mean().round(2).to_dict(),
    )


def terms(found, table):
    """The numbers of distinct best terms and of all enriched ones, by Bonferroni at 5% over sets of 5 to 500 genes."""
    lines = (DATA / "expression/yeast-go-process.gmt").read_text().splitlines()
    sets = np.array([table.index.isin(line.split("\t")[2:]) for line in lines])
    sets = sets[(sets.sum(axis=1) >= 5) & (sets.sum(axis=1) <= 500)]
    best, enriched = set(), set()
    for one in found[:N_FIRST]:
        p_values = len(sets) * hypergeom.sf(
            sets[:, one.rows].sum(axis=1) - 1, len(table), sets.sum(axis=1), len(one.rows)
        )
        enriched |= set(np.flatnonzero(p_values <= 0.05))
        best |= {p_values.argmin()} if p_values.min() <= 0.05 else set()
    return len(best), len(enriched)


def gasch():
    table = pd.read_csv(DATA / "expression/gasch.tsv", sep="\t", index_col=0)
    found = {f"seed {seed}": dcc.PONEOCC(random_state=seed).fit(table).coclusters_ for seed in repeats(5)}
    found |= {title: method(table) for title, method in installed_peers().items()}
    rng = np.random.default_rng(0)
    found["random rows"] = [
        SimpleNamespace(rows=rng.choice(len(table), len(one.rows), False)) for one in found["seed 0"]
    ]
    counts = {title: terms(groups, table) for title, groups in found.items()}
    for title, groups in found.items():
        size = np.median([len(one.rows) for one in groups[:N_FIRST]])
        print(f"{title:12} best terms and all terms {counts[title]}; {len(groups)} groups, median rows {size:.0f}")
    show_ratio("Distinct best terms", counts["seed 0"][0], ">= 17", "")
    show_ratio("Enriched terms", counts["seed 0"][1], ">= 330", "")


def islet():
    counts = dcc.open(DATA / "expression/islet-counts.h5ad").T
    is_male = (anndata.read_h5ad(DATA / "expression/islet-counts.h5ad").obs.sex == "Male").to_numpy()
    found = dcc.PONEOCC().fit(counts).coclusters_
    overlaps = [column_overlap(one, [SimpleNamespace(columns=np.flatnonzero(is_male))], len(is_male)) for one in found]
    best = f"co-cluster {np.argmax(overlaps)}: {found[np.argmax(overlaps)]}" if found else ""
    show_ratio("Jaccard index with the donors' sex", max(overlaps, default=0), ">= 0.95", best)


def plasma_cells():
    """The co-cluster with most plasma-cell genes, their number, and the share of its cells that express some."""
    table = np.log1p(anndata.read_h5ad(DATA / "labelled/pbmc.h5ad").to_df().T)
    found = max(dcc.PONEOCC().fit(table).coclusters_, key=lambda one: one.row_names.isin(PLASMA_GENES).sum())
    n_expressed = (table.loc[PLASMA_GENES] > 0).sum().to_numpy()
    return found, found.row_names.isin(PLASMA_GENES).sum(), n_expressed


def pbmc():
    found, n_genes, n_expressed = plasma_cells()
    show_ratio("Plasma-cell genes in one co-cluster", n_genes, ">= 4", found)
    print(f"Of its cells, {np.mean(n_expressed[found.columns] > 0):.0%} express some of the four.")
    print(f"It has {np.sum(n_expressed[found.columns] == 4)} of the {np.sum(n_expressed == 4)} cells that express all.")
