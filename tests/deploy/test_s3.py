import os
import uuid

import fsspec
import numpy as np
import pytest
import xarray as xr
from sklearn.base import clone

import dcc
from dcc.engine.cluster import ClusterExecutor
from tests.comparing import assert_identical

pytestmark = pytest.mark.skipif("DCC_TEST_S3" not in os.environ, reason="needs the S3 server that .ci/run starts")
SECRET = "secret-of-the-test-server"


@pytest.mark.slow
def test_fits_from_and_to_s3_without_storing_credentials(cluster, monkeypatch):
    monkeypatch.setattr(ClusterExecutor, "inline_state_bytes", 0)
    options = {"endpoint_url": os.environ["DCC_TEST_S3"], "key": "dcc", "secret": SECRET}
    fs, bucket, remote = (
        fsspec.filesystem("s3", **options),
        f"s3://test-{uuid.uuid4().hex}",
        {"storage_options": options},
    )
    fs.mkdir(bucket)
    ratings = dcc.open(dcc.datasets.make_ratings((60, 30), density=0.5).matrix, block_rows=30)
    dcc.convert(ratings, f"{bucket}/m.zarr", **remote)
    expected = dcc.LDCC(max_iter=4).fit(ratings)
    fitted = clone(expected).fit(f"{bucket}/m.zarr", client=cluster, checkpoint=f"{bucket}/c", **remote)
    assert_identical(fitted, expected)
    dcc.NBCC(max_iter=2).fit(ratings).save(f"{bucket}/fit.zarr", **remote)
    dcc.submit(expected, f"{bucket}/m.zarr", output=f"{bucket}/fit.zarr", client=cluster, overwrite=True, **remote)
    assert_identical(dcc.attach(f"{bucket}/fit.zarr", client=cluster, **remote).result(timeout=120), expected)
    dcc.convert(ratings, f"{bucket}/m1", **remote)
    for _ in range(2):
        dcc.convert(ratings, f"{bucket}/m[1]", overwrite=True, **remote)
    fs.invalidate_cache()
    # Objects, not folders: this server goes on listing a folder for a while after its last object has gone.
    stores = {path.split("/")[1] for path in fs.find(bucket)}
    assert stores == {"c", "fit.zarr", "fit.zarr.job", "m.zarr", "m1", "m[1]"}
    assert not any(SECRET.encode() in content for content in map(fs.cat_file, fs.find(bucket)))
    with pytest.raises(dcc.InputError) as refusal:
        dcc.open(f"{bucket}/m.zarr", storage_options={**options, "secret": f"not-{SECRET}"})
    assert SECRET not in f"{refusal.value}{cluster.get_worker_logs()}"


@pytest.mark.slow
def test_a_cube_that_has_gained_a_variable_is_listed_afresh(tmp_path):
    options = {"endpoint_url": os.environ["DCC_TEST_S3"], "key": "dcc", "secret": SECRET}
    fs, bucket = fsspec.filesystem("s3", **options, skip_instance_cache=True), f"s3://test-{uuid.uuid4().hex}"
    fs.mkdir(bucket)
    for name in ("rain", "snow"):
        xr.Dataset({name: (("y", "x"), np.eye(3))}).to_zarr(tmp_path / "cube.zarr", mode="a", consolidated=False)
        fs.put(f"{tmp_path}/cube.zarr/", f"{bucket}/cube.zarr", recursive=True)
        assert dcc.open(f"{bucket}/cube.zarr", variable=name, storage_options=options).shape == (3, 3)
