"""Maps, timelines, and labels as GIS tools read them."""

from itertools import combinations

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import rioxarray  # noqa: F401 (adds the accessor)
import xarray as xr
from click.testing import CliRunner
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import dcc
from dcc.analysis import geography
from dcc.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GRID = xr.Dataset(
    coords={"time": pd.date_range("2000", periods=12, freq="YS"), "y": np.arange(50.0, 40, -1), "x": np.arange(12.0)}
)
# From west to east the regions are low, high and middling. The first column of pixels is sea.
LEVELS = (10 * (GRID.x >= 3) + 10 * ((GRID.x >= 3) & (GRID.x < 8))).where(GRID.x > 0)
FIELD = 4 * (GRID.time.dt.year < 2004) + 0 * GRID.y + LEVELS
NOISE = np.random.default_rng(0).normal(0, 0.5, (2, *FIELD.shape))
CUBE = xr.Dataset({"leaf": FIELD + NOISE[0], "bloom": FIELD + 7 + NOISE[1]})


def fit(cube, **dims):
    return dcc.Triclustering(3, 2, n_init=1).fit(dcc.open(cube, column_dims="time", layer_dims="variable", **dims))


def drawn(plot, model):
    ax = plot(model, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


@pytest.mark.parametrize("form", ["three-way", "two-way", "x first", "in the columns"])
def test_a_map_has_real_coordinates_and_colours_by_mean(form):
    two_way = dcc.NBCC(n_row_clusters=3, n_column_clusters=3, max_iter=20)
    model = {
        "three-way": lambda: fit(CUBE),
        "two-way": lambda: two_way.fit(dcc.open(CUBE.leaf, column_dims="time")),
        "x first": lambda: fit(CUBE, row_dims=("x", "y")),
        "in the columns": lambda: two_way.fit(dcc.open(CUBE.leaf, row_dims="time")),
    }[form]()
    ax = drawn(dcc.plots.map, model)
    assert (ax.get_xlim(), ax.get_ylim()) == ((-0.5, 11.5), (40.5, 50.5))
    corners, ranks = ax.collections[0].get_coordinates(), ax.collections[0].get_array().filled(np.nan)
    np.testing.assert_array_equal(ranks, LEVELS.values[np.ceil(corners[:-1, :-1, 0]).astype(int)] / 10)


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_a_timeline_has_dates_and_orders_periods_by_mean(calendar):
    points = drawn(dcc.plots.timeline, fit(CUBE.convert_calendar(calendar))).collections[0].get_offsets()
    assert points[:, 1].tolist() == [1] * 4 + [0] * 8
    assert points[0, 0] == (2000 if calendar == "noleap" else np.datetime64("2000-01-01").astype(int))


def test_stations_curved_grids_bands_and_overlapping_fits_are_drawn():
    stations = CUBE.stack(station=("y", "x")).reset_index("station").rename(y="lat", x="lon")
    assert drawn(dcc.plots.map, fit(stations)).get_xlabel() == "lon"
    curved = CUBE.assign_coords(lon=CUBE.x + CUBE.y, lat=CUBE.y - CUBE.x / 2).drop_vars(["x", "y"])
    assert drawn(dcc.plots.map, fit(curved)).get_xlim()[0] > 39
    stacked = dcc.PONEOCC(effort=0).fit(dcc.open(CUBE, column_dims=("variable", "time")))
    assert [text.get_text() for text in drawn(dcc.plots.timeline, stacked).get_yticklabels()] == ["leaf", "bloom"]
    assert drawn(dcc.plots.map, stacked).get_ylabel() == "y"


def test_a_gap_between_two_regions_stays_blank():
    mesh = drawn(dcc.plots.map, fit(CUBE.assign_coords(x=CUBE.x + 20 * (CUBE.x > 5)))).collections[0]
    edges, is_painted = mesh.get_coordinates()[0, :, 0], ~mesh.get_array().mask[0]
    assert edges[:-1][is_painted].tolist() == [x - 0.5 for x in (*range(1, 6), *range(26, 32))]
    assert set(np.diff(edges)[is_painted]) == {1}


def test_many_clusters_of_a_thin_map_have_a_readable_key_and_distinct_colours():
    values = np.arange(260) // 20 * 5 + np.random.default_rng(0).normal(size=(6, 3, 260))
    cube = xr.DataArray(values, dims=("time", "y", "x"))
    ax = drawn(dcc.plots.map, dcc.Triclustering(13, 1, n_init=3).fit(dcc.open(cube, column_dims="time")))
    for texts in ax.get_legend().get_texts(), ax.get_yticklabels():
        assert not any(
            one.get_window_extent().overlaps(other.get_window_extent()) for one, other in combinations(texts, 2)
        )
    colours = np.array([patch.get_facecolor() for patch in ax.get_legend().get_patches()])
    assert len(colours) == 13
    assert pdist(colours).min() > 2 * pdist(colormaps["viridis"](np.linspace(0, 1, 13))).min()


def test_anomalies_are_not_labelled_by_their_rounding_noise():
    waves = np.sin(np.multiply.outer(np.arange(12), 1 + (GRID.x.values > 5)))[:, None] + NOISE[0] / 5
    cube = FIELD.copy(data=(waves - waves.mean(axis=0)).astype(np.float32))
    model = dcc.NBCC(n_row_clusters=2, max_iter=20).fit(dcc.open(cube, column_dims="time"))
    assert [text.get_text() for text in drawn(dcc.plots.map, model).get_legend().get_texts()] == ["0", "1"]


def test_a_region_across_the_seam_of_longitudes_stays_in_one_piece():
    assert drawn(dcc.plots.map, fit(CUBE.assign_coords(x=(CUBE.x - 5) % 360))).get_xlim() == (-5.5, 6.5)


@pytest.mark.parametrize(
    ("cube", "has_map"),
    [
        (
            CUBE.assign_coords(lon=(CUBE.x + CUBE.y).where(CUBE.x > 0), lat=CUBE.y + 0 * CUBE.x).drop_vars(["x", "y"]),
            True,
        ),
        (CUBE.assign_coords(x=list("abcdefghijkl"), time=list("ABCDEFGHIJKL")), False),
        (CUBE.assign_coords(time=CUBE.time.where(CUBE.time.dt.year > 2000)), True),
        (CUBE.expand_dims(height=[2]), True),
        (CUBE.isel(y=[0]), True),
    ],
    ids=["swath", "text", "lost date", "one level", "one line"],
)
def test_odd_coordinates_are_drawn_or_passed_over(cube, has_map):
    model = dcc.Triclustering(2, 2, n_init=1).fit(dcc.open(cube, column_dims=("time", "variable")))
    drawn(dcc.plots.timeline, model)
    assert bool(geography.map_axis(geography.labels_by_axis(model.result_))) == has_map
    assert not has_map or drawn(dcc.plots.map, model).collections[0].get_array().count() >= 11


@pytest.mark.parametrize("plot", [dcc.plots.map, dcc.plots.timeline])
def test_a_fit_without_coordinates_is_refused(plot):
    with pytest.raises(dcc.InputError, match="not of an xarray cube"):
        plot(dcc.Triclustering(n_init=1).fit(NOISE[0]))


@pytest.mark.parametrize("convention", ["attribute", "coordinate", "variable"])
def test_gis_tools_read_the_crs_and_the_sea(convention, tmp_path):
    mapped = {name: array.assign_attrs(grid_mapping="albers") for name, array in CUBE.items()}
    cube = {
        "attribute": CUBE.assign_attrs(crs="EPSG:5070"),
        "coordinate": CUBE.rio.write_crs(5070),
        "variable": CUBE.assign(**mapped, albers=((), b"", pyproj.CRS(5070).to_cf())),
    }[convention]
    fit(cube).save(tmp_path / "fit")
    model = dcc.load(tmp_path / "fit")
    model.to_xarray().rio.to_raster(tmp_path / "labels.tif")
    dcc.export(model, tmp_path / "labels.nc")
    for name in "labels.tif", "labels.nc":
        with rasterio.open(tmp_path / name) as raster:
            assert (raster.crs.to_epsg(), raster.nodata, raster.bounds) == (5070, -1, (-0.5, 40.5, 11.5, 50.5))
            np.testing.assert_array_equal(raster.read(1), model.to_xarray())
            assert raster.read(1, masked=True).mask.sum() == 10


@pytest.mark.slow
def test_from_a_file_to_a_report_and_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CUBE.to_netcdf("cube.nc")
    for command in (
        "fit cube.nc --model triclustering --row-dims y,x -o fit",
        "report fit",
        "export fit -o labels.nc",
        "export fit -o members.csv --axis layers",
        "info fit",
    ):
        outcome = CliRunner().invoke(main, command, catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
    page = (tmp_path / "fit.html").read_text()
    assert all(text in page for text in ("in space", "in time", "The matrix, reordered", "Layer cluster 1"))
    assert xr.load_dataset("labels.nc").layer_cluster["variable"].values.tolist() == ["leaf", "bloom"]
    assert set(pd.read_csv("members.csv").name) == {"leaf", "bloom"}
    assert dcc.load("fit").coclusters_[0].submatrix(CUBE).shape == (50, 8)
