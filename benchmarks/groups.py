"""Whether the Bayesian models find the right groups with their defaults, beside peers. It takes over an hour."""

import groups_calibration
import groups_planted
import groups_real
from common import run_parts

PARTS = {
    "labelled": groups_real.labelled,
    "cube": groups_real.cube,
    "planted": groups_planted.planted,
    "calibration": groups_calibration.calibration,
    "consensus": groups_planted.consensus,
}

if __name__ == "__main__":
    run_parts(PARTS, __doc__, "labelled/*.h5ad and cube/spring-indices.zarr")
