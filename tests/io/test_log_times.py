"""A log's times, lines without names, and splits by time."""

import numpy as np
import pandas as pd
import pytest

import dcc

DATES = pd.to_datetime(["2011-01-02", "2011-03-25", "2011-02-01", "2011-12-30", "2011-06-07", "2011-06-08"])
LOG = pd.DataFrame({"user": [7, 7, 7, 8, 8, 9], "item": list("abacba"), "date": DATES})
SECONDS = (DATES - pd.Timestamp(0)).total_seconds()


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y/%m/%d", "%Y%m%d"],
)
def test_dates_are_read_however_they_are_written(form, tmp_path):
    log = LOG.assign(date=DATES.strftime(form))
    log.to_csv(tmp_path / "log.csv", index=False)
    for X in log, tmp_path / "log.csv":
        np.testing.assert_array_equal(dcc.open(X, triplets=["user", "item"], time="date").lines.times, SECONDS)


@pytest.mark.parametrize(
    "times", [DATES, DATES.tz_localize("UTC"), DATES.date, SECONDS.astype(int), 1000 * SECONDS.astype(int)]
)
def test_dates_and_timestamps_are_found_and_stored(times, tmp_path):
    LOG.assign(date=times).to_parquet(tmp_path / "log.parquet")
    lines = dcc.convert(tmp_path / "log.parquet", tmp_path / "log").lines
    np.testing.assert_array_equal(lines.times[:], SECONDS)
    assert dcc.open(LOG, time=False).lines is dcc.open(LOG.rename(columns={"date": "birth date"})).lines is None


@pytest.mark.parametrize(
    ("dates", "message"), [(["01/02/2011"] * 6, "days first"), (["2011-01-02"] * 5 + ["31/31/2011"], "'31/31/2011'")]
)
def test_unclear_dates_are_refused_if_asked_for_and_else_noted(dates, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.open(LOG.assign(date=dates), time="date")
    matrix = dcc.open(LOG.assign(date=dates))
    assert (matrix.lines, matrix.shape) == (None, (3, 3))
    assert message in " ".join(matrix.notes)


def test_times_follow_selections():
    matrix = dcc.open(LOG)[[2, 0], 1:].T
    np.testing.assert_array_equal(
        matrix.lines.source(matrix.shape).read(0, 2).dense_rows(slice(None)), matrix.to_numpy()
    )
    np.testing.assert_array_equal(matrix.lines.times, SECONDS[[1]])


@pytest.mark.parametrize("gap", ["", "NA"])
def test_lines_without_a_user_or_an_item_are_left_out_with_a_count(gap, tmp_path):
    log = pd.concat([LOG, LOG[:2].assign(user=np.nan), LOG[:1].assign(item=None)], ignore_index=True)
    log.astype({"user": "Int64"}).assign(item=log.item.fillna("")).to_csv(tmp_path / "log.csv", index=False, na_rep=gap)
    for matrix in dcc.open(log), dcc.open(tmp_path / "log.csv"):
        assert matrix.notes == ("Left out 3 lines without 'user' or 'item'.",)
        assert matrix.row_names.astype(str).tolist() == ["7", "8", "9"]
        np.testing.assert_array_equal(matrix.to_numpy(), dcc.open(LOG).to_numpy())
        np.testing.assert_array_equal(matrix.lines.times, SECONDS)


@pytest.mark.parametrize(
    ("options", "held"),
    [
        ({"at": "2011-06-07"}, [3, 4, 5]),
        ({"fraction": 0.3, "time": "date"}, [3, 5]),
        ({"fraction": 0.3, "per_row": True}, [1, 3]),
    ],
)
def test_a_log_is_split_by_time_as_a_frame_a_file_or_a_matrix(options, held, tmp_path):
    log = LOG.assign(date=DATES.strftime("%d/%m/%Y"))
    train, test = dcc.holdout(log, **options)
    assert (test.index.tolist(), len(train)) == (held, 6 - len(held))
    log.to_csv(tmp_path / "log.csv", index=False)
    for X in tmp_path / "log.csv", dcc.open(log), dcc.convert(log, tmp_path / "log"), tmp_path / "log":
        for found, expected in zip(dcc.holdout(X, **options), (train, test), strict=True):
            counts = pd.crosstab(expected.user, expected.item).reindex(
                index=[7, 8, 9], columns=list("abc"), fill_value=0
            )
            np.testing.assert_array_equal(found.to_numpy(), counts)
            np.testing.assert_array_equal(found.lines.times, SECONDS[expected.index])


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (LOG, {"at": "2015-01-01"}, "not within"),
        (LOG, {"at": 5}, "must be a date"),
        (LOG[["user", "item"]], {"per_row": True}, "needs a log with times"),
        (LOG.assign(date=DATES.where(DATES.month > 1)), {"time": "date"}, "1 line of the log had no"),
    ],
)
def test_splits_that_cannot_be_made_are_refused(log, options, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.holdout(log, **options)


@pytest.mark.parametrize(
    "form",
    ["%y-%m-%d", "%m/%d/%Y %I:%M %p", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%Y-%m-%d %H:%M:%S UTC", "%a, %d %b %Y"],
)
@pytest.mark.parametrize("first", ["2011-05-13", "2011-01-20"])
def test_a_spelling_is_read_whichever_date_comes_first(form, first):
    dates = DATES[1:].insert(0, pd.Timestamp(first))
    log = LOG.assign(date=dates.strftime(form))
    times = dcc.open(log, triplets=["user", "item"]).lines.times
    np.testing.assert_array_equal(times, (dates - pd.Timestamp(0)).total_seconds())


@pytest.mark.parametrize("dates", [DATES.strftime("%Y%m%d%H"), DATES.to_period("D")])
def test_packed_hours_and_periods_are_dates(dates):
    np.testing.assert_array_equal(dcc.open(LOG.assign(date=dates), time="date").lines.times, SECONDS)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_date_to_split_at_is_in_the_zone_of_the_log(as_text):
    dates = DATES.tz_localize("Asia/Tokyo")
    log = LOG.assign(date=dates.astype(str) if as_text else dates)
    assert dcc.holdout(log, at="2011-06-07")[1].index.tolist() == [3, 4, 5]
    assert len(dcc.holdout(dcc.open(log), at="2011-06-07")[1].lines.times) == 3
    assert dcc.holdout(log, at="2011-06-07T00:00Z")[1].index.tolist() == [3, 5]


def test_a_frame_of_arrow_columns_is_the_same_log():
    matrix = dcc.open(LOG.convert_dtypes(dtype_backend="pyarrow"))
    pd.testing.assert_frame_equal(matrix.to_pandas(), dcc.open(LOG).to_pandas())
    np.testing.assert_array_equal(matrix.lines.times, SECONDS)
