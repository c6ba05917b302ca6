"""Files that other tools write, and the URLs that they are reached by."""

import io
import shutil
import threading
import uuid
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import anndata
import biom
import dask.array
import fsspec
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xarray as xr
import zarr

import dcc
from tests.sftp_server import serving_sftp

VALUES = np.random.default_rng(0).poisson(1.0, (5, 4))
GENES, CELLS = [f"g{row}" for row in range(5)], [f"c{column}" for column in range(4)]
NAMED = pd.DataFrame(VALUES.astype(float), GENES, CELLS)
CSC = scipy.sparse.csc_matrix(VALUES)
ARRAYS = {"data": CSC.data, "indices": CSC.indices, "indptr": CSC.indptr, "shape": CSC.shape, "barcodes": CELLS}
TYPES = ["Gene Expression"] * 3 + ["Peaks"] * 2


def write_hdf5(path, members, **options):
    with h5py.File(path, "w", **options) as file:
        file.update(members)
    return path


def under(group, members):
    return {f"{group}/{name}": values for name, values in members.items()}


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("m.h5", under("matrix", ARRAYS | {"features/name": GENES, "features/id": list("vwxyz")})),
        ("m.h5", under("GRCh38", ARRAYS | {"gene_names": GENES, "genes": list("vwxyz")})),
        ("m.loom", {"matrix": VALUES, "row_attrs/Gene": GENES, "col_attrs/CellID": CELLS, "col_attrs/xy": np.eye(4)}),
        ("m.gctx", {"0/DATA/0/matrix": VALUES.T, "0/META/ROW/id": GENES, "0/META/COL/id": CELLS}),
    ],
)
def test_hdf5_layouts(tmp_path, name, members):
    path = write_hdf5(tmp_path / name, members)
    pd.testing.assert_frame_equal(dcc.open(path).to_pandas(), NAMED)
    pd.testing.assert_frame_equal(dcc.convert(path, tmp_path / "m", transpose=True).to_pandas(), NAMED.T)


def test_a_mix_of_feature_types_is_noted_and_can_be_chosen_from(tmp_path):
    scipy.io.mmwrite(tmp_path / "GSM1_x-matrix.mtx", CSC.astype(np.uint32))
    assert "unsigned-integer" in (tmp_path / "GSM1_x-matrix.mtx").read_text()
    (tmp_path / "GSM1_x-barcodes.tsv").write_text("\n".join(CELLS))
    features = pd.DataFrame({"id": list("vwxyz"), "name": GENES, "type": TYPES, "chr": "I", "start": 1, "end": 5})
    features.to_csv(tmp_path / "GSE1_features.tsv", sep="\t", header=False, index=False)
    assert list(dcc.open(tmp_path).row_annotations) == ["gene_id", "feature_type", "chromosome", "start", "end"]
    members = under("matrix", ARRAYS | {"features/name": GENES, "features/feature_type": TYPES})
    for path in (tmp_path, write_hdf5(tmp_path / "m.h5", members)):
        assert "'Gene Expression', 'Peaks'. Choose one with feature_type=" in dcc.open(path).notes[0]
        pd.testing.assert_frame_equal(dcc.open(path, feature_type="Peaks").to_pandas(), NAMED[3:])


