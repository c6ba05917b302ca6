"""Whether the Bayesian models find the right groups with their defaults, beside peers. It takes over an hour."""

import argparse
import warnings
from pathlib import Path

import groups_calibration
import groups_planted
import groups_real

PARTS = {
    "labelled": groups_real.labelled,
    "cube": groups_real.cube,
    "planted": groups_planted.planted,
    "calibration": groups_calibration.calibration,
    "consensus": groups_planted.consensus,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with labelled/*.h5ad and cube/spring-indices.zarr")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for name in arguments.only:
        print(f"\n== {name}", flush=True)
        PARTS[name](arguments.data)
