"""What dcc writes is what its name says, where it was asked for, and as private as what it replaces."""

import gzip
import io
import tracemalloc
from xml.etree import ElementTree

import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from matplotlib.figure import Figure

import dcc
from dcc.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FRAME = (
    dcc.datasets.make_checkerboard((30, 8), n_clusters=(2, 2)).matrix.to_pandas().rename("-{}x".format).add_prefix("c")
)


@pytest.fixture(scope="module")
def model():
    return dcc.NBCC(max_iter=4).fit(xr.DataArray(FRAME, dims=("gene", "sample")))


def test_an_input_is_still_known_after_its_folder_is_renamed(tmp_path):
    (tmp_path / "p").mkdir()
    FRAME.to_csv(tmp_path / "p/m.csv")
    dcc.NBCC(max_iter=4).fit(tmp_path / "p/m.csv").save(tmp_path / "p/fit.zarr")
    (tmp_path / "p").rename(tmp_path / "q")
    with pytest.raises(dcc.InputError, match="overlaps the input"):
        dcc.export(dcc.load(tmp_path / "q/fit.zarr"), tmp_path / "q/m.csv", overwrite=True)


def test_an_empty_folder_is_no_place_for_a_file(model, tmp_path):
    writers = {
        "a.nc": lambda path: dcc.export(model, path),
        "a.parquet": lambda path: model.predict("-0x", "c0", output=path),
    }
    for name, write in writers.items():
        (tmp_path / name).mkdir()
        with pytest.raises(dcc.InputError, match="is not a file"):
            write(tmp_path / name)


def test_what_is_overwritten_keeps_its_mode(model, tmp_path):
    for name, write, mode in [
        ("a.csv", dcc.export, 0o600),
        ("a.nc", dcc.export, 0o400),
        ("fit", type(model).save, 0o700),
    ]:
        write(model, tmp_path / name)
        (tmp_path / name).chmod(mode)
        write(model, tmp_path / name, overwrite=True)
        assert (tmp_path / name).stat().st_mode & 0o777 == mode


def test_a_name_that_says_compressed_gets_compressed_text(model, tmp_path):
    model.save(tmp_path / "fit")
    (tmp_path / "pairs.csv").write_text("-0x,c1\n-1x,c2\n")
    for ending in ("", ".gz", ".bz2", ".xz", ".zip"):
        line = f"predict {tmp_path}/fit {tmp_path}/pairs.csv -o {tmp_path}/p.csv{ending}"
        assert CliRunner().invoke(main, line.split(), catch_exceptions=False).exit_code == 0
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / f"p.csv{ending}"), pd.read_csv(tmp_path / "p.csv"))
    dcc.export(model, tmp_path / "sets.gmt.gz", axis="rows")
    assert "-2x" in gzip.decompress((tmp_path / "sets.gmt.gz").read_bytes()).decode().split()


def test_control_characters_in_names_leave_a_valid_figure():
    frame = FRAME.rename("g\x00\x1b{}".format).add_suffix("\x0b\t")
    model, about = dcc.NBCC(max_iter=4).fit(frame), pd.DataFrame({"ki\x02nd": ["a\x01", "b"] * 15}, frame.index)
    for plot, options in [(dcc.plots.heatmap, {"row_annotations": about}), (dcc.plots.markers, {})]:
        figure, image = Figure(), io.BytesIO()
        plot(model, frame, ax=figure.subplots(), **options)
        figure.savefig(image, format="svg")
        assert ElementTree.fromstring(image.getvalue()).tag.endswith("svg")


def test_export_holds_a_part_of_its_table_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("dcc.storage.spill.PIECE_ITEMS", 1000)
    board = dcc.datasets.make_checkerboard((20_000, 24), n_clusters=(6, 6), noise=0.1).matrix
    model = dcc.NBCC(max_iter=4).fit(board.to_pandas().rename(index="{:0200}".format))
    dcc.export(model, tmp_path / "first.csv")
    tracemalloc.start()
    dcc.export(model, tmp_path / "members.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "members.csv").stat().st_size
    assert len(pd.read_csv(tmp_path / "members.csv")) == 20_000
