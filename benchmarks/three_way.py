"""Triclustering beside CGC's on the spring indices, on planted blocks, and on a cube larger than its workers."""

import itertools
import os
import subprocess
import sys
import tempfile

import dask.array
import numpy as np
import xarray as xr
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from benchmarks.harness.measuring import cap_memory, counting_passes, seconds, show_memory, show_ratio
from benchmarks.harness.settings import DATA, cases, repeats, sized
from dcc.engine.cluster import local_cluster

BLOCKS = 4, 3, 2
LARGE = {"time": sized(250, 20), "y": sized(1000, 10), "x": sized(2000, 20), "variable": 4}


def labels_of(model):
    return model.row_labels_, model.column_labels_, model.layer_labels_


def squared_error(values, labels):
    blocks = np.ravel_multi_index(np.ix_(*labels), [own.max() + 1 for own in labels]).ravel()
    means = np.bincount(blocks, values.ravel()) / np.maximum(np.bincount(blocks), 1)
    return np.sum((values.ravel() - means[blocks]) ** 2)


def separate_kmeans(values, shape):
    return [
        KMeans(n_clusters, n_init=10, random_state=0).fit_predict(np.moveaxis(values, axis, 0).reshape(size, -1))
        for axis, (size, n_clusters) in enumerate(zip(values.shape, shape, strict=True))
    ]


def spring():
    from cgc.triclustering import Triclustering

    matrix = dcc.open(DATA / "cube" / "spring-indices.zarr", column_dims="time", layer_dims="variable")
    values = matrix.to_numpy().reshape(matrix.shape[0], -1, 3).astype(np.float64)
    # CGC takes no gaps, and no negative values.
    values = values[(values >= 0).all(axis=(1, 2))]
    total, bands = values.var() * values.size, np.ascontiguousarray(values.transpose(2, 0, 1))
    print(f"{values.shape} of {matrix.shape[0]:,} pixels; errors are shares of the sum of squares")
    dcc.Triclustering(2, 2, 2).fit(values[:100])
    for shape in cases([(5, 3, 2), (10, 5, 3), (20, 8, 2)]):
        model, peer, runs = dcc.Triclustering(*shape), Triclustering(bands, *shape, max_iterations=100, nruns=10), []
        ours = seconds(lambda model=model: model.fit(values))
        theirs = seconds(lambda peer=peer, runs=runs: runs.append(peer.run_with_threads(os.cpu_count())))
        found = labels_of(model), (runs[0].row_clusters, runs[0].col_clusters, runs[0].bnd_clusters)
        errors = [squared_error(values, labels) / total for labels in (*found, separate_kmeans(values, shape))]
        details = "dcc {:.5f}, CGC {:.5f}, k-means on each axis {:.5f}".format(*errors)
        show_ratio(f"{shape}: squared error, dcc / CGC", errors[0] / errors[1], "<= 1", details)
        show_ratio(f"{shape}: time, CGC / dcc", theirs / ours, ">= 1", f"{theirs:.1f} s against {ours:.1f} s")
    model = dcc.Triclustering()
    took = seconds(lambda: model.fit(values))
    print(f"untold: {model.block_means_.shape}, error {model.squared_error_ / total:.5f}, {took:.1f} s")


def planted():
    for shape, noise in cases(itertools.product([(200, 60, 6), (60, 30, 4), (20_000, 40, 8)], [0.5, 1, 2])):
        n_recovered = {"told": 0, "untold": 0}
        for seed in repeats(10):
            rng = np.random.default_rng(seed)
            labels = [rng.permutation(size) % count for size, count in zip(shape, BLOCKS, strict=True)]
            values = rng.normal(0, 2, BLOCKS)[np.ix_(*labels)] + rng.normal(0, noise, shape)
            values[rng.random(shape) < 0.2] = np.nan
            for name, model in ("told", dcc.Triclustering(*BLOCKS)), ("untold", dcc.Triclustering()):
                n_recovered[name] += min(map(ari, labels, labels_of(model.fit(values)))) >= 0.99
        print(f"{shape}, noise {noise}: of 10, recovered on all axes {n_recovered}", flush=True)


def write_large_cube(path):
    """A Dataset as xarray writes it, with a fifth of the cells missing. Returns the planted labels."""
    rng = np.random.default_rng(0)
    sizes = (LARGE["y"], LARGE["x"]), LARGE["time"], LARGE["variable"]
    regions, periods, layers = (rng.integers(count, size=size) for count, size in zip(BLOCKS, sizes, strict=True))
    layers[:2], means = [0, 1], rng.normal(0, 2, BLOCKS).astype(np.float32)

    def chunk(own_regions, number, block_id=None):
        rng = np.random.default_rng([number, *block_id])
        values = means[own_regions[0], periods[:, None, None], layers[number]]
        values += 2 * rng.standard_normal(values.shape, np.float32)
        return np.where(rng.random(values.shape, np.float32) < 0.2, np.nan, values)

    tiles, options = dask.array.from_array(regions[None], (1, 2, -1)), {"meta": np.empty((0, 0, 0), np.float32)}
    arrays = [
        tiles.map_blocks(chunk, number, chunks=(len(periods), 2, LARGE["x"]), **options)
        for number in range(len(layers))
    ]
    cube = xr.Dataset({f"v{number}": (("time", "y", "x"), array) for number, array in enumerate(arrays)})
    cube.to_zarr(path, consolidated=False)
    return regions.ravel(), periods, layers


def large():
    cap_memory(1)
    with tempfile.TemporaryDirectory() as folder:
        labels, model = write_large_cube(f"{folder}/cube.zarr"), dcc.Triclustering()
        command = [sys.executable, "-m", "dcc", "convert", "cube.zarr", "m.zarr"]
        command += ["--column-dims", "time", "--layer-dims", "variable"]
        converting = seconds(lambda: subprocess.run(command, cwd=folder, check=True))
        matrix = dcc.open(f"{folder}/m.zarr")
        with local_cluster(2) as client, counting_passes(matrix) as passes:
            took = seconds(lambda: model.fit(matrix, client=client))
            details = f"converted in {converting:.0f} s, fitted in {took:.0f} s and {len(passes)} passes"
            show_ratio("8 GB, ARI of the worst axis", min(map(ari, labels, labels_of(model))), ">= 0.99", details)
            show_memory(client)
