import gzip

import numpy as np
import pandas as pd
import pytest

import dcc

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


@pytest.mark.parametrize("options", [{}, {"index": False}, {"index": False, "header": False}])
def test_what_pandas_writes_reads_back(tmp_path, options):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 5)))
    np.testing.assert_array_equal(read(tmp_path, frame.to_csv(**options)).to_numpy(), frame)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (CLEAN + "Total,4.5,10,18.25\n", "summary"),
        ("gene,a,b\n", "no column is numeric"),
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
