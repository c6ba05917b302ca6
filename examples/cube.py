"""From a (time, y, x) cube to maps of regions that behave alike: for one variable, and for all at once.

python cube.py                          on generated data
python cube.py cube.zarr VARIABLE TIME  on your own; TIME names its time dimension
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import dcc

if sys.argv[1:]:
    cube, variable, time = sys.argv[1:]
else:
    grid = xr.Dataset(coords={"time": range(1990, 2020), "y": np.linspace(-1, 1, 50), "x": np.linspace(-1, 1, 70)})
    onset = 100 + 10 * (grid.time >= 2008) * (grid.x > 0) + 20 * (grid.y > 0.3 * np.sin(4 * grid.x))
    island, rng = onset.where(grid.x**2 + grid.y**2 < 1), np.random.default_rng(0)
    delays = {"leaf": 0, "bud": 0, "bloom": 25}
    cube = xr.Dataset({name: island + delay + rng.normal(0, 3, onset.shape) for name, delay in delays.items()})
    variable, time = "leaf", "time"

# For set numbers, give n_row_clusters= and n_column_clusters=, and for three ways n_layer_clusters=.
two_way = dcc.NBCC(likelihood="gaussian").fit(dcc.open(cube, variable=variable, column_dims=time))
print(f"{variable}: {two_way.row_labels_.max() + 1} regions, {two_way.column_labels_.max() + 1} periods")

three_way = dcc.Triclustering().fit(dcc.open(cube, column_dims=time, layer_dims="variable"))
print("All variables: {} regions, {} periods, {} groups of variables".format(*three_way.block_means_.shape))
print(three_way.to_pandas("layers"))

figure, panels = plt.subplots(2, 2, figsize=(12, 8), layout="constrained")
for (left, right), model, title in zip(panels, (two_way, three_way), (variable, "All variables"), strict=True):
    dcc.plots.map(model, ax=left).set_title(title)
    dcc.plots.timeline(model, ax=right)
figure.savefig("map.png")
print("Wrote map.png")
