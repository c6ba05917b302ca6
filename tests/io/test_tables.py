"""Which columns and rows of a table are data, and whether it is a log."""

import unicodedata

import dask.dataframe
import numpy as np
import pandas as pd
import pytest

import dcc

COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(3, (12, 3)), columns=list("abc")).rename("g{}".format)
CELLS = np.sort(np.random.default_rng(0).choice(14 * 9, 80, replace=False))
LOG = pd.DataFrame({"user": CELLS // 9 + 1, "item": CELLS % 9 + 1, "rating": CELLS % 5 + 1})


def read(tmp_path, text, **options):
    (tmp_path / "table.txt").write_text(text)
    return dcc.open(tmp_path / "table.txt", **options)


def both_ways(tmp_path, frame, **options):
    return dcc.open(frame, **options), read(tmp_path, frame.to_csv(sep="\t", index=False), **options)


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("label", ["Day {}", "day {} of 2000 or 3000", "a;{}", "1{} h"])
def test_the_separator_is_the_one_that_makes_a_table(tmp_path, separator, label):
    frame = COUNTS.assign(time=[label.format(day % 3) for day in range(12)])
    matrix = read(tmp_path, frame.to_csv(sep=separator, index_label="sample"))
    np.testing.assert_array_equal(matrix.to_numpy(), COUNTS)
    assert matrix.row_annotations.time.tolist() == frame.time.tolist()


def test_two_likely_separators_are_asked_about(tmp_path):
    with pytest.raises(dcc.InputError, match="split at ',' or at ' '.*separator="):
        read(tmp_path, "g1 1,5 2,5\ng2 3,5 4,25\n")
    assert read(tmp_path, "gene a b\ng1 1,5 2,5\ng2 3,5 4,25\n").to_numpy().tolist() == [[1.5, 2.5], [3.5, 4.25]]


@pytest.mark.parametrize(
    "fourth", [CELLS * 7 % 365, 20310101 + CELLS % 28, CELLS / 7, np.where(CELLS % 2, "web", "app")]
)
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_log_with_any_fourth_column_is_never_taken_for_a_matrix(tmp_path, fourth, is_shuffled):
    log = LOG.assign(more=fourth)
    text = (log.sample(frac=1, random_state=0) if is_shuffled else log).to_csv(header=False, index=False)
    with pytest.raises(dcc.InputError, match="triplets=True"):
        read(tmp_path, text)
    np.testing.assert_array_equal(read(tmp_path, text, triplets=True).to_numpy(), dcc.open(LOG).to_numpy())


@pytest.mark.parametrize("high", [2, 6, 100, 10**6])
def test_four_columns_of_counts_are_still_a_matrix(high):
    for seed in range(20):
        assert dcc.open(pd.DataFrame(np.random.default_rng(seed).integers(0, high, (40, 4)))).shape == (40, 4)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda pairs: pairs,
        lambda pairs: pairs.assign(timestamp=10**9 + np.arange(len(pairs))),
        lambda pairs: pairs.map("n{:02}".format),
        lambda pairs: pairs.map("n{:02}".format).set_axis(["who", "what"], axis=1),
    ],
)
def test_pairs_are_counted(tmp_path, arrange):
    pairs = LOG[["user", "item"]].sample(150, replace=True, random_state=0).reset_index(drop=True)
    for matrix in both_ways(tmp_path, arrange(pairs)):
        np.testing.assert_array_equal(matrix.to_numpy(), pd.crosstab(pairs.user, pairs.item))


@pytest.mark.parametrize("duplicates", ["sum", "mean", "last"])
def test_repeated_pairs_are_settled_only_when_asked(tmp_path, monkeypatch, duplicates):
    for name in ("sources", "triplets"):
        monkeypatch.setattr(f"dcc.matrix.{name}.BLOCK_ENTRIES", 30)
    lines = LOG.sample(200, replace=True, random_state=0).reset_index(drop=True)
    codes = lines.item.astype(str).replace("7", "7B")
    log = pd.DataFrame({"Invoice": 70, "StockCode": codes, "Quantity": np.arange(200), "CustomerID": lines.user})
    expected = log.pivot_table("Quantity", "CustomerID", "StockCode", duplicates, fill_value=0)
    roles = ["CustomerID", "StockCode", "Quantity"]
    for matrix in both_ways(tmp_path, log, triplets=roles, duplicates=duplicates):
        np.testing.assert_allclose(matrix.to_numpy(), expected)
    with pytest.raises(dcc.InputError, match="triplets=.*duplicates="):
        read(tmp_path, log.to_csv(index=False))
    with pytest.raises(dcc.InputError, match="more than once.*duplicates="):
        dcc.open(log, triplets=roles)


