"""Cubes, as the NetCDF User Guide and the CF conventions define them. netCDF4 is the reference."""

import netCDF4
import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr

import dcc

TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


def write(path, values, fill=None, file_format="NETCDF4", **attributes):
    """`values` are the first steps, as stored. One more is never written."""
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.createDimension("time", len(values) + 1)
        file.createDimension("x", values.shape[1])
        variable = file.createVariable("v", values.dtype, ("time", "x"), fill_value=fill)
        variable.setncatts(attributes)
        variable.set_auto_maskandscale(False)
        variable[: len(values)] = values
    return path


def write_at_random(path, rng):
    dtype = np.dtype(rng.choice(TYPES))
    values = (rng.uniform(-100 if dtype.kind != "u" else 0, 120, (9, 7))).astype(dtype)
    attributes, order = {}, np.unique(values)
    if dtype.kind == "i" and dtype.itemsize < 4 and rng.random() < 0.3:
        attributes["_Unsigned"], order = "true", np.unique(values.view(f"u{dtype.itemsize}")).view(dtype)
    packing = np.dtype(rng.choice(["f4", "f8"])).type
    optional = {
        "scale_factor": packing(rng.choice([0.01, 0.3, -2.5])),
        "add_offset": packing(273.15),
        "missing_value": rng.choice(order, rng.integers(1, 3)),
    }
    attributes |= {name: value for name, value in optional.items() if rng.random() < 0.5}
    low, high = order[np.sort(rng.choice(len(order), 2, replace=False))]
    ranges = [{}, {"valid_range": np.array([low, high])}, {"valid_min": low}, {"valid_max": high}]
    file_format = rng.choice(
        ["NETCDF4", "NETCDF3_64BIT_DATA", "NETCDF3_CLASSIC"][: 2 + (dtype.str[1:] in "i1 i2 i4 f4 f8")]
    )
    write(
        path, values, rng.choice(order) if rng.random() < 0.5 else None, file_format, **attributes, **rng.choice(ranges)
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
@pytest.mark.parametrize("seed", range(4))
def test_values_are_netcdf4s_from_a_file_and_from_xarray_decoded_or_not(seed, tmp_path):
    rng = np.random.default_rng(seed)
    for number in range(40):
        write_at_random(path := tmp_path / f"{number}.nc", rng)
        with netCDF4.Dataset(path) as file:
            expected, about = np.ma.filled(file["v"][:].astype(float), np.nan), str(file["v"])
        np.testing.assert_allclose(dcc.open(path).to_numpy(), expected, 1e-6, 1e-4, err_msg=about)
        for options in ({}, {"mask_and_scale": False}, {"decode_cf": False}):
            with xr.open_dataset(path, **options) as dataset:
                for given in (dataset, dataset.v):
                    np.testing.assert_allclose(dcc.open(given).to_numpy(), expected, 1e-6, 1e-4, err_msg=about)


def test_the_brightest_pixel_is_a_gap_only_in_netcdf(tmp_path):
    image = np.uint16([[0, 65535], [7, 9]])
    assert [dcc.open(own).n_missing for own in (xr.DataArray(image), write(tmp_path / "a.nc", image))] == [0, 3]


def test_nodata_is_missing_in_a_file_and_in_a_raster(tmp_path):
    stored, expected = np.int16([[-9999, 4], [6, 8]]), np.array([[np.nan, 4], [6, 8]])
    matrix = dcc.open(write(tmp_path / "a.nc", stored, nodata=np.int16(-9999)))
    np.testing.assert_array_equal(matrix.to_numpy()[:2], expected)
    raster = xr.DataArray(stored, {"y": [5.0, 4], "x": [1.0, 2]}, attrs={"scale_factor": 0.5, "add_offset": 1})
    raster.rio.write_nodata(-9999).rio.to_raster(tmp_path / "a.tif")
    for options in ({}, {"masked": True}, {"mask_and_scale": True}):
        with rioxarray.open_rasterio(tmp_path / "a.tif", **options) as opened:
            np.testing.assert_array_equal(dcc.open(opened[0]).to_numpy(), expected / 2 + 1)


@pytest.fixture
def humidity(tmp_path):
    values = np.append(np.arange(40.0, 79), 254).reshape(8, 5).astype("f4")
    return xr.load_dataset(write(tmp_path / "a.nc", values, valid_range=np.float32([0, 100])))[["v"]].isel(
        time=slice(8)
    )


def test_a_range_that_arithmetic_outdated_removes_nothing(humidity):
    humidity["v"] -= humidity.v.mean("time")
    matrix = dcc.open(humidity)
    np.testing.assert_array_equal(matrix.to_numpy(), humidity.v)
    assert "no longer fits" in matrix.notes[0]


def test_flags_among_few_classes_are_missing_however_the_file_is_opened(tmp_path):
    path = write(tmp_path / "a.nc", np.uint8([[0, 1, 200], [254, 1, 0]]), valid_range=np.uint8([0, 1]))
    with xr.open_dataset(path, chunks={}) as chunked:
        assert [dcc.open(own).n_missing for own in (path, xr.load_dataset(path), chunked)] == [5] * 3


def test_a_shift_loses_no_cell_and_a_file_of_anomalies_is_noted(humidity, tmp_path):
    assert dcc.open((humidity.v[:7] + 30.5).assign_attrs(humidity.v.attrs)).n_missing == 0
    humidity["v"] -= humidity.v.mean("time")
    humidity.to_netcdf(tmp_path / "b.nc")
    assert "made cells missing" in dcc.open(tmp_path / "b.nc").notes[0]


def test_a_range_outlives_a_selection(humidity, tmp_path):
    assert dcc.open(humidity.where(humidity.x >= 0)).n_missing == 1
    packing = {"scale_factor": 0.01, "valid_range": np.int16([0, 10000])}
    packed = xr.load_dataset(write(tmp_path / "b.nc", np.int16([[5, 32000], [7, 9]]), -1, **packing))
    assert "packed units" in dcc.open(packed.where(packed.x >= 0)).notes[0]


@pytest.mark.parametrize("file_format", ["NETCDF3_64BIT_DATA", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize("n_lost", [4, 2000])
def test_a_truncated_file_is_refused(file_format, n_lost, tmp_path):
    path = write(tmp_path / "a.nc", np.ones((30, 30), "f4"), -1, file_format, units="K", long_name="warmth")
    assert dcc.open(path).shape == (31, 30)
    path.write_bytes(path.read_bytes()[:-n_lost])
    with pytest.raises(dcc.InputError, match="truncated"):
        dcc.open(path)


def test_a_formula_term_can_be_chosen(tmp_path):
    levels = ("s", [-0.7, -0.2], {"formula_terms": "sigma: s eta: level depth: h"})
    variables = {
        "level": (("t", "x"), np.eye(4, 3)),
        "heat": (("t", "s", "x"), np.ones((4, 2, 3))),
        "h": ("x", [1, 2, 3]),
    }
    xr.Dataset(variables, {"s": levels}).to_netcdf(path := tmp_path / "a.nc")
    for given in (path, xr.load_dataset(path, decode_coords="all")):
        np.testing.assert_array_equal(dcc.open(given, variable="level").to_numpy(), np.eye(4, 3))
    assert dcc.open(path, row_dims="t").shape == (4, 6)


def test_months_of_a_models_calendar_and_names_in_characters(tmp_path):
    time = ("time", [0.5, 1.5], {"units": "months since 1960-01-01", "calendar": "360_day"})
    coordinates = {"time": time, "station": ("x", np.array([b"Oslo ", "Umeå".encode()]))}
    xr.Dataset({"v": (("time", "x"), np.eye(2))}, coordinates).to_netcdf(tmp_path / "a.nc", format="NETCDF3_CLASSIC")
    matrix = dcc.open(tmp_path / "a.nc")
    assert [str(name)[:10] for name in matrix.row_names] == ["1960-01-16", "1960-02-16"]
    assert list(matrix.column_names) == ["Oslo", "Umeå"]


def exported(cube, path, **options):
    model = dcc.NBCC(max_iter=4).fit(dcc.open(cube, **options))
    dcc.export(model, path)
    return model


def scene():
    values = np.random.default_rng(0).normal(np.arange(12) // 6, 0.1, (5, 8, 12))
    return xr.DataArray(values, {"t": range(5), "y": 50 - np.arange(8.0), "x": 10 + np.arange(12.0)}, name="v")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_units_tell_east_from_north(tmp_path):
    cube = scene().rename(x="b", y="a")
    cube.a.attrs["units"], cube.b.attrs["units"] = "degrees_N", "degree_east"
    exported(cube, tmp_path / "a.nc", row_dims=["b", "a"])
    labels = xr.load_dataset(tmp_path / "a.nc").row_cluster
    assert (labels.dims, labels.a.axis, labels.b.axis) == (("a", "b"), "Y", "X")
    stations = cube.stack(station=["a", "b"]).reset_index("station")
    stations.a.attrs, stations.b.attrs = cube.a.attrs, cube.b.attrs
    points = dcc.plots.map(dcc.NBCC(max_iter=4).fit(stations.T)).collections[0].get_offsets()
    np.testing.assert_array_equal(points, np.c_[stations.b, stations.a])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_crop_is_exported_where_it_lies(tmp_path):
    crop = scene().rio.write_crs("EPSG:4326").rio.write_transform().sel(x=slice(13, 18), y=slice(48, 45))
    exported(crop, tmp_path / "a.nc", column_dims="t")
    with rasterio.open(f"netcdf:{tmp_path}/a.nc:row_cluster") as raster:
        assert tuple(raster.bounds) == (12.5, 44.5, 18.5, 48.5)
    assert xr.load_dataset(tmp_path / "a.nc", decode_coords="all").rio.transform().c == 12.5
    assert "GeoTransform" not in xr.load_dataset(tmp_path / "a.nc").spatial_ref.attrs


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("reference", ["crs", "/crs", "../../crs"])
def test_a_grid_mapping_in_a_group_above_is_kept(reference, tmp_path):
    xr.Dataset({"crs": ((), 0, {"crs_wkt": rasterio.CRS.from_epsg(32633).to_wkt()})}).to_netcdf(tmp_path / "a.nc")
    scene().assign_attrs(grid_mapping=reference).to_netcdf(tmp_path / "a.nc", "a", group="science/grids")
    assert exported(tmp_path / "a.nc", tmp_path / "b.nc", column_dims="t").to_xarray().rio.crs == "EPSG:32633"
