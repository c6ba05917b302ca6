"""Measured peak memory against the prediction, in a fresh coordinator and a fresh worker."""

import json
import sys

import pytest

import dcc
from tests.processes import output_of

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

MATRICES = {
    "tall and thin": lambda: dcc.datasets.make_checkerboard((500_000, 4), n_clusters=(4, 2)).matrix,
    "wide": lambda: dcc.datasets.make_checkerboard((200, 20_000)).matrix,
    "sparse": lambda: dcc.datasets.make_ratings((20_000, 1000), density=0.05).matrix,
}
OPTIONS = {"PONEOCC": {"max_iter": 1, "effort": 0.25}, "NBCC": {"max_iter": 6}, "LDCC": {"max_iter": 4}}
MEASURE = """
import json, pathlib, re, sys, dcc
from dcc.cli.common import predicted_memory
from dcc.engine.cluster import local_cluster

def peak():
    # Unlike ru_maxrss, this is not inherited from the parent.
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) * 1024 / 1e9

matrix, model = dcc.open(sys.argv[1]), getattr(dcc, sys.argv[2])(**json.loads(sys.argv[3]))
with local_cluster(1) as client:
    predicted = re.findall(r"[\\d.]+", predicted_memory(model, matrix, client=client))
    model.fit(matrix, client=client)
    print(json.dumps([list(map(float, predicted)), [*client.run(peak).values(), peak()]]))
"""


@pytest.mark.parametrize("model", OPTIONS)
@pytest.mark.parametrize("case", MATRICES)
def test_the_peak_is_within_one_and_a_half_times_the_prediction(case, model, tmp_path):
    matrix = MATRICES[case]()
    dcc.convert(matrix, tmp_path / "m", block_rows=min(matrix.shape[0] // 2, 2**16))
    predicted, measured = json.loads(output_of("-c", MEASURE, tmp_path / "m", model, json.dumps(OPTIONS[model])))
    print(f"GB on the worker and the coordinator: predicted {predicted}, measured {measured}")
    for bound, peak in zip(predicted, measured, strict=True):
        assert bound / 1.5 <= peak <= 1.5 * bound


def test_no_import_makes_arrow_reserve_its_gigabyte():
    """Its default pool does so at the first use, and that counts against `ulimit -d` in every worker."""
    script = """
import importlib, pkgutil, pandas, pyarrow, dcc
before = pyarrow.default_memory_pool().total_bytes_allocated()
for module in pkgutil.walk_packages(dcc.__path__, "dcc."):
    if module.name != "dcc.__main__":
        importlib.import_module(module.name)
print(pyarrow.default_memory_pool().total_bytes_allocated() - before)
"""
    assert int(output_of("-c", script)) == 0
