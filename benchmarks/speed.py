"""dcc beside its peers, as ratios. Needs `pip install ".[benchmark]"`, and Rscript with biclust."""

import argparse
import importlib
from pathlib import Path

from common import own_part

PARTS = ("whole", "nbcc", "poneocc", "ldcc", "startup", "scaling", "projection", "wide", "sparse", "large")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with expression/gasch.tsv, labelled/ and cube/")
    parser.add_argument("movielens", type=Path, help="a folder with ml-100k.inter")
    parser.add_argument("--gigabytes", type=float, default=30, help="the size of the matrix of the part 'large'")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    importlib.import_module(f"speed_{own_part(arguments.only)}").run(arguments)
