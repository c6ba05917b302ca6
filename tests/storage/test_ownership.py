"""dcc removes only what it wrote, or the output that it was told to overwrite, and never touches an input."""

import json
import os
import re
import shutil
from pathlib import Path

import anndata
import dask.array
import fsspec
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import xarray
import zarr
from click.testing import CliRunner

import dcc
from dcc.cli.main import main
from dcc.storage.location import Location

VALUES = np.random.default_rng(0).random((12, 6))
QUICK = "--model nbcc --max-iter 2"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dcc.open(VALUES).to_pandas().rename(index="r{}".format, columns="c{}".format).to_csv("m.csv")
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


def contents(folder="."):
    """Every file's bytes, and where every link leads."""
    paths = [Path(top, name) for top, folders, files in os.walk(folder) for name in folders + files]
    links = {path: os.readlink(path) for path in paths if path.is_symlink()}
    return {path: path.read_bytes() for path in paths if path.is_file()} | links


def test_a_fresh_start_keeps_the_users_files_in_the_checkpoint_folder(run):
    run(f"fit m.csv -o run/first.zarr --checkpoint run {QUICK}")
    shutil.copy("m.csv", "run/m.csv")
    Path("run/state").mkdir()
    for name in ("notes.txt", "state/notes.txt", "results.npz", "manifest.json.bak"):
        Path("run", name).write_text("mine")
    before = {path: own for path, own in contents("run").items() if not path.name.startswith("run-0-")}
    del before[Path("run/manifest.json")]
    assert run(f"fit run/m.csv -o second.zarr --checkpoint run --overwrite {QUICK} --seed 1").exit_code == 0
    assert before.items() <= contents("run").items()
    assert dcc.load("second.zarr").random_state == 1


@pytest.mark.parametrize("manifest", ['{"format_version": 1}', "[1]", "not JSON"])
@pytest.mark.parametrize("flags", ["--checkpoint f.checkpoint", "--overwrite"])
def test_someone_elses_manifest_does_not_make_a_checkpoint(run, manifest, flags):
    Path("f.checkpoint").mkdir()
    Path("f.checkpoint/manifest.json").write_text(manifest)
    Path("f.checkpoint/thesis.tex").write_text("mine")
    before = contents()
    assert "is not a checkpoint" in run(f"fit m.csv -o f {flags} {QUICK}").stderr
    assert contents() == before


def test_a_failed_fit_leaves_the_users_empty_checkpoint_folder(run):
    Path("run").mkdir()
    assert run("fit typo.csv -o f --checkpoint run").exit_code == 1
    assert sorted(os.listdir()) == ["m.csv", "run"]


@pytest.fixture
def project(run):
    zarr.open_group("project.zarr").create_array("expr", data=VALUES)
    dcc.convert("m.csv", "m.zarr")
    anndata.AnnData(VALUES).write_zarr("a.zarr")
    xarray.Dataset(dict.fromkeys("uv", (("x", "y"), VALUES))).to_zarr("cube.zarr", consolidated=False)
    Path("link").symlink_to("project.zarr")
    zarr.open_group("linked.zarr")
    Path("linked.zarr/expr").symlink_to("../project.zarr/expr")
    Path("pairs.csv").write_text("r0,c0\nr1,c1\n")
    Path("sets.gmt").write_text("set\tall\tr0\tr1\tr2\tr3\tr4\n")
    Path("features.csv").write_text("name,age\nr0,1\nr1,2\nr2,4\n")
    run(f"fit m.csv -o fit.zarr --row-features features.csv {QUICK}")
    return run


