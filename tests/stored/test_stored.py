"""What earlier releases stored must go on opening.

`python -m tests.stored.test_stored` adds an archive for a new format version.
"""

import json
import shutil
import tempfile
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from sklearn.base import clone

import dcc
from dcc.models.base import Where
from dcc.models.bayes.nbcc.algorithm import Nbcc
from dcc.storage.location import Location
from dcc.storage.migrations import start_in
from dcc.storage.stores import FORMAT_VERSION
from tests.choices import planted_counts
from tests.comparing import assert_identical
from tests.stopping import stop

HERE = Path(__file__).parent
FITS = {
    "poneocc": (dcc.PONEOCC(effort=0.2), "dense"),
    "ldcc": (dcc.LDCC(max_iter=4), "sparse"),
    "nbcc": (dcc.NBCC(max_iter=4, likelihood="poisson"), "sparse"),
    "adaptive": (dcc.NBCC(), "zeros"),
    "transposed": (dcc.NBCC(max_iter=4), "wide"),
    "mondrian": (dcc.Mondrian(max_iter=4), "dense"),
    "ensemble": (dcc.Ensemble(dcc.NBCC(max_iter=4), n_runs=2, max_iter=4, consensus="mondrian"), "sparse"),
    "recommender": (dcc.Recommender(n_fits=2, max_iter=4), "sparse"),
    "counts": (dcc.LDCC(n_row_clusters=2, max_iter=4), "zeros"),
    "batches": (dcc.NBCC(max_iter=4, likelihood="gaussian"), "sparse"),
    "three-way": (dcc.Triclustering(n_init=1), "layered"),
}
MATRICES = ("dense", "sparse", "prepared", "zeros", "wide", "layered", "table", "network", "log")
FEATURES = {"nbcc": {"row_features": pd.DataFrame({"age": np.arange(22.0), "city": list("ab") * 11})}}
FEATURES["batches"] = {"row_batches": np.arange(20) % 2}


def figures(stored):
    if isinstance(stored, dcc.Matrix):
        return [*stored.shape, np.nansum(stored.to_numpy(), dtype=float)]
    if stored.result_.views:
        return [*stored.view_weights_, *(figure for view in stored.views_.values() for figure in figures(view))]
    predictions = stored.predict([0, 1], [2, 3], by="position") if hasattr(stored, "predict") else []
    members = [int(found.rows.sum() + found.columns.sum()) for found in stored.coclusters_]
    return [
        *stored.summary().drop(columns="lift", errors="ignore").select_dtypes("number").sum(),
        *predictions,
        *members,
    ]


every_archive = pytest.mark.parametrize("archive", sorted(HERE.glob("format-*.tar.xz")), ids=lambda path: path.name)


