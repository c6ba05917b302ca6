"""`dcc convert` under a memory cap, against the time that pandas takes only to read the same file."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness.measuring import seconds
from benchmarks.harness.settings import sized

CAP = 10**9


def write_csv(path, tables):
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            pyarrow.csv.write_csv(
                table, file, pyarrow.csv.WriteOptions(include_header=not number, quoting_style="none")
            )


def matrix_tables(gigabytes, n_columns):
    rng, height = np.random.default_rng(0), sized(4 * 10**6, 10**4) // n_columns
    for start in range(0, int(gigabytes * 1e9 / (7.4 * n_columns + 11)) + 1, height):
        values = rng.normal(size=(n_columns, height)).round(4)
        names = [f"gene{row}" for row in range(start, start + height)]
        yield pa.table({"gene": names, **{f"s{column}": own for column, own in enumerate(values)}})


def triplet_tables(n_entries, n_rows=10**6, n_columns=20_000):
    rng = np.random.default_rng(0)
    for cells in np.array_split(rng.choice(n_rows * n_columns, n_entries, replace=False), 20):
        yield pa.table(
            {"user": cells // n_columns, "item": cells % n_columns, "rating": rng.integers(1, 6, len(cells))}
        )


def process_seconds(*arguments, cap=resource.RLIM_INFINITY):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    return seconds(lambda: subprocess.run([sys.executable, *arguments], check=True, preexec_fn=limit))


def run():
    files = {"matrix": matrix_tables(sized(2, 0), sized(500, 50)), "triplets": triplet_tables(sized(50_000_000, 1000))}
    for name, tables in files.items():
        with tempfile.TemporaryDirectory() as folder:
            write_csv(path := Path(folder, f"{name}.csv"), tables)
            theirs = process_seconds("-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", path)
            ours = process_seconds("-m", "dcc", "convert", path, Path(folder, "out.zarr"), cap=CAP)
            size = path.stat().st_size / 1e9
            print(
                f"{name}, {size:.2f} GB: dcc {ours:.1f} s, pandas {theirs:.1f} s, ratio {ours / theirs:.2f}", flush=True
            )
