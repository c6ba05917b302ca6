"""With pieces this small, a short axis takes the paths of one with millions of items."""

import numpy as np
import pandas as pd
import pytest

import dcc
from dcc.matrix.names import Names, positions_of
from dcc.storage import spill

NAMES = [f"cellule n° {number}" for number in range(300)]


@pytest.fixture
def frame():
    return dcc.datasets.make_checkerboard((300, 12), n_clusters=(3, 2)).matrix.to_pandas().set_axis(NAMES)


@pytest.mark.parametrize("asked", [NAMES[::-7], ["absent", NAMES[3], NAMES[3]], [3, 4], [NAMES[1], 1], []])
def test_hashes_find_the_positions_that_an_index_does(asked, monkeypatch):
    monkeypatch.setattr(spill, "PIECE_ITEMS", 64)
    found = Names.of(NAMES).positions(pd.Index(asked), "row")
    np.testing.assert_array_equal(found, positions_of(pd.Index(NAMES), pd.Index(asked), "row"))


def test_only_a_repeated_name_is_refused(monkeypatch):
    monkeypatch.setattr(spill, "PIECE_ITEMS", 64)
    names = Names.of([*NAMES, NAMES[5]])
    assert names.positions(pd.Index([NAMES[6]]), "row").tolist() == [6]
    with pytest.raises(dcc.InputError, match="More than one row is named 'cellule n° 5'"):
        names.positions(pd.Index(NAMES[4:7]), "row")


def test_a_fit_in_pieces_is_the_same_and_never_makes_all_its_names(frame, tmp_path, monkeypatch):
    def results(name):
        model = dcc.NBCC().fit(dcc.convert(frame, tmp_path / f"{name}.zarr"))
        prediction = model.predict(NAMES[7:9], [0, 1])
        dcc.export(model, tmp_path / f"{name}.csv")
        assert ("index" in vars(model.result_.fit.rows)) == (name == "whole")
        model.save(tmp_path / f"{name}.fit")
        return (
            prediction.tolist(),
            (tmp_path / f"{name}.csv").read_text(),
            dcc.load(tmp_path / f"{name}.fit").to_pandas(),
        )

    *expected, table = results("whole")
    monkeypatch.setattr(spill, "PIECE_ITEMS", 64)
    monkeypatch.setattr(spill, "IN_MEMORY_BYTES", 64)
    *found, own_table = results("pieces")
    assert found == expected
    pd.testing.assert_frame_equal(own_table, table)
    assert table.index.tolist() == NAMES
