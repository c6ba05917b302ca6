"""Whether `PONEOCC()` finds subtypes and modules, and nothing in noise, beside ISA, UnPaSt and k-means.

ISA needs Rscript with isa2. UnPaSt needs NumPy 1, so it runs in an environment of its own: name its Python in
UNPAST_PYTHON.
"""

import subprocess
import sys
from pathlib import Path

import subtypes_nulls
import subtypes_planted
import subtypes_real
from common import run_parts

HERE = Path(__file__).parent


def script(name, *arguments):
    subprocess.run([sys.executable, HERE / name, *arguments], check=True)


def paper(data):
    script("poneocc_synthetic.py")
    script("poneocc_table3.py", data)
    script("poneocc_search.py", data)


PARTS = {
    "cohorts": subtypes_real.cohorts,
    "stability": subtypes_real.stability,
    "nulls": subtypes_nulls.nulls,
    "raised": subtypes_planted.raised,
    "gasch": subtypes_real.gasch,
    "pbmc": subtypes_real.pbmc,
    "paper": paper,
    "large": lambda data: script("subtypes_large.py"),
}

if __name__ == "__main__":
    run_parts(PARTS, __doc__, "labelled/, expression/ and planted/")
