"""What the formats allow, and few files use."""

import json
import struct
import sys

import anndata
import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pytest
import scipy.io
import zarr

import dcc
from tests.processes import output_of

VALUES = np.arange(6.0).reshape(2, 3)


def test_cmaps_null_is_missing_in_metadata(tmp_path):
    with h5py.File(tmp_path / "m.gctx", "w") as file:
        file["0/DATA/0/matrix"], file["0/META/ROW/id"], file["0/META/COL/id"] = (
            VALUES,
            [b"a", b"b", b"-666"],
            [b"x", b"y"],
        )
        file["0/META/COL/dose"], file["0/META/COL/drug"] = [-666, 3], [b"salt", b"-666"]
    matrix = dcc.open(tmp_path / "m.gctx")
    expected = pd.DataFrame({"dose": [np.nan, 3], "drug": ["salt", ""]}, ["x", "y"])
    pd.testing.assert_frame_equal(matrix.column_annotations, expected)
    assert list(matrix.row_names) == ["a", "b", "-666"]
    (tmp_path / "m.gct").write_text("#1.3\n1\t2\t1\t1\nid\tkind\tx\ty\ndose\tna\t-666\t3\na\t-666\t1\t2\n")
    matrix = dcc.open(tmp_path / "m.gct")
    assert (list(matrix.column_annotations.dose), list(matrix.row_annotations.kind)) == (["", "3"], [""])


def test_looms_character_references(tmp_path):
    with h5py.File(tmp_path / "m.loom", "w") as file:
        file["matrix"], file["row_attrs/Gene"], file["col_attrs/kind"] = VALUES, [b"A", b"PKC&#948;"], [b"&#946;"] * 3
    matrix = dcc.open(tmp_path / "m.loom")
    assert (matrix.row_names[1], matrix.column_annotations.kind[0]) == ("PKC\u03b4", "\u03b2")


@pytest.mark.slow
def test_zstd_opens_or_names_its_package(tmp_path):
    hdf5plugin.register(force=True)
    anndata.AnnData(np.ones((400, 30))).write_h5ad(tmp_path / "m.h5ad", compression=hdf5plugin.FILTERS["zstd"])
    script = (
        "import netCDF4, dcc\ntry: print(dcc.open(sys.argv[1]).to_numpy().sum())\nexcept dcc.InputError as e: print(e)"
    )
    assert "12000" in output_of("-c", f"import sys\n{script}", tmp_path / "m.h5ad")
    lacking = f"import sys; sys.modules['hdf5plugin'] = None\n{script}"
    assert "pip install hdf5plugin" in output_of("-c", lacking, tmp_path / "m.h5ad")


def matlab_object(name, kind):
    """As MATLAB writes a string or a table: three names, and a reference to data that lies elsewhere."""

    def element(code, content):
        return struct.pack("<II", code, len(content)) + content + bytes(-len(content) % 8)

    def flags(number):
        return element(6, struct.pack("<II", number, 0))

    reference = flags(13) + element(5, struct.pack("<ii", 6, 1)) + element(1, b"") + element(6, bytes(24))
    return element(
        14, flags(17) + b"".join(element(1, text) for text in (name, b"MCOS", kind)) + element(14, reference)
    )


@pytest.mark.skipif(sys.byteorder != "little", reason="writes bytes of its own")
def test_a_mat_file_with_a_string_and_a_table(tmp_path):
    scipy.io.savemat(path := tmp_path / "m.mat", {"X": VALUES})
    content = path.read_bytes()
    path.write_bytes(content[:128] + matlab_object(b"title", b"string") + content[128:] + matlab_object(b"T", b"table"))
    for options in ({}, {"variable": "X"}):
        np.testing.assert_array_equal(dcc.open(path, **options).to_numpy(), VALUES)
    with pytest.raises(dcc.InputError, match="no variable 'T'"):
        dcc.open(path, variable="T")


def test_a_table_of_matlab_7_3_is_no_matrix(tmp_path):
    with h5py.File(path := tmp_path / "m.mat", "w", userblock_size=512) as file:
        file["X"], file["T"] = VALUES.T, np.ones((1, 6), "u4")
        file["X"].attrs["MATLAB_class"], file["T"].attrs["MATLAB_class"] = np.bytes_("double"), np.bytes_("table")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    np.testing.assert_array_equal(dcc.open(path).to_numpy(), VALUES)
    with pytest.raises(dcc.InputError, match="no variable 'T'"):
        dcc.open(path, variable="T")


def test_rectilinear_chunks_are_not_called_damage(tmp_path):
    zarr.create_array(tmp_path / "m.zarr", shape=(3, 3), dtype="f8")
    description = json.loads((tmp_path / "m.zarr/zarr.json").read_text())
    grid = {"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": [[1, 2], [3]]}}
    (tmp_path / "m.zarr/zarr.json").write_text(json.dumps(description | {"chunk_grid": grid}))
    with pytest.raises(dcc.InputError, match="(?i)rectilinear") as refusal:
        dcc.open(tmp_path / "m.zarr")
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize("read", [dcc.open, dcc.load])
def test_a_description_nested_too_deep_is_refused(read, tmp_path):
    (tmp_path / "m.zarr").mkdir()
    (tmp_path / "m.zarr/zarr.json").write_text("[" * 200_000 + "]" * 200_000)
    with pytest.raises(dcc.InputError, match="m.zarr"):
        read(tmp_path / "m.zarr")


def test_an_error_of_our_own_is_not_called_damage(tmp_path, monkeypatch):
    anndata.AnnData(VALUES).write_h5ad(tmp_path / "m.h5ad")
    monkeypatch.setattr("dcc.io.formats.anndata._described", lambda *_: int("seven"))
    with pytest.raises(dcc.InputError, match="did not expect.*ValueError.*seven"):
        dcc.open(tmp_path / "m.h5ad")


def test_very_wide_text_is_read_without_arrows_cost_per_column(tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(size=(3, 40_000))
    pd.DataFrame(values, list("abc")).add_prefix("c").to_csv(tmp_path / "m.csv")
    monkeypatch.delattr("pyarrow.csv.read_csv")
    np.testing.assert_array_equal(dcc.open(tmp_path / "m.csv").to_numpy(), values)