@pytest.mark.filterwarnings("ignore:Writing zarr")
def test_no_command_writes_over_or_into_an_input(project):
    before = contents()
    for line in [
        "fit project.zarr/expr -o project.zarr",
        "fit link/expr -o project.zarr",
        "fit project.zarr/expr -o link",
        "fit linked.zarr -o project.zarr",
        "fit linked.zarr/expr -o linked.zarr",
        "fit m.zarr -o m.zarr/X",
        "fit m.zarr -o m.zarr/new",
        "fit cube.zarr/u -o cube.zarr/v",
        "fit m.zarr -o f --checkpoint m.zarr/run",
        "fit m.zarr -o f --scratch m.zarr",
        "fit m.csv -o f --checkpoint f/run",
        "fit m.csv -o run/state --checkpoint run",
        "convert a.zarr a.zarr",
        "convert a.zarr a.zarr/layers",
        "predict fit.zarr m.csv --impute -o fit.zarr",
        "predict fit.zarr m.zarr --impute -o m.zarr",
        "predict fit.zarr pairs.csv -o pairs.csv",
        "predict fit.zarr pairs.csv -o fit.zarr/zarr.json",
        "export fit.zarr -o m.csv",
        "export fit.zarr -o features.csv",
        "report fit.zarr -o m.csv",
        "report fit.zarr -o sets.gmt --gene-sets sets.gmt",
    ]:
        result = project(f"{line} --overwrite")
        assert re.search("overlaps the input|would lie inside|among the files", result.stderr), line
        assert contents() == before, line


@pytest.mark.parametrize(
    "opened",
    [
        str,
        zarr.open,
        dask.array.from_zarr,
        lambda path: anndata.AnnData(dask.array.from_zarr(path)),
        lambda path: dcc.open(dcc.open(path), transpose=True),
        lambda path: dcc.holdout(path)[0],
    ],
    ids=["path", "zarr", "dask", "lazy anndata", "transposed", "held out"],
)
def test_no_function_replaces_the_store_behind_its_input(opened, tmp_path):
    store = tmp_path / "project.zarr"
    zarr.open_group(store).create_array("expr", data=VALUES)
    X, before = opened(str(store / "expr")), contents(store)
    model = dcc.NBCC(max_iter=2).fit(X)
    model.save(tmp_path / "fit")
    for write in (model.save, dcc.load(tmp_path / "fit").save, lambda *to, **how: dcc.convert(X, *to, **how)):
        with pytest.raises(dcc.InputError, match="overlaps the input"):
            write(store, overwrite=True)
    assert contents(store) == before


@pytest.mark.parametrize("chunks", [None, "auto"])
def test_a_cubes_variable_does_not_replace_its_store(chunks, tmp_path):
    xarray.Dataset({"v": (("x", "y"), VALUES)}).to_zarr(store := tmp_path / "cube.zarr", consolidated=False)
    with pytest.raises(dcc.InputError, match="overlaps the input"):
        dcc.convert(xarray.open_zarr(store, chunks=chunks, consolidated=False)["v"], store, overwrite=True)


def test_a_mistyped_input_costs_no_progress(run):
    assert run(f"fit m.csv -o f --checkpoint run --scratch run {QUICK}").exit_code == 0
    before = contents("run")
    assert "does not exist" in run("fit typo.csv -o f --checkpoint run --overwrite").stderr
    assert contents("run") == before


def test_what_only_lies_beside_an_input_is_written(run):
    zarr.open_group("project.zarr").create_array("expr", data=VALUES)
    Path("10x").mkdir()
    scipy.io.mmwrite("10x/matrix.mtx", scipy.sparse.coo_array(VALUES))
    assert run(f"fit project.zarr/expr -o project.zarr/fit --scratch . {QUICK}").exit_code == 0
    assert run(f"fit 10x -o 10x/fit.zarr {QUICK}").exit_code == 0
    dcc.load("10x/fit.zarr").save("10x/fit.zarr", overwrite=True)
    assert dcc.load("10x/fit.zarr").max_iter == 2