def test_one_name_in_two_unicode_spellings_is_one_row(tmp_path):
    users = ["Zo\u00eb", unicodedata.normalize("NFD", "Zo\u00eb"), "al", "AL", "Rene\u0301"]
    for matrix in both_ways(tmp_path, pd.DataFrame({"user": users, "item": list("xyxyx"), "rating": range(5)})):
        assert matrix.row_names.tolist() == ["AL", "Rene\u0301", "Zo\u00eb", "al"]
        assert matrix.to_pandas().loc["Zo\u00eb"].tolist() == [0, 1]
        assert "'AL', 'al'" in matrix.notes[0]


@pytest.mark.parametrize(
    "names",
    [
        ["__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"],
        ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"],
    ],
)
def test_a_counting_tools_summary_rows_are_set_aside(tmp_path, names):
    summary = pd.DataFrame(10**6, names, COUNTS.columns)
    for frame in (pd.concat([COUNTS, summary]), pd.concat([summary, COUNTS])):
        for matrix in (*both_ways(tmp_path, frame.reset_index(names="gene")), dcc.open(frame.T).T):
            pd.testing.assert_frame_equal(matrix.to_pandas(), COUNTS.astype(float))
            assert names[0] in matrix.notes[0]
    assert dcc.open(COUNTS.rename({"g3": "ambiguous"})).shape == (12, 3)


@pytest.mark.parametrize(
    "leading",
    [
        {"label": 0.03, "Group": COUNTS.index, "numOtus": 3},
        {"Geneid": COUNTS.index, "Chr": 1, "Start": 5, "End": 9, "Strand": "+", "Length": 4},
        {"Geneid": COUNTS.index, "Length": 4},
        {"Gene Symbol": COUNTS.index, "Locus ID": -np.arange(12), "Cytoband": "1p36"},
        {"station": COUNTS.index, "Lat": 52.1, "Lon": 4.3},
    ],
)
def test_bookkeeping_columns_are_known_by_their_whole_signature(tmp_path, leading):
    frame = pd.concat([pd.DataFrame(leading), COUNTS.reset_index(drop=True)], axis=1)
    for matrix in both_ways(tmp_path, frame):
        pd.testing.assert_frame_equal(matrix.to_pandas(), COUNTS.astype(float))
        assert matrix.row_annotations.shape[1] == len(leading) - 1


@pytest.mark.parametrize(
    "headings",
    [
        ["IDS", "ACTB", "TP53", "MYC"],
        ["ACTB", "ID", "BID", "IDS"],
        ["length", "width", "height", "mass"],
        ["lat", "label", "start", "group"],
        ["cell", "tissue", "organ", "body"],
    ],
)
def test_one_heading_alone_removes_no_column(headings):
    frame = pd.DataFrame(np.random.default_rng(0).poisson(3, (12, 4)), columns=headings)
    assert dcc.open(frame).column_names.tolist() == headings


def test_identifiers_that_are_unlike_the_data_are_names(tmp_path):
    for heading, data in [("ID_REF", COUNTS / 7), ("sample_id", COUNTS)]:
        for matrix in both_ways(tmp_path, data.set_axis(range(1, 13)).reset_index(names=heading)):
            assert (matrix.shape, int(matrix.row_names[0])) == ((12, 3), 1)


@pytest.mark.parametrize("about", [{"batch_id": np.arange(12) % 3}, {"length": np.arange(500, 512)[::-1]}])
def test_a_numeric_annotation_after_the_names_is_no_data(tmp_path, about):
    frame = pd.concat([pd.DataFrame({"contig": COUNTS.index, **about}), COUNTS.reset_index(drop=True)], axis=1)
    for matrix in both_ways(tmp_path, frame):
        assert (matrix.shape, list(matrix.row_annotations)) == ((12, 3), list(about))


def test_a_matrix_with_named_rows_is_no_log_whatever_its_terms(tmp_path):
    terms = COUNTS.set_axis(["gene", "cell", "count"], axis=1)
    assert dcc.open(terms).shape == read(tmp_path, terms.to_csv()).shape == (12, 3)
    assert read(tmp_path, terms.to_csv(index_label="title")).shape == (12, 3)
    reviews = LOG.rename("review {}".format)
    assert dcc.open(reviews).shape == read(tmp_path, reviews.to_csv(index_label="review")).shape == (14, 9)


