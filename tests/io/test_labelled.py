"""AnnData and xarray, in and out again."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr

import dcc

COUNTS = np.random.default_rng(0).poisson(0.7, (9, 6)).astype(np.float32)


def cells(values, **more):
    obs = pd.DataFrame({"kind": pd.Categorical(np.resize(["T", "B"], values.shape[0]))}).rename("cell{}".format)
    return anndata.AnnData(values, obs, pd.DataFrame(index=[f"g{j}" for j in range(values.shape[1])]), **more)


@pytest.mark.parametrize("wrap", [np.array, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
@pytest.mark.parametrize("form", ["object", "h5ad", "backed", "zarr"])
def test_anndata_in_every_form(tmp_path, wrap, form):
    adata = cells(wrap(COUNTS), layers={"doubled": wrap(2 * COUNTS)})
    adata.raw = adata[:, :4].copy()
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata.write_zarr(tmp_path / "a.zarr")
    source = {"object": adata, "backed": anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")}.get(
        form, tmp_path / f"a.{form}"
    )
    for layer, expected in {None: COUNTS, "doubled": 2 * COUNTS, "raw": COUNTS[:, :4]}.items():
        np.testing.assert_array_equal(dcc.open(source, layer=layer, block_rows=4).to_numpy(), expected)
    genes = dcc.convert(source, tmp_path / "m", transpose=True)
    np.testing.assert_array_equal(genes.to_numpy(), COUNTS.T)
    assert (genes.row_names[5], genes.column_annotations.kind["cell1"]) == ("g5", "B")
    with pytest.raises(dcc.InputError, match="'doubled'"):
        dcc.open(source, layer="nope")


def test_results_go_back_into_anndata_by_name_and_survive_saving(tmp_path, cluster):
    planted = dcc.datasets.make_planted((120, 60), n_coclusters=1, cocluster_shape=(40, 20), mirrored=0.3)
    cells(planted.matrix.to_numpy().T).write_h5ad(path := tmp_path / "a.h5ad")
    adata = anndata.read_h5ad(path)[::-1].copy()
    genes = dcc.PONEOCC().fit(dcc.open(path, transpose=True))
    genes.annotate(adata)
    blocks = dcc.NBCC(max_iter=10).fit(matrix := dcc.open(path, block_rows=16), client=cluster)
    blocks.annotate(adata, key="blocks")
    adata.write_h5ad(path)
    adata, found = anndata.read_h5ad(path), genes.coclusters_[0]
    with pytest.raises(dcc.InputError, match="changed after it was opened"):
        matrix.to_numpy()
    assert adata.var.dcc_cocluster_0[found.row_names].tolist() == found.signs.tolist()
    assert set(adata.obs_names[adata.obs.dcc_cluster == "0"]) == set(found.column_names)
    assert adata.obs.blocks_cluster.cat.codes.tolist() == blocks.row_labels_[::-1].tolist()
    assert adata.uns["dcc"]["summary"].n_rows[0] == len(found.rows)
    blocks.annotate(adata)
    assert "dcc_cocluster_0" not in adata.var
    assert list(blocks.to_pandas()) == ["cluster", "probability", "kind"]
    with pytest.raises(dcc.InputError, match="not this AnnData's"):
        blocks.annotate(anndata.AnnData(COUNTS))


def cube():
    values = np.random.default_rng(0).normal(size=(12, 6, 8)) + 20 * (np.arange(8) > 3)
    values[:, 0, :3] = values[:5, 2, 2] = np.nan
    height = (("y", "x"), np.arange(48.0).reshape(6, 8), {"units": "m"})
    coordinates = {"time": pd.date_range("2020", periods=12), "y": np.arange(6.0)[::-1], "height": height, "crs": 4326}
    return xr.DataArray(values, coordinates, ("time", "y", "x"), name="leaf")


@pytest.mark.parametrize("form", ["memory", "dask", "coded", "c.zarr", "c.zarr/leaf", "c.nc"])
def test_cubes_skip_empty_pixels_and_keep_gaps(tmp_path, monkeypatch, form):
    monkeypatch.setattr("dcc.io.formats.cubes.BLOCK_CELLS", 40)
    cube().chunk(time=5, y=2, x=3).to_zarr(tmp_path / "c.zarr", consolidated=False)
    cube().to_netcdf(tmp_path / "c.nc")
    source = {"memory": cube(), "dask": cube().chunk(y=4), "coded": cube().fillna(-1)}.get(form, tmp_path / form)
    matrix = dcc.open(source, row_dims=("y", "x"), missing=-1)
    np.testing.assert_array_equal(matrix.to_numpy(), cube().values.reshape(12, 48).T[3:])
    assert matrix.row_annotations.iloc[0].to_dict() == {"y": 5, "x": 3, "height": 3}
    assert matrix.column_names[0] == pd.Timestamp("2020")


@pytest.mark.parametrize("pixels", ["rows", "columns"])
def test_labels_come_back_on_the_cubes_coordinates_from_stores(tmp_path, pixels):
    dcc.convert(cube(), tmp_path / "m", column_dims="time", transpose=pixels == "columns")
    dcc.NBCC(max_iter=20).fit(tmp_path / "m").save(tmp_path / "fit")
    expected = cube().isel(time=-1, drop=True)
    expected = (expected < 10).astype(np.int32).where(expected.notnull(), -1).rename("cluster")
    xr.testing.assert_identical(dcc.load(tmp_path / "fit").to_xarray(pixels), expected.assign_attrs(_FillValue=-1))


def test_netcdf_with_a_models_calendar_default_fills_or_a_lost_end(tmp_path):
    dated = (
        cube().fillna(9.969209968386869e36).assign_coords(time=xr.date_range("2000", periods=12, calendar="360_day"))
    )
    dated.to_netcdf(path := tmp_path / "c.nc", format="NETCDF3_CLASSIC")
    matrix = dcc.convert(path, tmp_path / "m", column_dims="time")
    assert (matrix.shape, matrix.n_missing) == ((45, 12), 5)
    assert dcc.NBCC(max_iter=2).fit(matrix).to_xarray("columns").indexes["time"].equals(dated.indexes["time"])
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(dcc.InputError, match="truncated"):
        dcc.open(path, column_dims="time")


def test_overlapping_results_get_a_dimension_and_unclear_cubes_are_asked_about():
    planted = dcc.datasets.make_planted((120, 40), n_coclusters=1, cocluster_shape=(40, 20), mirrored=0.3)
    model = dcc.PONEOCC().fit(
        dcc.open(xr.DataArray(planted.matrix.to_numpy().reshape(10, 12, 40)), column_dims="dim_2")
    )
    found, signs = model.coclusters_[0], model.to_xarray().sel(cocluster=0)
    assert signs.shape == (10, 12)
    assert signs.values.ravel()[found.rows].tolist() == found.signs.tolist()
    for source, options, message in [
        (cube(), {}, "row_dims="),
        (cube(), {"row_dims": "lat"}, "'time', 'y', 'x'"),
        (xr.Dataset({"a": cube(), "b": cube()}), {}, "variable="),
    ]:
        with pytest.raises(dcc.InputError, match=message):
            dcc.open(source, **options)
