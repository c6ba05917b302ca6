from itertools import pairwise

import dask.array
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import zarr

import dcc
from dcc.matrix.sources import Banded

VALUES = np.where(np.random.default_rng(0).random((23, 7)) < 0.5, 0, np.arange(161.0).reshape(23, 7) / 7)


@pytest.mark.parametrize(
    "wrap",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda values: values.astype(">f8"),
        pd.DataFrame,
        lambda values: pd.DataFrame(values).astype("Float64"),
        lambda values: pd.DataFrame(values).astype(pd.SparseDtype(float, 0)),
        scipy.sparse.csr_matrix,
        scipy.sparse.csc_array,
        scipy.sparse.coo_array,
        lambda values: dask.array.from_array(values, (5, 3)),
        zarr.array,
    ],
)
def test_objects_open_convert_and_transpose(wrap, tmp_path):
    np.testing.assert_array_equal(dcc.open(wrap(VALUES), block_rows=4).to_numpy(), VALUES)
    np.testing.assert_array_equal(dcc.convert(wrap(VALUES), tmp_path / "m", block_rows=4).to_numpy(), VALUES)
    np.testing.assert_array_equal(dcc.open(tmp_path / "m", transpose=True).to_numpy(), VALUES.T)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("chunks", [(1, 1), (23, 1), (5, 7), (100, 100)])
def test_any_zarr_array_opens(tmp_path, monkeypatch, zarr_format, chunks):
    monkeypatch.setattr("dcc.matrix.sources.BLOCK_CELLS", 16)
    monkeypatch.setattr("dcc.io.formats.zarr_stores.memory_limit", lambda: 100)
    zarr.create_array(tmp_path / "m", data=VALUES, chunks=chunks, zarr_format=zarr_format)
    matrix = dcc.open(tmp_path / "m")
    np.testing.assert_array_equal(matrix.to_numpy(), VALUES)
    assert any("dcc convert" in note for note in matrix.notes) == (chunks[0] > 8)


def test_any_runs_of_rows_come_right_from_bands_and_none_comes_stale():
    values, rng = np.arange(46.0).reshape(23, 2), np.random.default_rng(0)

    class Store:
        shape, dtype = values.shape, values.dtype

        def __getitem__(self, rows):
            return values[rows].copy()

    banded = Banded.of(Store(), 9, 2)
    for _ in range(50):
        for start, stop in pairwise(np.sort(rng.integers(24, size=4))):
            np.testing.assert_array_equal(banded[start:stop], values[start:stop])
    banded[:2]
    values += 1
    np.testing.assert_array_equal(banded[:2], values[:2])


@pytest.mark.parametrize(("memory", "n_decodings"), [(10**9, 1), (4 * 6 * VALUES[0].nbytes, 2)])
def test_a_chunk_is_decoded_once_a_pass_or_once_for_each_part_that_memory_allows(
    memory, n_decodings, tmp_path, monkeypatch
):
    monkeypatch.setattr("dcc.matrix.sources.BLOCK_CELLS", 16)
    monkeypatch.setattr("dcc.io.formats.zarr_stores.memory_limit", lambda: memory)
    monkeypatch.setattr("dcc.io.formats.zarr_stores.available_threads", lambda: 1)
    zarr.create_array(tmp_path / "m", data=VALUES[:22], chunks=(11, 3))
    matrix, reads, read = dcc.open(tmp_path / "m"), [], zarr.Array.__getitem__
    monkeypatch.setattr(zarr.Array, "__getitem__", lambda array, rows: reads.append(rows) or read(array, rows))
    np.testing.assert_array_equal(np.vstack([block.values for block in matrix.blocks()]), VALUES[:22])
    assert len(reads) == 2 * n_decodings
    assert not matrix.notes
    np.testing.assert_array_equal(matrix.source.read(3, 20).values, VALUES[3:20])


def test_names_and_the_meaning_of_absent_cells_are_stored(tmp_path):
    frame = pd.DataFrame(VALUES, [f"g\u00e8ne {i}" for i in range(23)], pd.date_range("2020", periods=7))
    pd.testing.assert_frame_equal(dcc.convert(frame, tmp_path / "a").to_pandas(), frame, check_freq=False)
    dcc.convert(scipy.sparse.csr_array(VALUES), tmp_path / "b", absent="missing")
    np.testing.assert_array_equal(dcc.open(tmp_path / "b").to_numpy(), np.where(VALUES == 0, np.nan, VALUES))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.empty((0, 3)), "empty"),
        (np.arange(4), "one-dimensional"),
        (np.zeros((2, 2, 2)), "3-dimensional"),
        (np.array([["a", "b"]]), "real numbers"),
        (np.ones((2, 2), complex), "real numbers"),
        (pd.DataFrame({"x": [1, 2, "oops"], "y": 1.5}), "Row 2, column 'x': 'oops'"),
        ([[1, 2], [3]], "differ in length"),
        (None, "NoneType"),
        ("no/such.zarr", "does not exist"),
        (np.array([[1, -np.inf]]), "infinite"),
        (scipy.sparse.coo_array(([1, 2], ([0, 0], [1, 1]))), "more than once"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_behind(source, message, tmp_path):
    with pytest.raises(dcc.InputError, match=message):
        dcc.convert(source, tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_an_output_is_replaced_only_when_asked_and_only_by_a_whole_one(tmp_path):
    first = dcc.convert(VALUES, tmp_path / "m")
    with pytest.raises(dcc.InputError, match="overwrite"):
        dcc.convert(VALUES + 1, tmp_path / "m")
    with pytest.raises(dcc.InputError, match="infinite"):
        dcc.convert(VALUES + np.inf, tmp_path / "m", overwrite=True)
    with pytest.raises(dcc.InputError, match="not a Zarr store"):
        dcc.convert(VALUES, tmp_path, overwrite=True)
    transposed = dcc.convert(VALUES, tmp_path / "m", overwrite=True, transpose=True)
    np.testing.assert_array_equal(transposed.to_numpy(), VALUES.T)
    with pytest.raises(dcc.InputError, match="was replaced"):
        first.to_numpy()


@pytest.mark.parametrize("damage", ["deleted chunk", "flipped bit", "interrupted", "future format"])
def test_a_damaged_store_is_refused_by_name(tmp_path, damage):
    store = tmp_path / "m.zarr"
    dcc.convert(VALUES, store, block_rows=8)
    chunk, attributes = store / "X/c/1/0", zarr.open_group(store).attrs
    if damage == "deleted chunk":
        chunk.unlink()
    elif damage == "flipped bit":
        content = bytearray(chunk.read_bytes())
        content[40] ^= 1
        chunk.write_bytes(content)
    else:
        attributes["dcc"] |= {"complete": False} if damage == "interrupted" else {"format_version": 99}
    with pytest.raises(dcc.InputError, match="m.zarr"):
        dcc.open(store).to_numpy()
