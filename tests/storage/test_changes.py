"""An input that changes under dcc is named, and never gives a result."""

import shutil

import anndata
import numpy as np
import pytest
import scipy.sparse
import xarray
import zarr

import dcc
from dcc.engine.statistics import digest
from dcc.io.formats import cubes
from dcc.models.base import Where
from dcc.storage.location import Location
from tests.comparing import assert_identical
from tests.processes import output_of

VALUES = np.random.default_rng(0).random((40, 10))
CHANGES = {
    "deleted": shutil.rmtree,
    "chunk deleted": lambda path: (path / "c/1/0").unlink(),
    "rewritten": lambda path: zarr.open(path, mode="r+").set_basic_selection(slice(20, 40), 9 * VALUES[:20]),
    "replaced": lambda path: zarr.create_array(path, data=VALUES[:30], overwrite=True),
}


@pytest.fixture
def store(tmp_path):
    zarr.create_array(tmp_path / "m.zarr", data=VALUES, chunks=(20, 10))
    return tmp_path / "m.zarr"


def fit_while(change, matrix, **where):
    pending = [change]
    model = dcc.NBCC(max_iter=6)
    model._fit_matrix(matrix, Where(**where), lambda report: pending and pending.pop()(), {})


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_plain_store_that_changes_during_a_fit_stops_it(store, change, on_cluster, cluster):
    with pytest.raises(dcc.InputError, match="m.zarr was changed or deleted"):
        fit_while(
            lambda: CHANGES[change](store), dcc.open(store, block_rows=20), client=cluster if on_cluster else None
        )


@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_a_plain_store_that_is_gone_is_not_read_as_zeros(store, change):
    matrix = dcc.open(store)
    CHANGES[change](store)
    for use in (dcc.NBCC().fit, dcc.Matrix.to_numpy):
        with pytest.raises(dcc.InputError, match="after it was opened"):
            use(matrix)


@pytest.mark.filterwarnings("ignore:Writing zarr")
def test_new_values_are_not_read_under_old_names(tmp_path):
    (cells := anndata.AnnData(VALUES)).write_zarr(tmp_path / "a.zarr")
    matrix = dcc.open(tmp_path / "a.zarr")
    cells[::-1].copy().write_zarr(tmp_path / "a.zarr")
    with pytest.raises(dcc.InputError, match="after it was opened"):
        matrix.to_numpy()


def test_a_cube_that_is_deleted_while_it_is_flattened_is_not_read_as_gaps(tmp_path, monkeypatch):
    xarray.Dataset({"v": (("x", "y"), VALUES)}).to_zarr(store := tmp_path / "cube.zarr", consolidated=False)
    tiles = cubes._tiles
    monkeypatch.setattr(cubes, "_tiles", lambda *arguments: shutil.rmtree(store) or tiles(*arguments))
    with pytest.raises(dcc.InputError, match="changed or deleted"):
        dcc.open(store)


def test_changed_input_never_reaches_the_checkpoint(store, tmp_path, monkeypatch):
    monkeypatch.setenv("DCC_CACHE", "0")
    with pytest.raises(dcc.InputError, match="was changed"):
        fit_while(lambda: CHANGES["rewritten"](store), dcc.open(store), checkpoint=Location.of(tmp_path / "c"))
    zarr.open(store, mode="r+")[:] = VALUES
    assert_identical(dcc.NBCC(max_iter=6).fit(store, checkpoint=tmp_path / "c"), dcc.NBCC(max_iter=6).fit(store))


SHORTEN = """
import os, sys, numpy, dcc
numpy.save(sys.argv[1], numpy.random.default_rng(0).random((4000, 10)))
matrix = dcc.open(sys.argv[1], block_rows=1000)
blocks = matrix.blocks()
next(blocks)
os.truncate(sys.argv[1], 5000)
try:
    list(blocks)
except dcc.InputError as error:
    print(error)
"""


def test_a_shortened_npy_is_an_error_and_not_a_crash(tmp_path):
    assert "m.npy was changed" in output_of("-c", SHORTEN, tmp_path / "m.npy")


def test_a_report_does_not_draw_a_replaced_matrix(store, tmp_path):
    def page(**options):
        dcc.report(dcc.load(tmp_path / "fit"), tmp_path / "r.html", overwrite=True, **options)
        return (tmp_path / "r.html").read_text()

    dcc.NBCC(max_iter=4).fit(store).save(tmp_path / "fit")
    zarr.open(store, mode="r+")[:] = VALUES
    assert "The matrix, reordered" in page()
    zarr.open(store, mode="r+")[:] = VALUES[::-1]
    with pytest.warns(UserWarning, match="has changed since it was fitted"):
        assert "The matrix, reordered" not in page()
    with pytest.warns(UserWarning, match="differs from the one that was fitted"):
        assert "differs from the one" in page(X=store)
    assert "differs" not in page(X=VALUES)


def test_a_digest_follows_the_values_and_not_their_layout():
    def of(X, **options):
        return digest(dcc.open(X, **options), None)

    values = VALUES * (VALUES > 0.5)
    own = of(values)
    for other in (of(scipy.sparse.csr_array(values), block_rows=7), of(values.astype("f4"), block_rows=3)):
        assert (other.fingerprint, other.projection) == (own.fingerprint, pytest.approx(own.projection))
    assert own.matches(of(np.nextafter(values.astype("f4"), np.float32(0))))
    nudged, swapped = values + 1e-2 * (values == values.max()), values[[1, 0, *range(2, len(values))]]
    assert not any(own.matches(of(other)) for other in (nudged, swapped, values[:, ::-1], values.reshape(20, 20)))


def test_a_chunk_that_memory_cannot_hold_is_refused_at_once(tmp_path):
    zarr.create_array(tmp_path / "m.zarr", shape=(10**7, 10**5), chunks=(10**7, 10**5), dtype="f4")
    with pytest.raises(dcc.InputError, match="smaller chunks"):
        dcc.open(tmp_path / "m.zarr")