def test_columns_picks_the_data(tmp_path):
    about = {"Protein IDs": COUNTS.index, "Peptide counts": ["7;2", *"7" * 11], "Peptides": 4, "id": range(12)}
    frame = pd.concat([pd.DataFrame(about), COUNTS.add_prefix("LFQ ").reset_index(drop=True)], axis=1)
    for columns in ("^LFQ", ["LFQ a", "LFQ b", "LFQ c"]):
        for matrix in both_ways(tmp_path, frame, columns=columns):
            pd.testing.assert_frame_equal(matrix.to_pandas(), COUNTS.add_prefix("LFQ ").astype(float))
    for options, message in [({}, "columns="), ({"columns": "TMT"}, "no heading matches"), ({"columns": ["x"]}, "'x'")]:
        with pytest.raises(dcc.InputError, match=message):
            read(tmp_path, frame.to_csv(index=False, sep="\t"), **options)


def test_parquet_parts_come_in_dasks_order(tmp_path):
    frame = pd.DataFrame(np.arange(72.0).reshape(24, 3) / 7, columns=list("abc"))
    dask.dataframe.from_pandas(frame, npartitions=12).to_parquet(tmp_path / "parts", write_index=False)
    np.testing.assert_array_equal(dcc.open(tmp_path / "parts").to_numpy(), frame)


PAIRS = pd.DataFrame({"user": LOG.user.map("u{}".format), "item": LOG.item.map("i{}".format)})


@pytest.mark.parametrize("heading", ["time", "watch_time"])
def test_a_duration_is_a_logs_value(tmp_path, heading):
    for matrix in both_ways(tmp_path, PAIRS.assign(**{heading: LOG.rating * 1.5})):
        assert np.nanmax(matrix.to_numpy()) == 7.5


@pytest.mark.parametrize("words", [[True, False], ["yes", "no"], ["$3.50", "$12"]])
def test_values_in_words_are_not_counted_as_pairs(tmp_path, words):
    with pytest.raises(dcc.InputError, match="'verdict' seems to hold the log's values"):
        read(tmp_path, PAIRS.assign(verdict=words * 40).to_csv(index=False))


def test_times_are_not_taken_for_values(tmp_path):
    log = PAIRS.set_axis(["visitor", "page"], axis=1).assign(timestamp=1_600_000_000 + CELLS)
    for matrix in both_ways(tmp_path, log):
        assert matrix.to_numpy().sum() == 80
    with pytest.raises(dcc.InputError, match="values or times"):
        read(tmp_path, log.to_csv(index=False, header=False))
    assert dcc.open(tmp_path / "table.txt", triplets=["1", "2"]).to_numpy().sum() == 80


def test_one_line_under_user_and_item_is_a_log():
    assert dcc.open(pd.DataFrame({"user": [7], "item": [99]})).to_pandas().to_dict() == {99: {7: 1}}


@pytest.mark.parametrize(
    "headings", [["chr", "start", "end"], ["chrom", "chromStart", "chromEnd"], ["#'chr'", "'start'", "'end'"]]
)
def test_intervals_are_set_aside_and_never_become_names(tmp_path, headings):
    starts = np.arange(12) * 1000 + 5000
    places = pd.DataFrame(dict(zip(headings, ("chr1", starts, starts + 99), strict=True)), COUNTS.index)
    matrix = read(tmp_path, places.join(COUNTS).to_csv(sep="\t", index=False))
    assert list(matrix.column_names) == list("abc")
    assert set(matrix.row_names) == {"chr1"}


@pytest.mark.parametrize("headings", [["art", "start", "end"], ["pos", "neg", "neu"], ["length", "diameter", "mass"]])
def test_words_for_positions_may_head_data(tmp_path, headings):
    frame = (COUNTS + 0.5).set_axis(headings, axis=1)
    assert list(read(tmp_path, frame.to_csv()).column_names) == headings


def test_summary_rows_are_found_where_lines_are_numbered(tmp_path):
    frame = COUNTS.rename({"g10": "__no_feature", "g11": "__ambiguous"}).reset_index()
    np.testing.assert_array_equal(read(tmp_path, frame.to_csv()).to_numpy(), COUNTS[:10])