@pytest.mark.parametrize("values", [VALUES, CSC], ids=["dense", "sparse"])
def test_npz_and_mat(tmp_path, values):
    scipy.io.savemat(tmp_path / "m.mat", {"fea": values, "gnd": np.arange(5), "title": "text"})
    if values is CSC:
        scipy.sparse.save_npz(tmp_path / "m.npz", CSC)
        members = {"fea/jc": CSC.indptr, "fea/ir": CSC.indices, "fea/data": CSC.data}
    else:
        np.savez(tmp_path / "m.npz", values, labels=np.array([{}]))
        members = {"fea": VALUES.T}
    with h5py.File(write_hdf5(tmp_path / "new.mat", members, userblock_size=512), "a") as file:
        file["fea"].attrs.update(
            {"MATLAB_class": np.bytes_("double")} | ({"MATLAB_sparse": 5} if values is CSC else {})
        )
    with (tmp_path / "new.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    for name in ("m.mat", "m.npz", "new.mat"):
        np.testing.assert_array_equal(dcc.open(tmp_path / name).to_numpy(), VALUES)


def test_one_of_several_arrays_is_chosen_and_none_is_unpickled(tmp_path):
    np.savez(tmp_path / "m.npz", a=VALUES, b=VALUES.T, c=np.array([[{}, {}], [{}, {}]]))
    assert dcc.open(tmp_path / "m.npz", variable="b").shape == (4, 5)
    for variable, message in {None: "'a', 'b', 'c' with variable=", "c": "file of numbers"}.items():
        with pytest.raises(dcc.InputError, match=message):
            dcc.open(tmp_path / "m.npz", variable=variable)


def test_biom_in_both_forms(tmp_path):
    table = biom.Table(VALUES, GENES, CELLS, [{"taxonomy": ["k", gene]} for gene in GENES])
    (tmp_path / "json.biom").write_text(table.to_json("a test").replace('"date"', '"written"'))
    with h5py.File(tmp_path / "hdf5.biom", "w") as file:
        table.to_hdf5(file, "a test")
    for name in ("json.biom", "hdf5.biom"):
        pd.testing.assert_frame_equal(dcc.open(tmp_path / name).to_pandas(), NAMED)
        assert dcc.open(tmp_path / name).row_annotations.taxonomy["g1"] == "k; g1"


def test_cmaps_code_for_a_gap(tmp_path):
    (tmp_path / "m.gct").write_text("#1.3\n2\t2\t0\t0\nid\ta\tb\np\t0.5\t-666\nq\t1\t2\n")
    assert "missing=-666" in dcc.open(tmp_path / "m.gct").notes[0]
    told = dcc.open(tmp_path / "m.gct", missing=-666)
    assert (told.n_missing, told.notes) == (1, ())
    assert dcc.open(write_hdf5(tmp_path / "m.gctx", {"0/DATA/0/matrix": [[0.5, -666]]})).n_missing == 1


def cells():
    return anndata.AnnData(CSC.tocsr().astype(float), NAMED[[]], NAMED.T[[]])


@pytest.mark.parametrize("chunks", [(2, 4), (5, 1), (2, 3)])
def test_dask_arrays_of_sparse_chunks(chunks):
    array = dask.array.from_array(VALUES, chunks).map_blocks(scipy.sparse.csr_matrix)
    matrix = dcc.open(anndata.AnnData(array, NAMED[[]], NAMED.T[[]]))
    pd.testing.assert_frame_equal(matrix.to_pandas(), NAMED)
    assert matrix.absent == "zero"


def test_anndata_that_is_lazy_or_empty_or_has_few_counts(tmp_path):
    cells().write_h5ad(tmp_path / "a.h5ad")
    pd.testing.assert_frame_equal(dcc.open(anndata.experimental.read_lazy(tmp_path / "a.h5ad")).to_pandas(), NAMED)
    few = anndata.AnnData(scipy.sparse.csr_matrix(np.random.default_rng(0).integers(0, 4, (20, 10))))
    assert dcc.NBCC(max_iter=2).fit(few).likelihood_ == "categorical"
    anndata.AnnData(obs=NAMED[[]], var=NAMED.T[[]]).write_h5ad(tmp_path / "empty.h5ad")
    with pytest.raises(dcc.InputError, match="holds no matrix"):
        dcc.open(tmp_path / "empty.h5ad")


@pytest.mark.parametrize(
    ("kind", "attributes", "expected"),
    [
        ("i2", {"scale_factor": 0.1, "valid_range": np.int16([0, 30])}, [0, 3, np.nan, np.nan]),
        ("i2", {"scale_factor": 0.1, "valid_range": [-1.0, 3.05]}, [0, 3, np.nan, -0.1]),
        ("f4", {"valid_min": np.float32(0)}, [0, 30, 31, np.nan]),
        ("i2", {"valid_max": np.int16(30), "missing_value": np.int16(0)}, [np.nan, 30, np.nan, -1]),
    ],
)
def test_cfs_missing_values_in_a_group(tmp_path, kind, attributes, expected):
    with netCDF4.Dataset(tmp_path / "c.nc", "w") as root:
        root.createDimension("y", 2)
        root.createDimension("x", 2)
        root.createVariable("x", "f8", ["x"])[:] = [10, 20]
        variable = root.createGroup("level").createVariable("v", kind, ["y", "x"])
        variable[:] = [[0, 30], [31, -1]]
        variable.setncatts(attributes)
    for variable in (None, "level/v"):
        matrix = dcc.open(tmp_path / "c.nc", variable=variable)
        np.testing.assert_allclose(matrix.to_numpy().ravel(), expected, rtol=1e-6)
        assert matrix.column_names.tolist() == [10, 20]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_packed_zarr_variable_is_decoded_as_an_object_too(tmp_path, zarr_format):
    cube, url = xr.Dataset({"t": (("y", "x"), np.where(VALUES, VALUES / 4, np.nan))}), f"memory://{tmp_path.name}.zarr"
    encoding = {"t": {"dtype": "i2", "scale_factor": 0.25, "_FillValue": -99}}
    cube.to_zarr(url, encoding=encoding, zarr_format=zarr_format, consolidated=False)
    for source in (url, zarr.open(url), zarr.open(url)["t"]):
        np.testing.assert_array_equal(dcc.open(source).to_numpy(), cube.t)


def test_zarr_groups_that_xarray_did_not_write(tmp_path):
    group = zarr.open_group(tmp_path / "two.zarr", zarr_format=2)
    group.create_array("counts", data=VALUES, fill_value=0, attributes={"_ARRAY_DIMENSIONS": ["site", "week"]})
    assert "Zeros were read as missing" in dcc.open(tmp_path / "two.zarr").notes[0]
    group = zarr.open_group(tmp_path / "three.zarr", zarr_format=3)
    group.create_array("counts", data=VALUES, dimension_names=["site", "week"])
    group.create_array("plain", data=np.arange(3))
    for path in ("three.zarr", "three.zarr/counts"):
        np.testing.assert_array_equal(dcc.open(tmp_path / path).to_numpy(), VALUES)


NAMES = ["m.csv", "m.parquet", "m.npy", "m.nc", "cube.zarr/v", "m.h5ad", "cells.zarr", "plain.zarr", "ours.zarr"]


class Unlisting(SimpleHTTPRequestHandler):
    """Like a bucket's web front: it serves files, or parts of them, and lists nothing."""

    def list_directory(self, path):
        self.send_error(404)

    def send_head(self):
        if "Range" not in self.headers:
            return super().send_head()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        with open(self.translate_path(self.path), "rb") as file:
            part = file.read()[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Length", len(part))
        self.end_headers()
        return io.BytesIO(part)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, cube = tmp_path_factory.mktemp("files"), xr.DataArray(NAMED, dims=("y", "x"), name="v")
    NAMED.to_csv(folder / "m.csv")
    NAMED.to_parquet(folder / "m.parquet")
    np.save(folder / "m.npy", VALUES)
    cube.to_netcdf(folder / "m.nc")
    cube.to_zarr(folder / "cube.zarr", consolidated=False)
    cells().write_h5ad(folder / "m.h5ad")
    cells().write_zarr(folder / "cells.zarr")
    zarr.create_array(folder / "plain.zarr", data=VALUES)
    dcc.convert(NAMED, folder / "ours.zarr")
    return folder


@pytest.mark.parametrize("way", ["memory", "zip", "http", "http without listings"])
def test_every_format_by_url(files, tmp_path, way):
    handler = SimpleHTTPRequestHandler if way == "http" else Unlisting
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=files)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{{}}"
        if way == "memory":
            fsspec.filesystem("memory").put(f"{files}/", tmp_path.name, recursive=True)
            url = f"memory://{tmp_path.name}/{{}}"
        elif way == "zip":
            url = f"zip://{{}}::{shutil.make_archive(tmp_path / 'all', 'zip', files)}"
        try:
            for name in NAMES:
                np.testing.assert_array_equal(dcc.open(url.format(name)).to_numpy(), VALUES, err_msg=name)
            assert dcc.NBCC(max_iter=2).fit(url.format("ours.zarr")).row_names_.tolist() == GENES
            with pytest.raises(dcc.InputError, match="does not exist"):
                dcc.open(url.format("none.zarr"))
        finally:
            server.shutdown()


class Signing(Unlisting):
    """Sends each visitor to an address of its own."""

    def send_head(self):
        if "signature" in self.path:
            return super().send_head()
        self.send_response(302)
        self.send_header("Location", f"{self.path.partition('?')[0]}?signature={uuid.uuid4()}")
        self.send_header("Content-Length", 0)
        self.end_headers()


@pytest.mark.parametrize(("handler", "query"), [(Unlisting, "?download=1"), (Signing, "")])
def test_addresses_with_a_query_or_a_fresh_signature(files, handler, query):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=files)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            for name in ("m.csv", "m.parquet", "m.npy", "m.nc", "m.h5ad"):
                matrix = dcc.open(f"http://127.0.0.1:{server.server_port}/{name}{query}")
                np.testing.assert_array_equal(matrix.to_numpy(), VALUES, err_msg=name)
        finally:
            server.shutdown()


@pytest.mark.slow
def test_every_format_over_sftp(files):
    with serving_sftp() as options:
        for name in NAMES:
            matrix = dcc.open(f"sftp://127.0.0.1{files}/{name}", storage_options=options)
            np.testing.assert_array_equal(matrix.to_numpy(), VALUES, err_msg=name)
        assert dcc.NBCC(max_iter=2).fit(matrix).row_names_.tolist() == GENES


@pytest.mark.parametrize("folders", [("cells.zarr", "."), (".", "cells.zarr"), ("ours.zarr", "."), (".", "cube.zarr")])
def test_zipped_zarr(files, tmp_path, folders):
    path = shutil.make_archive(tmp_path / "m.zarr", "zip", files / folders[0], folders[1])
    pd.testing.assert_frame_equal(dcc.open(path).to_pandas(), NAMED)


def test_an_archive_is_an_input_and_is_not_overwritten(files, tmp_path):
    archive = shutil.make_archive(tmp_path / "all", "zip", files)
    model = dcc.NBCC(max_iter=2).fit(f"zip://m.csv::{archive}")
    with pytest.raises(dcc.InputError, match="input"):
        dcc.report(model, archive, overwrite=True)
