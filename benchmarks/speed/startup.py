"""How long the command takes to answer, and to fit 200 x 40 cells of text with and without cached kernels."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import dcc
from benchmarks.harness.measuring import interleaved, seconds, show_ratio
from benchmarks.harness.settings import sized


def run():
    with tempfile.TemporaryDirectory() as folder:
        planted = dcc.datasets.make_planted((200, 40), noise=0.05)
        planted.matrix.to_pandas().rename(index="gene{}".format, columns="sample{}".format).to_csv(f"{folder}/m.csv")
        environment = dict(os.environ)

        def command(*words):
            subprocess.run([sys.executable, "-m", "dcc", *words], env=environment, capture_output=True, check=True)

        def fit(model):
            command("fit", f"{folder}/m.csv", "-o", f"{folder}/fit.zarr", "--overwrite", "--model", model)

        def first_fit(model):
            environment.update(sized({"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}, {}))
            fit(model)

        for model in ("poneocc", "nbcc"):
            first, later = interleaved([partial(first_fit, model), partial(fit, model)], 3)
            details = f"{first:.1f} s against {later:.1f} s"
            show_ratio(f"dcc fit --model {model}: no kernel cached / later", first / later, "<= 3", details)
        show_ratio("dcc --help, seconds", seconds(lambda: command("--help"), 5), "<= 0.5", "")
