"""What goes into the report, and what it costs."""

import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats

import dcc
from dcc.analysis.passes import answers
from dcc.analysis.report.pictures import Picture
from tests.batches import COUNTS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def page_of(model, folder, **options):
    dcc.report(model, folder / "fit.html", overwrite=True, **options)
    return (folder / "fit.html").read_text()


def table_of(page, title, kind):
    entries = json.loads(re.search("const CONTENTS = (.*);", page)[1])["entries"]
    table = next(entry for entry in entries if entry["title"] == title)["groups"][0]["tables"][kind]
    return pd.DataFrame(table["lines"], columns=table["headings"])


def test_the_report_says_which_view_sets_each_cluster_apart(tmp_path):
    rng, groups = np.random.default_rng(0), np.arange(300) % 6
    views = {
        name: rng.normal(size=(300, 10)) + 4 * np.outer(groups == own, np.arange(10) % 2)
        for own, name in enumerate("ab")
    }
    model = dcc.NBCC(max_iter=20).fit(views)
    for row, view in enumerate(views):
        table = table_of(page_of(model, tmp_path), f"Row cluster {model.row_labels_[row]}", "views")
        assert table.set_index("view").contribution[view] > 0.85


@pytest.mark.parametrize("axis", ["rows", "columns"])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_a_picture_has_its_lines_standardised_across_members_and_then_others(axis, layout):
    values = np.random.default_rng(0).normal(size=(12, 12))
    picture = Picture.of(axis, np.array([9, 2]), np.array([5, 11]), 12)
    encoded = answers(dcc.open(layout(values), block_rows=5), {0: picture.question((), are_counts=False)})[0]
    lines = (values.T if axis == "rows" else values)[np.ix_([9, 2], [5, 11, 0, 1, 2, 3, 4, 6, 7, 8, 9, 10])]
    steps = np.frombuffer(base64.b64decode(encoded["cells"]), np.int8).reshape(-1, encoded["width"])
    np.testing.assert_allclose(steps / 127 * 3, scipy.stats.zscore(lines, axis=1), atol=0.02)


@pytest.mark.slow
def test_a_million_rows_make_a_page_under_ten_megabytes(tmp_path):
    frame = dcc.datasets.make_checkerboard((10**6, 12)).matrix.to_pandas().rename(index="AAACCTGAGAAGGCCT-{}".format)
    dcc.report(dcc.Triclustering(30, 4, n_init=1, max_iter=2).fit(frame), tmp_path / "fit.html", X=frame)
    assert (tmp_path / "fit.html").stat().st_size < 10**7


@pytest.mark.parametrize("axis", ["rows", "columns"])
def test_a_cluster_lists_its_subclusters_with_their_markers(axis, tmp_path):
    rng, types = np.random.default_rng(0), np.repeat([0, 1, 2], [60, 40, 20])
    means = np.repeat([[9, 0, 0], [0, 9, 0], [0, 9, 4]], 5, axis=1)
    cells = pd.DataFrame(means[types] + rng.normal(size=(120, 15))).add_prefix("g")
    matrix = dcc.open(cells if axis == "rows" else cells.T)
    model = dcc.NBCC().fit(matrix).cut(**{f"n_{axis[:-1]}_clusters": 2})
    title = f"{axis[:-1].title()} cluster {getattr(model, f'{axis[:-1]}_labels_')[-1]}"
    table = table_of(page_of(model, tmp_path, X=matrix), title, "subclusters")
    assert table.members.tolist() == [40, 20]
    assert set(table["markers"].iloc[1].split("; ")[:5]) == set(cells.columns[10:])


@pytest.mark.parametrize(
    ("model", "prepare"),
    [
        (dcc.NBCC(max_iter=10), lambda matrix: matrix),
        (dcc.NBCC(max_iter=10), lambda matrix: matrix.most_variable(60)),
        (dcc.PONEOCC(effort=0), lambda matrix: matrix.log1p()),
    ],
)
def test_markers_and_the_report_read_the_matrix_at_most_twice(model, prepare, tmp_path, monkeypatch):
    matrix, n_read = dcc.open(COUNTS.values, block_rows=100), []
    model.fit(prepare(matrix))
    read = type(matrix.source).read
    monkeypatch.setattr(
        type(matrix.source), "read", lambda self, *span: n_read.append(span[1] - span[0]) or read(self, *span)
    )
    dcc.markers(model, matrix)
    assert sum(n_read) == 600 * (2 if model.n_features_in_ == 60 else 1)
    n_read.clear()
    page_of(model, tmp_path, X=matrix)
    assert sum(n_read) == 600 * 2


def test_the_page_says_whether_the_result_is_final(tmp_path):
    assert "The result is final." in page_of(dcc.NBCC().fit(COUNTS.values), tmp_path)
    assert re.search("The result (is not|may not be) final", page_of(dcc.NBCC(max_iter=3).fit(COUNTS.values), tmp_path))


def test_the_page_has_the_headings_of_a_file_and_of_a_log(tmp_path):
    table = pd.DataFrame(COUNTS.values[:30, :8]).rename(index="p{}".format, columns="c{}".format).rename_axis("probe")
    table.to_csv(tmp_path / "table.csv")
    assert "30, by <b>probe</b>" in page_of(dcc.NBCC(max_iter=3).fit(tmp_path / "table.csv"), tmp_path)
    log = table.melt(var_name="shop", value_name="count", ignore_index=False).reset_index()
    page = page_of(dcc.NBCC(max_iter=3).fit(dcc.open(log, triplets=True)), tmp_path)
    assert re.findall(", by <b>(.*?)</b>", page) == ["probe", "shop"]
