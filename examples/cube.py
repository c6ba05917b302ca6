"""From a (time, y, x) cube to a map of regions that behave alike.

python cube.py                          on generated data
python cube.py cube.zarr VARIABLE TIME  on your own; TIME names its time dimension
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import dcc

if sys.argv[1:]:
    path, variable, time = sys.argv[1:]
    matrix = dcc.open(path, variable=variable, column_dims=time)
else:
    grid = xr.Dataset(coords={"time": range(1990, 2020), "y": np.linspace(-1, 1, 50), "x": np.linspace(-1, 1, 70)})
    onset = 100 + 10 * (grid.time >= 2008) * (grid.x > 0) + 20 * (grid.y > 0.3 * np.sin(4 * grid.x))
    island = (onset + np.random.default_rng(0).normal(0, 3, onset.shape)).where(grid.x**2 + grid.y**2 < 1)
    matrix = dcc.open(island, row_dims=("y", "x"))

# For a set number of regions and periods, add n_row_clusters= and n_column_clusters=, or cut the fit afterwards.
model = dcc.NBCC(likelihood="gaussian").fit(matrix)
regions = model.to_xarray()
periods = model.to_xarray("columns")
print(f"{regions.max().item() + 1} regions, {periods.max().item() + 1} periods")
regions.where(regions >= 0).plot(cmap="turbo", figsize=(10, 5))
plt.savefig("map.png")
print("Wrote map.png")
