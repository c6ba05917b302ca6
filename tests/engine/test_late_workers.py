"""Workers that join during a fit, as on SLURM, and are not like the others."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

import dcc
from dcc.engine.cluster import ClusterExecutor, local_cluster
from dcc.io.formats.zarr_stores import read_store
from dcc.models.base import Where
from dcc.storage.location import Location

# One path that is another folder in each process, as a node's own disk is.
NODE = Location("/proc/self/cwd")
VALUES = dcc.datasets.make_checkerboard((120, 20)).matrix.to_numpy()

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not Path(NODE.url).exists(), reason="needs /proc")]


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("home", "elsewhere"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "home")
    zarr.create_array(tmp_path / "home/m.zarr", data=VALUES, chunks=(30, 20))
    return tmp_path / "home"


def fit_with_a_late_worker(matrix, prepare, **folders):
    def join(report):
        if len(first := set(client.nthreads())) == 1:
            client.cluster.scale(2)
            client.wait_for_workers(2)
            client.run(prepare, workers=list(set(client.nthreads()) - first))

    model = dcc.LDCC(max_iter=6, inference="collapsed-gibbs")
    with local_cluster(1) as client:
        model._fit_matrix(dcc.open(matrix, block_rows=30), Where(client, **folders), join, {})
    return model


@pytest.mark.parametrize(("has_a_part", "fault"), [(False, "cannot see"), (True, "sees other files")])
def test_one_without_the_input_computes_nothing(home, has_a_part, fault):
    elsewhere = home.with_name("elsewhere")
    if has_a_part:
        shutil.copytree(home / "m.zarr", elsewhere / "m.zarr", ignore=shutil.ignore_patterns("3"))
    with pytest.raises(dcc.InputError, match=f"{fault}.*m.zarr"):
        fit_with_a_late_worker(read_store(NODE / "m.zarr"), lambda: os.chdir(elsewhere))


@pytest.mark.parametrize("folder", ["scratch", "checkpoint"])
def test_one_without_the_working_folder_writes_nothing(home, folder, monkeypatch):
    monkeypatch.setattr(ClusterExecutor, "inline_state_bytes", 0)
    elsewhere = home.with_name("elsewhere")
    with pytest.raises(dcc.InputError, match=f"cannot see.*{folder}"):
        fit_with_a_late_worker(home / "m.zarr", lambda: os.chdir(elsewhere), **{folder: NODE / "work"})
    assert not list(elsewhere.iterdir())


def test_one_with_another_dcc_computes_nothing_and_the_fit_resumes_without_it(home):
    def pretend():
        import dcc

        dcc.__version__ = "0.0.1"

    with pytest.raises(dcc.InputError, match="has dcc 0.0.1"):
        fit_with_a_late_worker(home / "m.zarr", pretend, checkpoint=Location.of("c"))
    resumed = fit_with_a_late_worker(home / "m.zarr", int, checkpoint=Location.of("c"))
    expected = dcc.LDCC(max_iter=6, inference="collapsed-gibbs").fit(dcc.open(VALUES, block_rows=30))
    np.testing.assert_array_equal(resumed.history_.objective, expected.history_.objective)
    assert not any("round differently" in note for note in resumed.result_.notes)


def test_one_with_another_processor_is_told_of(home, monkeypatch):
    def pretend():
        from numba import config

        os.environ["NUMBA_CPU_NAME"] = "generic"
        config.reload_config()

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(home / "kernels"))
    notes = fit_with_a_late_worker(home / "m.zarr", pretend).result_.notes
    assert any("round differently" in note and "generic" in note for note in notes)