@every_archive
def test_matrices_and_fits_open(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    for name, expected in json.loads((tmp_path / "figures.json").read_text()).items():
        reader = dcc.open if name in MATRICES else dcc.load
        assert figures(reader(tmp_path / name)) == pytest.approx(expected)


@pytest.mark.slow
@every_archive
def test_checkpoints_finish_and_can_be_stopped_again(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    checkpoints = list(tmp_path.glob("*.checkpoint"))
    assert checkpoints
    for checkpoint in checkpoints:
        name, (model, source) = checkpoint.stem, FITS[checkpoint.stem]
        matrix, inputs = dcc.open(tmp_path / source), FEATURES.get(name, {})
        shutil.copytree(checkpoint, tmp_path / f"{name}.copy")
        resumed = clone(model).fit(matrix, checkpoint=checkpoint, **inputs)
        assert resumed.result_.shape == dcc.load(tmp_path / name).result_.shape
        with suppress(CancelledError):
            clone(model)._fit_matrix(matrix, Where(checkpoint=Location.of(tmp_path / f"{name}.copy")), stop, inputs)
        assert_identical(clone(model).fit(matrix, checkpoint=tmp_path / f"{name}.copy", **inputs), resumed)


@pytest.mark.parametrize("version", [1, 8])
def test_an_earlier_checkpoint_is_the_start_of_todays_chain(version, tmp_path, monkeypatch):
    shutil.unpack_archive(HERE / f"format-{version}.tar.xz", tmp_path, filter="data")
    (model, source), checkpoint, seen = FITS["nbcc"], tmp_path / "nbcc.checkpoint", []
    with np.load(checkpoint / "run-0.npz") as saved:
        labels = [saved[f"state.grid.{axis}.labels"] for axis in ("rows", "columns")]
    with pytest.raises(dcc.InputError, match="other data"):
        clone(model).fit(dcc.open(tmp_path / source).log1p(), checkpoint=checkpoint, **FEATURES["nbcc"])
    sweep = Nbcc.sweep
    monkeypatch.setattr(
        Nbcc, "sweep", lambda chain, grids, *rest: seen.extend(grids.each) or sweep(chain, grids, *rest)
    )
    clone(model).fit(tmp_path / source, checkpoint=checkpoint, **FEATURES["nbcc"])
    np.testing.assert_array_equal(np.append(seen[0].rows.labels, seen[0].columns.labels), np.concatenate(labels))


@pytest.mark.parametrize("version", [1, 8])
def test_every_earlier_checkpoint_holds_a_start(version, tmp_path):
    shutil.unpack_archive(HERE / f"format-{version}.tar.xz", tmp_path, filter="data")
    for checkpoint in tmp_path.glob("*.checkpoint"):
        with np.load(checkpoint / "run-0.npz") as saved:
            start = start_in(dict(saved), None)
        assert start["columns"].ndim == 1, checkpoint
        assert ("rows" in start) == (checkpoint.stem not in ("recommender", "counts", "three-way")), checkpoint


def test_an_earlier_checkpoint_knows_its_data_as_soon_as_it_is_migrated(tmp_path):
    shutil.unpack_archive(HERE / "format-8.tar.xz", tmp_path, filter="data")
    model, checkpoint, matrix = dcc.NBCC(), tmp_path / "adaptive.checkpoint", dcc.open(tmp_path / "zeros")

    def stop_at_once(report):
        raise CancelledError

    with pytest.raises(CancelledError):
        model._fit_matrix(matrix, Where(checkpoint=Location.of(checkpoint)), stop_at_once, {})
    with pytest.raises(dcc.InputError, match="other data"):
        model.fit(dcc.open(matrix.log1p(), absent="zero"), checkpoint=checkpoint)


def test_an_earlier_poneocc_fit_has_profiles_and_says_why_it_cannot_place_columns(tmp_path):
    shutil.unpack_archive(HERE / "format-1.tar.xz", tmp_path, filter="data")
    model = dcc.load(tmp_path / "poneocc")
    assert {found.kind for found in model.coclusters_} == {"profile"}
    with pytest.raises(dcc.InputError, match="Fit it again"):
        model.place_columns(tmp_path / "dense")


def test_stored_steps_apply_to_the_raw_matrix(tmp_path):
    shutil.unpack_archive(HERE / "format-8.tar.xz", tmp_path, filter="data")
    model, raw = dcc.load(tmp_path / "fit of prepared"), np.abs(dcc.open(tmp_path / "dense").to_numpy())
    assert model.perplexity(scipy.sparse.csr_array(raw)) == pytest.approx(model.perplexity(tmp_path / "prepared"))


def test_a_heavy_tailed_fit_of_format_8_places_and_predicts_as_it_did(tmp_path):
    shutil.unpack_archive(HERE / "heavy-tails-8.tar.xz", tmp_path, filter="data")
    model, then = dcc.load(tmp_path / "fit"), np.load(tmp_path / "then.npz")
    np.testing.assert_allclose(model.transform(then["values"]), then["memberships"], atol=0.02)
    assert figures(model) == pytest.approx(then["figures"])


def test_the_present_format_has_an_archive():
    assert (HERE / f"format-{FORMAT_VERSION}.tar.xz").exists()


def with_every_step(values):
    matrix = dcc.open(scipy.sparse.csr_array(values)).filter(1).normalize_total().log1p().tfidf().binarize(0.2)
    return dcc.open(matrix, absent="missing", missing=9).standardize().T


def write_archive(folder):
    dense = dcc.datasets.make_planted((30, 20), n_coclusters=1, cocluster_shape=(12, 10)).matrix.to_pandas()
    stored = {
        "dense": dcc.convert(dense.rename(index="gene {}".format), folder / "dense"),
        "prepared": dcc.convert(with_every_step(dense.abs()), folder / "prepared"),
        "sparse": dcc.convert(dcc.datasets.make_ratings((20, 10), density=0.6).matrix, folder / "sparse"),
    }
    stored["zeros"] = dcc.convert(planted_counts((20, 10)), folder / "zeros")
    stored["wide"] = dcc.convert(np.tile([[0.5, 9], [1, 8], [7, 2]], 40_001), folder / "wide")
    cube = xr.Dataset({"a": (("t", "y", "x"), dense.to_numpy().reshape(30, 4, 5))}, attrs={"crs": "EPSG:4326"})
    stored["layered"] = dcc.convert(cube.assign(b=-cube.a), folder / "layered", column_dims="t", layer_dims="variable")
    stored["fit of prepared"] = dcc.NBCC(max_iter=4).fit(stored["prepared"])
    stored["fit of prepared"].save(folder / "fit of prepared")
    for name, (model, source) in FITS.items():
        stored[name] = clone(model).fit(stored[source], **FEATURES.get(name, {}))
        stored[name].save(folder / name)
        with suppress(CancelledError):
            where = Where(n_threads=1, checkpoint=Location.of(folder / f"{name}.checkpoint"))
            clone(model)._fit_matrix(stored[source], where, stop, FEATURES.get(name, {}))
    stored["placed again"] = stored["recommender"].with_rows(pd.DataFrame({"user": [0, 0, 99], "item": [1, 2, 3]}))
    stored["placed again"].save(folder / "placed again")
    table = dense.iloc[:, :4].assign(kind=list("abcde") * 6)
    stored["table"] = dcc.convert(table, folder / "table", categorical=True)
    stored["network"] = dcc.convert(dense.iloc[:20] > dense.mean(), folder / "network", network=True)
    stored["views"] = dcc.NBCC(max_iter=4).fit({"table": stored["table"], "zeros": stored["zeros"][2:]})
    stored["nodes"] = dcc.NBCC(max_iter=4).fit(stored["network"])
    pairs = np.random.default_rng(0).integers(12, size=(2, 200))
    log = pd.DataFrame({"user": pairs[0], "item": pairs[1], "date": pd.date_range("2020", periods=200)})
    stored["log"] = dcc.convert(log, folder / "log")
    stored["recent"] = dcc.Recommender(n_fits=2, max_iter=4, half_life="30D").fit(stored["log"])
    stored["named"] = stored["adaptive"].with_cluster_names({0: "first"})
    for name in ("views", "nodes", "recent", "named"):
        stored[name].save(folder / name)
    (folder / "figures.json").write_text(
        json.dumps({name: figures(one) for name, one in stored.items()}, default=float)
    )
    shutil.make_archive(str(HERE / f"format-{FORMAT_VERSION}"), "xztar", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write_archive(Path(temporary))
