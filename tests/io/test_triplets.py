from functools import partial

import numpy as np
import pandas as pd
import pytest

import dcc
from dcc.io.text.lines import read_chunks

EXPECTED = pd.DataFrame([[np.nan, 0], [4, 2.5]], ["9", "10"], ["007", "020"])


@pytest.mark.parametrize(
    "text",
    [
        "user,item,rating\n10,007,4\n9,020,0\n10,020,2.5\n",
        "Rating;MovieId;userId;when\n4;007;10;x\n0;020;9;y\n2,5;020;10;z\n",
        ",user,item,rating\n0,10,007,4\n1,9,020,0\n2,10,020,2.5\n",
        ",who,what,n,when\n0,10,007,4,2024-01-01\n1,9,020,0,2024-01-01\n2,10,020,2.5,2024-01-02\n",
        "user,anime,rating\n10,007,4\n9,020,0\n10,020,2.5\n",
        "user,item,rating\n10,007,4\n9,020,0\n10,020,2.5\nTotal,,6.5\n",
        "10::007::4\n9::020::0\n10::020::2.5\n",
        "10\t007\t4\t881250949\n9\t020\t0\t881250950\n10\t020\t2.5\t881250951\n",
    ],
)
def test_files_of_triplets(tmp_path, text):
    (tmp_path / "r.txt").write_text(text)
    pd.testing.assert_frame_equal(dcc.open(tmp_path / "r.txt").to_pandas(), EXPECTED)


def test_frames_of_triplets_and_their_ambiguities():
    frame = pd.DataFrame({"a": [10, 9, 10], "b": [7, 20, 20], "c": [4, 0, 2.5]})
    with pytest.raises(dcc.InputError, match="triplets=True"):
        dcc.open(frame)
    assert dcc.open(frame, triplets=False).shape == (3, 3)
    np.testing.assert_array_equal(dcc.open(frame, triplets=True).to_numpy(), EXPECTED)
    np.testing.assert_array_equal(
        dcc.open(frame, triplets=["b", "a", "c"], absent="zero").to_numpy(), EXPECTED.T.fillna(0)
    )
    with pytest.raises(dcc.InputError, match="Row 10, column 7 is given more than once"):
        dcc.open(frame.iloc[[0, 1, 0]], triplets=True)


@pytest.mark.parametrize(
    "text", ["user,anime,rating,year\n1,5,4,2001\n1,6,3,1999\n", "gene,a,b\nA,1,2\nA,3,4\nB,5,6\n"]
)
def test_a_table_that_could_be_either_is_asked_about(tmp_path, text):
    (tmp_path / "r.csv").write_text(text)
    with pytest.raises(dcc.InputError, match="triplets=False"):
        dcc.open(tmp_path / "r.csv")


def test_a_numeric_title_or_a_two_level_index_is_still_triplets():
    frame = pd.DataFrame({"who": [1, 1, 2, 2], "what": ["Up", "1917", "Up", "Jaws"], "x": [4, 3, 5, 2]})
    assert dcc.open(frame).shape == dcc.open(frame.set_index(["who", "what"])).shape == (2, 3)


def test_shuffled_triplets_sort_across_batches_even_if_names_turn_from_numbers_to_text(tmp_path, monkeypatch):
    monkeypatch.setattr("dcc.io.text.reading.read_chunks", partial(read_chunks, size=200))
    for name in ("matrix.sources.BLOCK_ENTRIES", "matrix.triplets.BLOCK_ENTRIES", "io.tables.numbering._LEAST_BATCH"):
        monkeypatch.setattr(f"dcc.{name}", 50)
    expected = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 12))).rename(index=str, columns=str)
    table = expected.stack().sample(frac=1, random_state=0).rename_axis(["user", "item"]).rename("rating")
    (tmp_path / "r.csv").write_text(table.to_csv() + "007,3,1.5\n")
    expected.loc["007", "3"] = 1.5
    pd.testing.assert_frame_equal(dcc.open(tmp_path / "r.csv").to_pandas(), expected)
    (tmp_path / "r.csv").write_text(table.to_csv() + ",3,1.5\n")
    assert dcc.open(tmp_path / "r.csv").notes == ("Left out 1 line without 'user' or 'item'.",)


def test_holdout_follows_the_protocol():
    matrix = dcc.datasets.make_ratings((40, 20), density=0.5).matrix
    rows, columns = np.nonzero(~np.isnan(values := matrix.to_numpy()))
    frame = pd.DataFrame({"row": rows, "column": columns, "value": values[rows, columns]})
    is_held = np.random.default_rng(0).random(len(frame)) < 0.25
    pd.testing.assert_frame_equal(dcc.holdout(frame)[1], frame[is_held])
    np.testing.assert_array_equal(np.isnan(dcc.holdout(matrix)[0].to_numpy()[rows, columns]), is_held)
    assert dcc.holdout(frame, cold_rows=0.25)[0].row.nunique() == 30
