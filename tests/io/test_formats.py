import gzip
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xlwt

import dcc

EXPECTED = pd.DataFrame([[1.5, 2, 3], [-4, np.nan, 6], [7, 8, 9.125]], ["007", "NA", "g3"], ["a", "b", "c"])
GCT = "#1.2\t\t\n3\t3\t\nName\tDescription\ta\tb\tc\t\n007\t1\t1.5\t2\t3\t\nNA\t2\t-4\t\t6\t\ng3\t3\t7\t8\t9.125\t\n"
GEO = (
    '!Series_title\t"A study"\n\n!Sample_characteristics_ch1\t"age: 3"\t"age: 4"\t"age: 9"\n'
    '!series_matrix_table_begin\n"ID_REF"\t"a"\t"b"\t"c"\n"007"\t1.5\t2\t3\n"NA"\t-4\tnull\t6\n"g3"\t7\t8\t9.125\n'
    "!series_matrix_table_end\n"
)
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def written(path, text):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.mark.parametrize(
    ("name", "text", "of_rows", "of_columns"),
    [
        ("m.gct", GCT, ["Description"], []),
        (
            "m.GCT.gz",
            "#1.3\n3\t3\t0\t1\nid\ta\tb\tc\ndose\t1\t2\t3\n007\t1.5\t2\t3\nNA\t-4\tNaN\t6\ng3\t7\t8\t9.125\n",
            [],
            ["dose"],
        ),
        (
            "m.cdt",
            "GID\tORF\tNAME\tGWEIGHT\ta\tb\tc\nAID\t\t\t\tA1\tA2\tA3\nEWEIGHT\t\t\t\t1\t1\t1\n"
            "G1\t007\tx\t1\t1.5\t2\t3\nG2\tNA\t\t1\t-4\t\t6\nG3\tg3\tz\t1\t7\t8\t9.125\n",
            ["GID", "NAME", "GWEIGHT"],
            ["AID", "EWEIGHT"],
        ),
        ("m.pcl", "ID\ta\tb\tc\nEWEIGHT\t1\t1\t1\n007\t1.5\t2\t3\nNA\t-4\t\t6\ng3\t7\t8\t9.125\n", [], ["EWEIGHT"]),
        ("m.txt.gz", GEO, [], ["age"]),
    ],
)
def test_expression_formats(tmp_path, name, text, of_rows, of_columns):
    matrix = dcc.convert(written(tmp_path / name, text), tmp_path / "m.zarr")
    pd.testing.assert_frame_equal(matrix.to_pandas(), EXPECTED)
    assert (list(matrix.row_annotations), list(matrix.column_annotations), matrix.n_missing) == (of_rows, of_columns, 1)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.gct", GCT.partition("g3")[0], "gives 3 rows, but 2 follow"),
        ("m.gct", GCT.replace("3\t3\t\nName", "3\t4\nName"), "gives 4 columns"),
        ("m.gct", GCT.replace("3\t3\t\nName", "2000000000\t3\nName"), "claims 6,000,000,000 values"),
        ("m.gct", "#1.2\nName\tDescription\ta\n", "line 2"),
        ("m.txt", GEO.partition('"g3"')[0], "truncated"),
        ("m.mtx", BANNER + "2 2 3\n1 1 5\n", "gives 3 entries, but 1 follow"),
        ("m.mtx", BANNER + "2 2 1\n0 1 5\n", "row 0, column 1 is outside"),
        ("m.mtx", BANNER + "2 2 2\n1 2 5\n1 2 6\n", "Row 1, column 2 is given more than once"),
        ("m.mtx", BANNER + "2 2 1\n1 1 five\n", "line 3, column 'value'"),
        ("m.mtx", BANNER + "2000000000 1000 1\n1 1 5\n", "claims"),
        ("m.mtx.gz", BANNER + "90000 90000 8000000000\n1 1 5\n", "claims"),
        *((f"m.{suffix}", "a,b\n1,2\n", "damaged") for suffix in ("xlsx", "xls", "parquet", "h5ad", "npy", "nc")),
        ("m.rds", "", "does not read"),
    ],
)
def test_damaged_files_are_refused(tmp_path, name, text, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.open(written(tmp_path / name, text))


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("wrap", [np.array, scipy.sparse.coo_array])
def test_matrix_market_as_scipy_writes_it(tmp_path, symmetry, wrap):
    values = np.random.default_rng(0).integers(-2, 3, (5, 5)) / 2
    values = {"general": values[:3], "symmetric": values + values.T, "skew-symmetric": values - values.T}[symmetry]
    scipy.io.mmwrite(tmp_path / "m.mtx", wrap(values), symmetry=symmetry)
    np.testing.assert_array_equal(dcc.open(tmp_path / "m.mtx").to_numpy(), values)


def test_a_10x_folder(tmp_path):
    written(tmp_path / "GSM1_matrix.mtx.gz", BANNER + "%meta\n2 3 2\n2 3 7\n1 1 4\n")
    written(tmp_path / "GSM1_features.tsv.gz", "E1\tNA\tGene Expression\nE2\tTP53\tGene Expression\n")
    written(tmp_path / "GSM1_barcodes.tsv", "AA\nCC\nGG\n")
    matrix = dcc.open(tmp_path, transpose=True)
    assert matrix.to_pandas().to_dict("list") == {"NA": [4, 0, 0], "TP53": [0, 0, 7]}
    assert (matrix.row_names[2], matrix.column_annotations.gene_id["TP53"]) == ("GG", "E2")
    written(tmp_path / "GSM1_barcodes.tsv", "AA\nCC\n")
    with pytest.raises(dcc.InputError, match="2 column names"):
        dcc.open(tmp_path)


def test_excel_sheets(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "m.xlsx"
    book.active.append(["Read me first"])
    sheet = book.create_sheet("data")
    for row in [["A title"], [], ["gene", "a", "b", "c"], [7, 1.5, 2, 3], ["NA", -4, None, "6"], ["g3", 7, 8, 9.125]]:
        sheet.append([None, *row])
    sheet["B8"] = "Source: a notebook"
    sheet["B4"].number_format = "000"
    book.save(path)
    pd.testing.assert_frame_equal(dcc.open(path).to_pandas(), EXPECTED)
    book.copy_worksheet(sheet)["C6"] = "=1+1"
    book.save(path)
    pd.testing.assert_frame_equal(dcc.open(path, sheet="data").to_pandas(), EXPECTED)
    with pytest.raises(dcc.InputError, match="row 6 has a formula"):
        dcc.open(path, sheet="data Copy")
    book["data Copy"]["C6"] = 1
    book.save(path)
    with pytest.raises(dcc.InputError, match="sheet="):
        dcc.open(path)


def test_excels_errors_are_told_apart(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "m.xlsx"
    for row in [["gene", "a", "b"], ["g1", 1, "#N/A"], *([f"g{number}", 1, 2.5] for number in range(2, 30))]:
        book.active.append(row)
    book.save(path)
    assert dcc.open(path).n_missing == 1
    book.active["B4"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(dcc.InputError, match="line 4.*#DIV/0!"):
        dcc.open(path)


def test_the_old_excel_format(tmp_path):
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for place, cell in np.ndenumerate(EXPECTED.reset_index().T.reset_index().T.fillna("").to_numpy()):
        sheet.write(*place, cell)
    book.save(tmp_path / "m.xls")
    pd.testing.assert_frame_equal(dcc.open(tmp_path / "m.xls").to_pandas(), EXPECTED)


@pytest.mark.parametrize("frame", [EXPECTED, EXPECTED.reset_index(names="gene").assign(tissue="lung")])
def test_parquet_and_frames_find_their_names(tmp_path, frame):
    frame.to_parquet(tmp_path / "m.parquet", row_group_size=2)
    for source in (frame, tmp_path / "m.parquet"):
        pd.testing.assert_frame_equal(dcc.open(source).to_pandas(), EXPECTED)
        assert ("tissue" in dcc.open(source).row_annotations) == ("tissue" in frame)


def test_parquet_triplets_and_npy(tmp_path):
    table = EXPECTED.stack().dropna().rename_axis(["user", "item"]).rename("rating").reset_index()
    table.sample(frac=1, random_state=0).to_parquet(tmp_path / "r.parquet", row_group_size=3)
    pd.testing.assert_frame_equal(dcc.open(tmp_path / "r.parquet").to_pandas(), EXPECTED)
    np.save(tmp_path / "m.npy", np.asfortranarray(EXPECTED.fillna(99)))
    np.testing.assert_array_equal(dcc.open(tmp_path / "m.npy", missing=99, transpose=True).to_numpy(), EXPECTED.T)
    np.save(tmp_path / "m.npy", np.array([[{}]]), allow_pickle=True)
    with pytest.raises(dcc.InputError, match="NumPy file of numbers"):
        dcc.open(tmp_path / "m.npy")


def test_a_missing_extra_and_a_stray_option_are_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(dcc.InputError, match="pip install openpyxl"):
        dcc.open(written(tmp_path / "m.xlsx", ""))
    with pytest.raises(dcc.InputError, match="layer= does not apply"):
        dcc.open(written(tmp_path / "m.gct", GCT), layer="counts")
