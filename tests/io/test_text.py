import gzip
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest

import dcc
from dcc.io.text.lines import read_chunks

CLEAN = "gene,a,b,c\n007,1.5,2,3\nNA,-4,,6\ng3,7,8,9.25\n"
EXPECTED = pd.DataFrame([[1.5, 2, 3], [-4, np.nan, 6], [7, 8, 9.25]], ["007", "NA", "g3"], ["a", "b", "c"])


def read(tmp_path, text, **options):
    path = tmp_path / "table.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return dcc.open(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",,", ",NA,").replace(",", "  "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",,", ",#N/A,"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("gene,", ""),
        CLEAN.replace("g3", '"g3"').replace("-4", "\u22124"),
        "\ufeff" + CLEAN,
        CLEAN.replace("gene", '"gene\nname"'),
        CLEAN.replace("c\n", "c\n,-,-,-\n"),
        "Stress response, 2024\n\n" + CLEAN,
        "Stress response,,,\n" + CLEAN,
        "# exported\n# by a tool\n" + CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN + "# the end\n",
        CLEAN.replace("g3", "gene,a,b,c\ng3"),
        CLEAN.replace("c\n", "c\nunit,mg,mg,kg\n"),
        CLEAN.replace("-4", "(4)").replace("1.5", "150%").replace("9.25", "\uff19\uff0e\uff12\uff15"),
        CLEAN + "Total,4.5,10,18.25\n",
        "gene,a,b,c,Total\n007,1.5,2,3,6.5\nNA,-4,,6,2\ng3,7,8,9.25,24.25\n",
        "tissue,a,b,c,gene\nlung,1.5,2,3,007\nlung,-4,,6,NA\nlung,7,8,9.25,g3\n",
        "Geneid,Chr,Start,Length,a,b,c\n007,I,5,9,1.5,2,3\nNA,I,7,9,-4,,6\ng3,X,1,8,7,8,9.25\n",
        "gene,entrez_id,a,b,c\n007,12,1.5,2,3\nNA,,-4,,6\ng3,5,7,8,9.25\n",
    ],
)
def test_tables_as_people_save_them_read_the_same(tmp_path, text):
    pd.testing.assert_frame_equal(read(tmp_path, text).to_pandas(), EXPECTED)


