"""Preparing counts: against scanpy on real cells, and from a raw file of a million cells to a fit."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.metrics import adjusted_rand_score

import dcc
from benchmarks.harness.measuring import seconds, show_ratio
from benchmarks.harness.settings import DATA, cases, sized

CAP = 2 * 10**9
N_CELLS, N_GENES, N_COUNTS, N_TYPES = sized((10**6, 20_000, 5 * 10**8, 8), (1000, 3000, 5 * 10**5, 8))
CHUNK_CELLS = sized(10_000, 500)
STEPS = "--min-row-entries 200 --min-column-entries 3 --normalize-total --log1p --most-variable 2000"


def prepared(X):
    return dcc.open(X).filter(min_row_entries=200, min_column_entries=3).normalize_total().log1p()


def by_scanpy(path):
    import scanpy

    cells = scanpy.read_h5ad(path)
    cells.X = cells.X.astype(np.float32)
    scanpy.pp.filter_cells(cells, min_genes=200)
    scanpy.pp.filter_genes(cells, min_cells=3)
    scanpy.pp.normalize_total(cells)
    scanpy.pp.log1p(cells)
    return cells


def agreement():
    ours, theirs = prepared(DATA / "labelled/cell-lines.h5ad"), by_scanpy(DATA / "labelled/cell-lines.h5ad")
    same_names = ours.row_names.equals(theirs.obs_names) and ours.column_names.equals(theirs.var_names)
    values = theirs.X.toarray()
    print(f"{ours.shape}, same names: {same_names}, largest difference {np.abs(ours.to_numpy() - values).max():.1e}")
    n_kept = ours.shape[1] // 4
    top = theirs.var_names[np.argsort(-values.var(axis=0, dtype=np.float64))[:n_kept]]
    print(f"{ours.most_variable(n_kept).column_names.isin(top).sum()} of the {n_kept} most variable genes agree")


def clusters():
    """The same model on raw counts, on our chain, and on scanpy's choice of genes."""
    import scanpy

    for name in cases(("cell-lines", "pbmc", "worm-neurons")):
        cells = anndata.read_h5ad(DATA / f"labelled/{name}.h5ad")
        logs, n_kept = dcc.open(cells).normalize_total().log1p(), cells.n_vars // 2
        theirs = anndata.AnnData(scipy.sparse.csr_matrix(logs.to_numpy()))
        chosen = scanpy.pp.highly_variable_genes(theirs, n_top_genes=n_kept, inplace=False).highly_variable.to_numpy()
        ways = {"raw": cells, "logs": logs, "most_variable": logs.most_variable(n_kept), "scanpy's": logs[:, chosen]}
        scores = {way: adjusted_rand_score(cells.obs.label, dcc.NBCC().fit(X).row_labels_) for way, X in ways.items()}
        print(name, cells.shape, ", ".join(f"{way} {score:.2f}" for way, score in scores.items()), flush=True)


def write_cells(path):
    """Each type raises 100 genes of its own eightfold. One cell in 50 is nearly empty. Returns the types."""
    rng = np.random.default_rng(0)
    types, profiles = rng.integers(N_TYPES, size=N_CELLS), np.tile(rng.lognormal(0, 1.5, N_GENES), (N_TYPES, 1))
    for profile in profiles:
        profile[rng.choice(N_GENES, 100, replace=False)] *= 8
    # Drawing from a long table of genes is quicker than searching cumulative shares.
    tables = np.stack([rng.choice(N_GENES, 2**20, p=profile / profile.sum()) for profile in profiles]).astype(np.int32)
    obs = pd.DataFrame({"type": types}, [f"cell{row}" for row in range(N_CELLS)])
    anndata.AnnData(obs=obs, var=pd.DataFrame(index=[f"gene{gene}" for gene in range(N_GENES)])).write_h5ad(path)
    with h5py.File(path, "a") as file:
        for start in range(0, N_CELLS, CHUNK_CELLS):
            mean_depth = 1.15 * N_COUNTS / N_CELLS
            depths = mean_depth * rng.lognormal(0, 0.3, CHUNK_CELLS) * np.where(rng.random(CHUNK_CELLS) < 0.02, 0.1, 1)
            rows = np.repeat(np.arange(CHUNK_CELLS), depths.astype(int))
            genes = tables[types[start + rows], rng.integers(2**20, size=len(rows))]
            counts = scipy.sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, genes)), (CHUNK_CELLS, N_GENES))
            if start:
                anndata.io.sparse_dataset(file["X"]).append(counts)
            else:
                anndata.io.write_elem(file, "X", counts, dataset_kwargs={"indptr_dtype": "int64"})
        print(f"{len(file['X/data']):,} stored counts, {path.stat().st_size / 1e9:.1f} GB", flush=True)
    return obs.type


def read_in_chunks(path):
    cells = anndata.read_h5ad(path, backed="r")
    for _ in cells.chunked_X(CHUNK_CELLS):
        pass
    cells.file.close()


def large():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))

    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "cells.h5ad"), Path(folder, "fit.zarr")
        types = write_cells(path)
        reading = seconds(lambda: read_in_chunks(path), repeats=3)
        command = [sys.executable, "-u", "-m", "dcc", "fit", path, "-o", output, "--model", "nbcc", "--workers", "2"]
        start = time.perf_counter()
        with subprocess.Popen([*command, *STEPS.split()], preexec_fn=limit, stdout=subprocess.PIPE, text=True) as fit:
            for line in fit.stdout:
                print(f"{time.perf_counter() - start:6.0f} s  {line}", end="", flush=True)
        if fit.returncode:
            raise SystemExit(fit.returncode)
        whole, model = time.perf_counter() - start, dcc.load(output)
        details = f"{whole:.0f} s against {reading:.1f} s"
        show_ratio("A million cells: dcc fit / anndata's read", whole / reading, "<= 12", details)
        print(f"ARI {adjusted_rand_score(types[model.row_names_], model.row_labels_):.3f}")
