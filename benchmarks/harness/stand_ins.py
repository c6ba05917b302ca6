"""Small generated files with the names and layouts of the public data, for a tiny run."""

import json

import anndata
import numpy as np
import pandas as pd
import scipy.sparse
import xarray as xr

import dcc

PLASMA_GENES = ["IGJ", "MZB1", "FKBP11", "TNFRSF17"]


def named(prefix, size):
    return [f"{prefix}{number}" for number in range(size)]


def write_labelled(folder, rng):
    labels, genes = np.arange(240) % 3, [*PLASMA_GENES, *named("gene", 296)]
    counts = rng.poisson(2 + 10 * (labels[:, None] == np.arange(300) // 30)).astype(np.float32)
    obs = pd.DataFrame({"label": labels.astype(str), "label_fine": labels.astype(str)}, named("cell", 240))
    obs["batch"] = list("abcd") * 60
    cells = anndata.AnnData(scipy.sparse.csr_matrix(counts), obs, pd.DataFrame(index=genes))
    for name in ("cell-lines", "pbmc", "classic3", "cells/zeisel", "cells/kang-donors", "text/news", "batches/two"):
        cells.write_h5ad(folder / f"labelled/{name}.h5ad")
    anndata.AnnData(counts[:60] ** 3, obs[:60].assign(sex=["Male", "Female"] * 30)).write_h5ad(
        folder / "expression/islet-counts.h5ad"
    )
    anndata.AnnData(counts[:60], obs[:60].assign(time=rng.exponential(size=60), status=[1, 1, 1, 0] * 15)).write_h5ad(
        folder / "expression/glioblastoma.h5ad"
    )
    levels = anndata.AnnData(
        counts[:, 20:80] + rng.random((240, 60)), obs, pd.DataFrame({"view": list("ab") * 30}, genes[:60])
    )
    for name in ("breast", "breast-validation"):
        levels.write_h5ad(folder / f"labelled/views/{name}.h5ad")
    table = pd.DataFrame({"size": rng.normal(labels), "kind": obs.batch.to_numpy(), "label": labels})
    table.to_csv(folder / "labelled/tables/sizes.csv", index=False)
    edges = np.argwhere(rng.random((240, 240)) < 0.1 * np.equal.outer(labels, labels))
    pd.DataFrame(edges, columns=["source", "target"]).to_csv(
        folder / "labelled/networks/friends-edges.csv", index=False
    )
    pd.DataFrame({"label": labels}).to_csv(folder / "labelled/networks/friends-labels.csv")


def write_expression(folder, rng):
    subtypes = np.repeat(["B1", "T1"], [28, 12])
    samples = [f"s{number}:{subtype}" for number, subtype in enumerate(subtypes)]
    table = pd.DataFrame(rng.normal(size=(200, 40)), named("gene", 200), samples)
    table.iloc[:30, 28:] += 4
    for name in ("expression/gasch.tsv", "labelled/cohorts/chiaretti.tsv.gz"):
        table.rename_axis("gene").to_csv(folder / name, sep="\t")
    pd.DataFrame({"BT": subtypes}, samples).to_csv(folder / "labelled/chiaretti-samples.tsv", sep="\t")
    (folder / "expression/yeast-go-process.gmt").write_text("\t".join(["raised", "", *table.index[:30]]) + "\n")
    np.save(folder / "planted/square_typeI.npy", table)
    truth = {"square_typeI": [{"rows": list(range(30)), "columns": list(range(28, 40))}]}
    (folder / "planted/truth.json").write_text(json.dumps(truth))


def write_ratings(folder, rng):
    log = dcc.datasets.make_ratings((160, 60), density=0.4).matrix.to_pandas().stack().dropna().reset_index()
    log["time"] = rng.integers(10**8, size=len(log))
    log.to_csv(folder / "ml-100k.inter", sep="\t", index=False)
    lines = ("::".join(map(str, line)) for line in log.to_numpy(int))
    (folder / "files/movietweetings.dat").write_text("\n".join(lines))
    invoices = log.iloc[:, :3].set_axis(["CustomerID", "StockCode", "Quantity"], axis=1).astype({"StockCode": str})
    invoices["InvoiceDate"] = pd.Timestamp("2011") + pd.to_timedelta(rng.integers(360, size=len(log)), "D")
    invoices.assign(Description="WOODEN STAR CHRISTMAS").to_parquet(folder / "ratings/online-retail.parquet")
    users = pd.DataFrame({"age": rng.integers(18, 70, 160), "gender": list("MF") * 80, "job": list("abcd") * 40})
    users.to_csv(folder / "ml-100k.user", sep="\t")
    films = pd.DataFrame({"title": named("film", 60), "year": range(1930, 1990), "genres": ["a b", "b"] * 30})
    films.to_csv(folder / "ml-100k.item", sep="\t")
    pd.DataFrame(rng.uniform(-10, 10, (40, 20))).to_csv(folder / "ratings/jester.csv")
    for name in ("admat_dgc", "simmat_dg", "simmat_dc"):
        table = pd.DataFrame(rng.integers(2, size=(30, 30)), named("item", 30), named("item", 30))
        table.to_csv(folder / f"interactions/gpcr_{name}.txt", sep="\t")


def write_cube(folder, rng):
    variables = {name: (("time", "y", "x"), rng.uniform(1, 99, (12, 12, 12))) for name in ("first-leaf", "b", "c")}
    xr.Dataset(variables).to_zarr(folder / "cube/spring-indices.zarr", consolidated=False)
    months = {"time": pd.date_range("2000", periods=36, freq="MS")}
    sea = xr.DataArray(rng.normal(size=(36, 5, 5)), months, ("time", "y", "x"), "surface_temperature")
    sea.to_netcdf(folder / "cube/ostia-monthly.nc")


def write_stand_ins(folder):
    labelled = (f"labelled/{name}" for name in ("cohorts", "cells", "text", "networks", "batches", "views", "tables"))
    for name in (*labelled, "expression", "planted", "ratings", "interactions", "files", "cube"):
        (folder / name).mkdir(parents=True)
    for write in (write_labelled, write_expression, write_ratings, write_cube):
        write(folder, np.random.default_rng(0))
    return folder