def test_compression_encodings_and_text_columns(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    pd.testing.assert_frame_equal(dcc.open(tmp_path / "t.csv.gz").to_pandas(), EXPECTED)
    pd.testing.assert_frame_equal(read(tmp_path, CLEAN.encode("utf-16"), encoding="utf-16").to_pandas(), EXPECTED)
    matrix = read(tmp_path, "id,x,tissue,y\n1,0.5,liver,2\n2,3,lung,4\n")
    assert (matrix.row_names.tolist(), matrix.column_names.tolist()) == (["1", "2"], ["x", "y"])
    assert "tissue" in matrix.notes[0]
    assert dcc.convert(matrix, tmp_path / "m").row_annotations.to_dict() == {"tissue": {"1": "liver", "2": "lung"}}


@pytest.mark.parametrize("cells", ['"1,234.5";0.5', "1.234,5;0,5", "1 234,5;0,5", "1\xa0234.5;0.5", "1'234.5;.5"])
def test_thousands_marks_are_read_where_the_decimal_mark_is_clear(tmp_path, cells):
    assert read(tmp_path, f"gene;a;b\ng1;{cells}\ng2;1;2\n").to_numpy().tolist() == [[1234.5, 0.5], [1, 2]]


def test_two_header_levels_numeric_annotations_and_rows_known_only_by_position(tmp_path):
    frame = pd.DataFrame(
        np.eye(4) / 2, pd.Index(list("wxyz"), name="gene"), pd.MultiIndex.from_product([("a", "b"), (1, 2)])
    )
    np.testing.assert_array_equal(read(tmp_path, frame.to_csv()).to_numpy(), frame)
    assert read(tmp_path, CLEAN, set_aside="b").column_names.tolist() == ["a", "c"]
    matrix = read(tmp_path, "5,,,\n1.5,2,3,1\n,,,\n4,2.5,1,1\n", header=False)
    assert (matrix.shape, matrix.notes[0][:19]) == ((3, 4), "Skipped 1 empty row")


def test_a_zip_must_hold_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.mkdir("data")
        archive.writestr("data/t.csv", CLEAN)
    pd.testing.assert_frame_equal(dcc.open(tmp_path / "t.zip").to_pandas(), EXPECTED)
    with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("data/u.csv", CLEAN)
    with pytest.raises(dcc.InputError, match="holds 2 files"):
        dcc.open(tmp_path / "t.zip")


def test_a_late_comma_is_not_guessed_to_be_thousands(tmp_path):
    with pytest.raises(dcc.InputError, match="line 302.*decimal"):
        read(tmp_path, "gene;a;b\n" + "".join(f"g{i};1;2\n" for i in range(300)) + "x;1,234;2\n")


def test_missing_codes_and_duplicate_names(tmp_path):
    matrix = read(tmp_path, "gene,a,b,c,d\ng 1,99,ND,1,1\ng\xa01,2,ND,-1,1\nND,3,4,99.5,1\n", missing=[99, "-1", "ND"])
    np.testing.assert_array_equal(matrix.to_numpy()[:, :3], [[np.nan, np.nan, 1], [2, np.nan, np.nan], [3, 4, 99.5]])
    assert matrix.row_names.tolist() == ["g 1", "g 1", "ND"]
    assert matrix.notes == ("Duplicate row names were kept: 'g 1'.",)


@pytest.mark.parametrize("size", [1, 7, 40])
def test_chunk_edges_change_neither_values_nor_line_numbers(tmp_path, monkeypatch, size):
    monkeypatch.setattr("dcc.io.text.reading.read_chunks", partial(read_chunks, size=size))
    text = "A title\n\n" + CLEAN.replace("g3", '"g\n3"').replace("\nNA", "\n,,,\nNA")
    pd.testing.assert_frame_equal(read(tmp_path, text).to_pandas(), EXPECTED.rename({"g3": "g 3"}))
    with pytest.raises(dcc.InputError, match="line 9 has 2 fields"):
        read(tmp_path, text + "g4,1")


@pytest.mark.parametrize("options", [{}, {"index": False}, {"index": False, "header": False}])
def test_what_pandas_writes_reads_back(tmp_path, options):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 5)))
    np.testing.assert_array_equal(read(tmp_path, frame.to_csv(**options)).to_numpy(), frame)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("country,2021,2020\nFrance,1.5,2\nSpain,2,1\n", "header=True"),
        (",3,4,1,2\n1,5,3,4,2\n4,2,3,4,5\n2,2,3,1,5\n", "header=True"),
        ("3,-7.8,8.7,1.1\n4,4.1,-0.2,6.3\n2,9.5,0.5,9.1\n3,0.1,8.3,1.8\n", "set_aside="),
        ("site,Cu,Pb,Zn\nA,1,<0.1,2\nB,2,<0.1,3\nC,3,0.5,1\n", "line 2, column 'Pb'"),
        ("site,a,b,c\nA,1,2.5-,2\nB,2,3-,3\nC,3,0.5,1\n", "line 2, column 'b'"),
        (CLEAN + "Total,4.5,17,18.25\n", "summary"),
        ("gene,a,b\n", "no rows"),
        ("gene\tsample 1\tsample 2\n", "no rows"),
        (CLEAN + "g4,1,inf,3\n", "line 5, column 'b': 'inf' is infinite"),
        (CLEAN + "g4,1,#DIV/0!,3\n", "line 5, column 'b'.*missing="),
        ("gene;a;b\ng1;1.234;2\ng2;3;5.678\n", "decimals or thousands"),
        (CLEAN + "g4,1,2\n", "line 5 has 3 fields"),
        (CLEAN + "g4,1,2,3,4\n", "line 5 has 5 fields"),
        (CLEAN + "g4,1,oops,3\n", "line 5, column 'b': 'oops'"),
        (CLEAN.replace("g3", "g\u00e8ne").encode("cp1252"), "encoding"),
        ("gene;a;b\ng1;1,234;2\ng2;3;5,678\n", "decimals or thousands"),
        ("station,2001,2002,2003,2004\nOslo,.5,.2,.9,.1\nRome,.3,.1,.4,.2\n", "header=True"),
        ("code,a,b\n11,.5,.2\n12,.3,.1\n15,.7,.2\n19,.1,.9\n", "row_names=True"),
    ],
)
def test_faults_and_ambiguities_are_named(tmp_path, text, message):
    with pytest.raises(dcc.InputError, match=message):
        read(tmp_path, text)
