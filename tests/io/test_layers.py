"""Three-way input, from every container, unfolds to the same matrix."""

import dask.array
import numpy as np
import pytest
import xarray as xr
import zarr

import dcc

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
VALUES = np.random.default_rng(0).normal(size=(12, 5, 3))
UNFOLDED = VALUES.reshape(12, 15)
DATASET = xr.Dataset(
    {name: (("y", "x", "time"), VALUES[:, :, number].reshape(3, 4, 5)) for number, name in enumerate("abc")},
    {"time": np.arange(2000, 2005)},
)


def as_npy(values, folder):
    np.save(folder / "a.npy", values)
    return folder / "a.npy"


def as_zarr(values, folder):
    zarr.create_array(folder / "a.zarr", data=values, chunks=(5, 2, 2))
    return folder / "a.zarr"


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize(
    "store",
    [
        lambda values, _: values,
        lambda values, _: dask.array.from_array(values, (5, 2, 2)),
        lambda values, _: xr.DataArray(values),
        lambda values, folder: as_npy(np.asfortranarray(values), folder),
        as_npy,
        as_zarr,
    ],
)
def test_any_dimension_of_an_array_can_be_the_layers(store, position, tmp_path):
    source = store(np.ascontiguousarray(np.moveaxis(VALUES, 2, position)), tmp_path)
    matrix = dcc.open(source, layer_dims=position, block_rows=5)
    np.testing.assert_array_equal(matrix.to_numpy(), UNFOLDED)
    np.testing.assert_array_equal(matrix.T.to_numpy(), UNFOLDED.T)
    assert dcc.Triclustering(2, 2, 2, n_init=1).fit(matrix).result_.shape == VALUES.shape


@pytest.mark.parametrize("form", ["memory", "array", "nc", "zarr", "converted"])
def test_a_datasets_variables_are_its_layers(form, tmp_path):
    source, options = DATASET.assign(b=DATASET.b.T), {"column_dims": "time", "layer_dims": "variable"}
    if form == "array":
        source = DATASET.to_dataarray()
    elif form == "converted":
        source, options = dcc.convert(source, tmp_path / "m", **options).location.url, {}
    elif form != "memory":
        (source.to_netcdf if form == "nc" else source.to_zarr)(source := tmp_path / f"cube.{form}")
    matrix = dcc.open(source, **options)
    np.testing.assert_array_equal(matrix.to_numpy(), UNFOLDED)
    model = dcc.Triclustering(2, 2, 2, n_init=1).fit(matrix)
    assert (list(model.layer_names_), list(model.column_names_)) == (["a", "b", "c"], list(range(2000, 2005)))
    assert model.to_xarray().dims == ("y", "x")


def test_a_stores_variables_are_in_the_order_of_their_names(tmp_path):
    xr.Dataset(dict.fromkeys("hdgbface", DATASET.a)).to_zarr(tmp_path / "cube", consolidated=False)
    matrix = dcc.open(tmp_path / "cube", column_dims="time", layer_dims="variable")
    assert "".join(matrix.column_annotations["variable"][:8]) == "abcdefgh"


def test_a_code_is_matched_in_each_variables_own_precision():
    dataset = DATASET.assign(a=DATASET.a.where(DATASET.time > 2000, -999.9).astype(np.float32))
    assert dcc.open(dataset, column_dims="time", layer_dims="variable", missing=-999.9).n_missing == 12


@pytest.mark.parametrize("times", [slice(3), slice(None, None, -1)])
def test_variables_on_other_grids_are_refused(times, tmp_path):
    xr.DataTree.from_dict({"one": DATASET.isel(time=times), "two": DATASET}).to_netcdf(tmp_path / "groups.nc")
    with pytest.raises(dcc.InputError, match="'two/a' differs from the first variable along 'time'"):
        dcc.open(tmp_path / "groups.nc", column_dims="time", layer_dims="variable")


def test_a_fit_reads_its_cube_again_as_it_first_did():
    model, options = dcc.Triclustering(1, 1, 1, n_init=1), {"column_dims": "time", "layer_dims": "variable"}
    model.fit(dcc.open(DATASET, variable=["c", "a"], **options))
    np.testing.assert_array_equal(model.get_submatrix(0, DATASET), VALUES[:, :, [2, 0]])
    with pytest.raises(dcc.InputError, match="their order"):
        model.get_submatrix(0, dcc.open(DATASET, variable=["a", "c"], **options))
    model.fit(dcc.open(VALUES, layer_dims=1))
    np.testing.assert_array_equal(model.get_submatrix(0, VALUES), VALUES.swapaxes(1, 2))


def test_variables_are_chosen_by_name_or_by_their_dimensions():
    dataset, options = (
        DATASET.assign(
            land=DATASET.a.mean("time"), day=DATASET.a.astype("m8[ns]"), soil=DATASET.a.expand_dims(depth=2)
        ),
        {"column_dims": "time", "layer_dims": "variable"},
    )
    assert "Left out 'land', 'day', 'soil'" in dcc.open(dataset, **options).notes[0]
    chosen = dcc.open(dataset, variable=["c", "a"], **options)
    np.testing.assert_array_equal(chosen.to_numpy(), VALUES[:, :, [2, 0]].reshape(12, -1))
    with pytest.raises(dcc.InputError, match="'land' is not"):
        dcc.open(dataset, variable=["a", "land"], **options)


@pytest.mark.parametrize(
    ("dims", "fault"),
    [
        ((("y", "x"), "time", "band"), "no dimension 'band'"),
        ((("y", "x"), "time", ("variable", "x")), "'x' is given more than once"),
        (("y", "time", "variable"), "'x' is left over"),
        ((None, None, "variable"), "Say which form the rows"),
    ],
)
def test_wrong_dimensions_are_named_beside_the_cubes_own(dims, fault):
    with pytest.raises(dcc.InputError, match=fault) as caught:
        dcc.open(DATASET, row_dims=dims[0], column_dims=dims[1], layer_dims=dims[2])
    assert "'y', 'x', 'time', 'variable'" in str(caught.value)


@pytest.mark.parametrize(("values", "layer_dims"), [(VALUES, "band"), (VALUES, 3), (UNFOLDED, 1)])
def test_a_plain_array_needs_three_dimensions_and_a_position(values, layer_dims):
    with pytest.raises(dcc.InputError, match="layer_dims"):
        dcc.open(values, layer_dims=layer_dims)