@pytest.mark.parametrize("seed", range(60))
def test_no_arrangement_of_paths_changes_an_input_or_a_foreign_file(seed, run):
    """Four places are drawn, each new, or equal to, inside, around or linked to an earlier one."""
    rng, places = np.random.default_rng(seed), [Path("data/input")]
    for role in ("output", "checkpoint", "scratch"):
        other, new = places[rng.integers(len(places))], Path(role)
        relation = rng.choice(["new", "equal", "inside", "around", "linked"], p=[0.5, 0.1, 0.15, 0.15, 0.1])
        if relation == "linked":
            new.symlink_to(other.absolute())
        inside = other / rng.choice(["X", "state", role])
        places.append({"equal": other, "inside": inside, "around": other.parent}.get(relation, new))
    source, output, checkpoint, scratch = places
    if rng.random() < 0.5:
        zarr.open_group("data")
    dcc.convert(VALUES, source)
    if not output.exists() and rng.random() < 0.5:
        zarr.open_group(output.resolve())
    if not checkpoint.exists() and rng.random() < 0.7:
        dcc.NBCC(max_iter=3).fit(VALUES, checkpoint=checkpoint)
    own = set(checkpoint.resolve().glob("run-0-*.npz")) | set(checkpoint.resolve().glob("manifest.json*"))
    for place in places:
        if place.is_dir() and rng.random() < 0.6:
            (place / rng.choice(["notes.txt", "table.npz"])).write_text("mine")
    flag = rng.choice(["--overwrite", "--resume", ""], p=[0.7, 0.15, 0.15])
    before, input_before = contents(Path.cwd()), contents(source)

    result = run(f"fit {source} -o {output} --checkpoint {checkpoint} --scratch {scratch} {QUICK} {flag}")

    after, is_replaced = contents(Path.cwd()), flag == "--overwrite" and result.exit_code == 0
    assert contents(source) == input_before
    for path, content in before.items():
        if path not in own and not (is_replaced and path.is_relative_to(output.resolve())):
            assert after.get(path) == content, path
    assert not [path for path in Path().rglob("*") if ".partial-" in path.name or path.name.startswith("dcc-")]
    if result.exit_code == 0:
        assert dcc.load(output).max_iter == 2


@pytest.mark.parametrize("name", ["fit.job", "fit.job/notes.txt", "fit.job/status.json"])
def test_a_job_does_not_take_someone_elses_folder(name, cluster, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(json.dumps({"format_version": 1, "status": "mine"}))
    before = contents(tmp_path)
    with pytest.raises(dcc.InputError, match="not the folder of a job"):
        dcc.submit(dcc.NBCC(max_iter=2), VALUES, output=tmp_path / "fit", client=cluster, overwrite=True)
    assert contents(tmp_path) == before


def test_a_job_keeps_the_users_files_in_its_folder(cluster, tmp_path):
    for seed in range(2):
        model = dcc.NBCC(max_iter=2, random_state=seed)
        job = dcc.submit(model, VALUES, output=tmp_path / "fit", client=cluster, overwrite=True)
        assert job.result(timeout=120).random_state == seed
        with open(tmp_path / "fit.job/notes.txt", "a") as notes:
            notes.write("mine")
    assert sorted(os.listdir(tmp_path / "fit.job")) == ["notes.txt", "status.json"]
    assert (tmp_path / "fit.job/notes.txt").read_text() == "minemine"


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_job_keeps_what_appears_at_its_output(overwrite, cluster, tmp_path):
    output = tmp_path / "fit"

    class Overtaken(dcc.NBCC):
        def _fit_matrix(self, *arguments):
            super()._fit_matrix(*arguments)
            dcc.convert(np.eye(3), output)

    with pytest.raises(dcc.InputError, match="in the meantime"):
        dcc.submit(Overtaken(max_iter=2), VALUES, output=output, client=cluster, overwrite=overwrite).result(
            timeout=120
        )
    np.testing.assert_array_equal(dcc.open(output).to_numpy(), np.eye(3))
    assert any((tmp_path / "fit.job/checkpoint").glob("run-0-*.npz"))


def test_a_remote_name_is_not_a_pattern(tmp_path):
    folder = f"memory://{tmp_path.name}"
    dcc.convert(VALUES, f"{folder}/m1")
    for scale in (2, 3):
        dcc.convert(scale * VALUES, f"{folder}/m[1]", overwrite=True)
    np.testing.assert_array_equal(dcc.open(f"{folder}/m1").to_numpy(), VALUES)
    np.testing.assert_array_equal(dcc.open(f"{folder}/m[1]").to_numpy(), 3 * VALUES)
    assert len(fsspec.filesystem("memory").ls(folder)) == 2
    with pytest.raises(dcc.InputError, match="overlaps the input"):
        dcc.convert(f"{folder}/m1", f"{folder}/m1/X", overwrite=True)


def test_a_windows_path_has_a_name_a_parent_and_children():
    location = Location("C:\\data.v2\\m.csv.gz")
    assert (location.name, location.suffix, location.parent.url) == ("m.csv.gz", "csv", "C:\\data.v2")
    assert (location.parent / "genes.tsv").url == "C:\\data.v2\\genes.tsv"
