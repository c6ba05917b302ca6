"""Write a matrix to Zarr, find its co-clusters, and save the fit."""

import tempfile
from pathlib import Path

import dcc

planted = dcc.datasets.make_planted((2000, 200), n_coclusters=3, cocluster_shape=(200, 30), noise=0.05, mirrored=0.3)
with tempfile.TemporaryDirectory() as folder:
    matrix = dcc.convert(planted.matrix, Path(folder, "matrix.zarr"))
    dcc.PONEOCC().fit(matrix).save(Path(folder, "fit.zarr"))
    model = dcc.load(Path(folder, "fit.zarr"))

print(model.summary())
print("recovery:", dcc.metrics.recovery(model.coclusters_, planted.coclusters))
