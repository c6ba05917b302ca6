import errno
from dataclasses import replace

import numpy as np
import pytest
from distributed import get_task_stream

import dcc
from dcc.models.base import Where
from dcc.storage.location import Location

VALUES = np.random.default_rng(0).random((40, 10))


@pytest.mark.parametrize(("version", "message"), [("0.0.1", "has dcc 0.0.1"), (None, "does not have dcc")])
def test_a_worker_with_another_dcc_or_none_is_named(cluster, version, message):
    def pretend(version):
        import dcc

        dcc.__version__ = version

    cluster.run(pretend, version)
    try:
        with pytest.raises(dcc.InputError, match=message):
            dcc.NBCC().fit(VALUES, client=cluster)
    finally:
        cluster.run(pretend, dcc.__version__)


def test_input_that_workers_cannot_see_or_read_is_named(cluster, tmp_path):
    # The memory file system belongs to this process alone.
    private = dcc.convert(VALUES, f"memory://{tmp_path.name}/m.zarr", block_rows=20)
    with pytest.raises(dcc.InputError, match="cannot see memory://"):
        dcc.NBCC().fit(private, client=cluster)
    dcc.convert(VALUES, tmp_path / "m.zarr", block_rows=20)
    (tmp_path / "m.zarr/X/c/1/0").unlink()
    with pytest.raises(dcc.InputError, match="m.zarr is damaged"):
        dcc.NBCC().fit(tmp_path / "m.zarr", client=cluster)


def test_a_fit_that_cannot_fit_is_refused_with_what_to_change(monkeypatch):
    monkeypatch.setattr("dcc.engine.memory.memory_limit", lambda: 10**9)
    huge = dcc.datasets.make_checkerboard((10**6, 1000)).matrix
    with pytest.raises(dcc.InputError, match="smaller block_rows"):
        dcc.NBCC().fit(replace(huge, block_rows=10**6))


def test_a_full_disk_leaves_the_earlier_fit(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    model = dcc.NBCC(max_iter=4).fit(VALUES)
    model.save(tmp_path / "fit")
    monkeypatch.setattr("dcc.results.saving.put_array", full)
    with pytest.raises(dcc.InputError, match="No space left"):
        dcc.NBCC(max_iter=5).fit(VALUES).save(tmp_path / "fit", overwrite=True)
    assert dcc.load(tmp_path / "fit").max_iter == 4
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]


def test_tasks_and_bytes_per_sweep_do_not_grow(cluster, monkeypatch):
    from dcc.engine.cluster import _Sealed

    sent, steps, seal = [], [], _Sealed.__init__
    monkeypatch.setattr(_Sealed, "__init__", lambda self, value: seal(self, value) or sent.append(len(self.content)))

    def observe(report):
        if report.stage == "sampling":
            n_held = cluster.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
            steps.append((len(sent), sum(sent), n_held))
        sent.clear()

    with get_task_stream(cluster) as stream:
        dcc.LDCC(max_iter=20, burn_in=0)._fit_matrix(dcc.open(VALUES, block_rows=10), Where(cluster), observe, {})
    counts, sizes, held = np.transpose(steps[1:])
    returned = [task["nbytes"] for task in stream.data if "gibbs" in str(task["key"])]
    assert np.ptp(counts) == np.ptp(sizes) == np.ptp(returned) == 0
    assert held.max() <= 2 * counts[0] + 2


def test_notebook_displays_escape_names_and_hide_credentials():
    frame = dcc.open(VALUES).to_pandas().rename(index={0: "<script>"})
    assert "&lt;script&gt;" in dcc.open(frame)._repr_html_()
    assert "co-clusters in 40 x 10" in dcc.NBCC(max_iter=4).fit(frame)._repr_mimebundle_()["text/html"]
    assert repr(Location.of("sftp://me:hunter2@host/m?token=hunter2", {"password": "hunter2"})) == "sftp://host/m"


def test_a_worker_from_another_commit_is_named(cluster, monkeypatch):
    monkeypatch.setattr("dcc.engine.workers.source_checksum", lambda: "other")
    with pytest.raises(dcc.InputError, match="from another commit"):
        dcc.NBCC().fit(VALUES, client=cluster)


def test_dasks_message_logs_do_not_grow_with_a_fit(cluster, monkeypatch):
    streams, lengths = [cluster.scheduler_comm, *cluster.cluster.scheduler.stream_comms.values()], []
    assert all(stream.recent_message_log.maxlen == 1000 for stream in streams)

    def observe(report):
        lengths.append(max(len(stream.recent_message_log) for stream in streams))

    monkeypatch.setattr("dcc.engine.message_logs._MOST_BYTES", 1)
    dcc.LDCC(max_iter=60)._fit_matrix(dcc.open(VALUES, block_rows=10), Where(cluster), observe, {})
    assert max(lengths) < len(lengths) / 3
