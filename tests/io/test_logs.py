"""A log is read as one, or asked about, wherever its columns stand and whatever they are called."""

import gzip

import numpy as np
import pandas as pd
import pytest

import dcc

HEADINGS = ["who", "what", "kunde", "artikel", "menge", "x1", "V2", "visitor", "sku", "asin", "n", "when", "foo", "val"]


def random_log(rng):
    """The entries, and a table with their columns and further ones, shuffled."""
    n_rows, n_columns, n_lines = [(12, 9, 60), (60, 40, 500), (900, 300, 3000)][rng.integers(3)]
    popularity = np.tile(1 / (3 + np.arange(n_columns)) ** rng.choice([0, 1]), n_rows)
    cells = rng.choice(n_rows * n_columns, n_lines, replace=False, p=popularity / popularity.sum())
    cells = np.sort(cells) if rng.random() < 0.5 else cells

    def named(numbers, prefix):
        return [numbers + 1, 7 * numbers + 1000, [f"{prefix}{number}" for number in numbers]][rng.integers(3)]

    values = [rng.integers(1, 6, n_lines), rng.geometric(0.3, n_lines), rng.lognormal(size=n_lines).round(2)]
    values += [rng.integers(1, most, n_lines) for most in (100, 5000)]
    entries = pd.DataFrame(
        {0: named(cells // n_columns, "u"), 1: named(cells % n_columns, "i"), 2: values[rng.integers(5)]}
    )
    seconds = rng.integers(1_500_000_000, 1_700_000_000, n_lines)
    further = [
        seconds * rng.choice([1, 1000]),
        pd.to_datetime(seconds, unit="s").strftime(["%Y-%m-%d", "%d/%m/%Y %H:%M"][rng.integers(2)]),
        rng.choice(["web", "app", "shop"], n_lines),
        rng.uniform(1, 90, n_lines).round(2),
        np.arange(n_lines) + 5000,
        rng.integers(10**5, 10**6, n_lines),
        rng.integers(0, 2, n_lines),
    ]
    chosen = rng.choice(len(further), rng.integers(4), replace=False)
    table = entries.assign(**{f"more{number}": further[number] for number in chosen})
    table.columns = headings = rng.choice(HEADINGS, table.shape[1], replace=False).tolist()
    return entries, table.iloc[:, rng.permutation(table.shape[1])], headings[:3]


def as_dict(matrix):
    return {(str(row), str(column)): value for (row, column), value in matrix.to_pandas().stack().dropna().items()}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_shuffled_log_is_read_rightly_or_asked_about(seed, tmp_path):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        entries, table, roles = random_log(rng)
        table.to_csv(tmp_path / "log.csv", index=False)
        expected = {(str(row), str(column)): value for row, column, value in entries.itertuples(index=False)}
        # Nothing but their order tells the rows from the columns.
        is_swapped = list(table).index(roles[1]) < list(table).index(roles[0])
        for given in (table, tmp_path / "log.csv"):
            try:
                found = dcc.open(given, transpose=is_swapped)
            except dcc.InputError as error:
                found = dcc.open(given, triplets=roles) if "triplets=" in str(error) else pytest.fail(str(error))
            assert found.is_log, table.head()
            assert as_dict(found) == expected, table.head()


def measurements(rng):
    n = rng.choice([20, 200, 2500])
    names, sizes = [f"s{number}" for number in range(n)], rng.lognormal(3, 2, (n, 1))
    body = {
        "age": rng.normal(50, 12, n).round(),
        "pulse": rng.normal(70, 9, n).round(),
        "mass": rng.normal(75, 9, n).round(1),
        "visits": rng.poisson(3, n),
    }
    groups = {"site": rng.choice(list("abc"), n), "sex": rng.choice(["f", "m"], n)}
    return [
        pd.DataFrame(body),
        pd.DataFrame({"patient": names, **groups, **body}),
        pd.DataFrame({**groups, **body}),
        pd.DataFrame({"date": pd.date_range("2020", periods=n).astype(str), **body}),
        pd.DataFrame(rng.poisson(sizes * [1, 2, 5, 1]), names).add_prefix("sample").reset_index(names="gene"),
        pd.DataFrame({"heat": rng.random(n), "wind": rng.random(n), "at": 1_700_000_000 + rng.permutation(n)}),
        pd.DataFrame(rng.random((n, 8))).assign(year=1900 + np.arange(n) // 12, month=np.arange(n) % 12),
        pd.DataFrame(rng.integers(1, 6, (n, 4))).assign(age=body["age"]),
        pd.DataFrame(rng.integers(20, size=(n, 5)) * [1, 2, 4, 8, 16], pd.date_range("2020", periods=n)).reset_index(),
        pd.DataFrame(rng.integers(1, 8, (n, 12))).add_prefix("question"),
        pd.DataFrame(rng.normal(size=(n, 5))).assign(
            donor=rng.choice(list("abcdefgh"), n), kind=rng.choice(list("pqrstuv"), n)
        ),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_ordinary_tables_open_without_a_question(seed, tmp_path):
    for table in measurements(np.random.default_rng(seed)):
        table.rename(columns="c{}".format).to_csv(tmp_path / "table.csv", index=False)
        for given in (table, tmp_path / "table.csv"):
            np.testing.assert_array_equal(dcc.open(given).to_numpy(), table.select_dtypes("number"))


CELLS = np.random.default_rng(0).choice(12 * 9, 60, replace=False)
LINES = list(zip(*np.array([CELLS // 9, CELLS % 9 + 100, CELLS % 5 + 1]).tolist(), strict=True))


def test_repeated_events_with_times_first_are_asked_about(tmp_path):
    users, items, _ = np.array(LINES * 2).T
    events = pd.DataFrame(
        {"at": 1_700_000_000_000 + 977 * np.arange(120), "visitor": users, "kind": "view", "thing": items}
    )
    for table in (events, events.assign(at=pd.to_datetime(events["at"], unit="ms"))):
        with pytest.raises(dcc.InputError, match=r"triplets=\["):
            dcc.open(table)
        assert dcc.open(table, triplets=["visitor", "thing"]).shape == (12, 9)


def test_identifiers_with_a_few_letters_are_asked_about_before_they_are_parsed(tmp_path):
    lines = (f"{user + 500},{item}{'A' * (item == 105)},2024-03-{1 + user * item % 28:02}\n" for user, item, _ in LINES)
    (tmp_path / "log.csv").write_text("Buyer,Stock,Billed\n" + "".join(lines))
    with pytest.raises(dcc.InputError, match=r"triplets=\["):
        dcc.open(tmp_path / "log.csv")


def test_a_tab_after_spaces_does_not_make_a_table_of_one_column(tmp_path):
    (tmp_path / "log.txt").write_text("".join(f"{user} {item} {value}\t{user + item}\n" for user, item, value in LINES))
    with pytest.raises(dcc.InputError, match="separator="):
        dcc.open(tmp_path / "log.txt")
    assert dcc.open(tmp_path / "log.txt", separator=" ", triplets=True).shape == (12, 9)


@pytest.mark.parametrize("header", [None, True, False])
def test_sizes_above_triplets_shift_no_column(header, tmp_path):
    (tmp_path / "log.csv").write_text("12,9\n" + "".join(f"{user},{item},{value}\n" for user, item, value in LINES))
    matrix = dcc.open(tmp_path / "log.csv", header=header, triplets=True)
    assert as_dict(matrix) == {(str(user), str(item)): value for user, item, value in LINES}


def test_a_column_that_becomes_the_names_is_named_in_a_note(tmp_path):
    frame = pd.DataFrame(np.arange(40).reshape(10, 4) ** 2, columns=["start", "id", "lat", "mass"])
    frame.to_csv(tmp_path / "table.csv", index=False)
    for matrix in (dcc.open(frame), dcc.open(tmp_path / "table.csv", row_names=None, set_aside="start")):
        assert "'id' names the rows" in matrix.notes[-1]


def test_endless_blank_lines_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("dcc.io.text.lines._LONGEST_LINE", 2**20)
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(b"\n" * 2**22))
    with pytest.raises(dcc.InputError, match="in a row are blank"):
        dcc.open(tmp_path / "table.csv.gz")


def test_a_sparse_log_of_words_is_asked_about():
    rng = np.random.default_rng(0)
    ids = {
        name: [f"{name}{number}" for number in rng.integers(size, size=2000)]
        for name, size in (("u", 50_000), ("i", 9000))
    }
    with pytest.raises(dcc.InputError, match=r"triplets=\["):
        dcc.open(pd.DataFrame(ids | {"amount": rng.integers(1, 6, 2000), "cost": rng.random(2000)}))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_question_that_was_answered_for_a_fit_is_not_asked_again():
    table = pd.DataFrame(np.array(LINES), columns=list("abc"))
    model = dcc.NBCC(max_iter=4).fit(dcc.open(table, triplets=False))
    assert len(model.predict(table)) == 60
