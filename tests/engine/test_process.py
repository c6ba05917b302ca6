"""What dcc assumes of the process that it runs in, and what it leaves alone."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import dcc
from dcc._utils import limits
from tests.processes import output_of

CGROUPS = {
    "a container": ("0::/", {"memory.max": "2000"}),
    "a batch job": (
        "0::/slurm/job_7/step_0",
        {"slurm/job_7/memory.max": "2000", "slurm/job_7/step_0/memory.max": "max"},
    ),
    "version 1": ("5:cpu:/other\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "2000"}),
}


@pytest.mark.parametrize("case", CGROUPS)
def test_a_cgroups_limit_bounds_memory(case, tmp_path, monkeypatch):
    membership, settings = CGROUPS[case]
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": text for name, text in settings.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(limits.cgroup_memory_limits, "__defaults__", (tmp_path,))
    assert limits.memory_limit() == 2000


@pytest.mark.slow
def test_a_model_loads_where_no_kernel_can_be_cached(tmp_path):
    dcc.NBCC(max_iter=2).fit(np.eye(8)).save(tmp_path / "fit")
    shutil.copytree(Path(dcc.__file__).parent, tmp_path / "dcc", ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not stop root, but a file in a folder's place does.
    for folder, _, _ in list(os.walk(tmp_path / "dcc")):
        Path(folder, "__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    script = "import dcc; print(dcc.__file__, dcc.load('fit').n_iter_)"
    printed = output_of("-c", script, cwd=tmp_path, env={**environment, "HOME": os.devnull})
    assert printed.split() == [str(tmp_path / "dcc/__init__.py"), "2"]


COUNT_MALLOPT = """
import ctypes, numpy, dcc
calls, find = [], ctypes.CDLL.__getattr__
ctypes.CDLL.__getattr__ = lambda library, name: calls.append(name) or find(library, name)
dcc.NBCC(max_iter=2).fit(numpy.eye(8))
print(calls.count("mallopt"))
"""


@pytest.mark.slow
def test_malloc_is_tuned_in_our_own_workers_only(cluster):
    assert output_of("-c", COUNT_MALLOPT).strip() == "0"
    preloads = cluster.run(lambda dask_worker: [preload.name for preload in dask_worker.preloads])
    assert list(preloads.values()) == [["dcc.engine.allocator"]] * 2
