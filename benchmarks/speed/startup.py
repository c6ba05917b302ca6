"""How long the command takes to answer, and to fit 200 x 40 cells of text with and without cached kernels."""

import os
import subprocess
import sys
import tempfile

import dcc
from benchmarks.harness.measuring import seconds, show_ratio
from benchmarks.harness.settings import sized


def run():
    with tempfile.TemporaryDirectory() as folder:
        planted = dcc.datasets.make_planted((200, 40), noise=0.05)
        planted.matrix.to_pandas().rename(index="gene{}".format, columns="sample{}".format).to_csv(f"{folder}/m.csv")
        environment, messages = os.environ | sized({"NUMBA_CACHE_DIR": f"{folder}/kernels"}, {}), []

        def command(*words):
            done = subprocess.run(
                [sys.executable, "-m", "dcc", *words], env=environment, capture_output=True, check=True
            )
            messages.append(done.stderr.decode())

        def fit():
            command("fit", f"{folder}/m.csv", "-o", f"{folder}/fit.zarr", "--overwrite")

        show_ratio("dcc fit, no kernel cached, seconds", seconds(fit), "<= 30", f"it said: {messages[0].strip()}")
        show_ratio("dcc fit, kernels cached, seconds", seconds(fit, 5), "<= 5", "")
        show_ratio("dcc --help, seconds", seconds(lambda: command("--help"), 5), "<= 0.5", "")
