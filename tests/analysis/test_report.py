"""The report in a real browser, at a wide and at a narrow width."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
from click.testing import CliRunner
from sklearn.base import clone

import dcc
from dcc.analysis.report.findings import findings_of
from dcc.analysis.report.pictures import Picture, painted
from dcc.cli.main import main
from dcc.models.registry import BUILT_IN
from tests.views import planted_table, planted_views

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
needs_browser = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
HOSTILE = "</script><img src=x onerror=\"document.title='ran'\">"
PLANTED = dcc.datasets.make_planted((120, 60), noise=0.05, mirrored=0.3)
FRAME = PLANTED.matrix.to_pandas().rename(index={PLANTED.coclusters[0].rows[0]: HOSTILE})
FRAME = FRAME.rename(index=str, columns="c{}".format)
MODELS = [
    dcc.PONEOCC(),
    dcc.LDCC(max_iter=6),
    dcc.NBCC(max_iter=6, n_row_clusters=3, n_column_clusters=3),
    dcc.Mondrian(max_iter=6),
    dcc.Ensemble(dcc.NBCC(max_iter=6), n_runs=2, max_iter=6),
    dcc.Recommender(n_fits=2, max_iter=4),
    dcc.Triclustering(3, 3, n_init=1),
]


def browse(page):
    """What `report_probe.js` sees in frames of two widths. A browser's window cannot be as narrow as a phone."""
    frames = "".join(
        f'<iframe width={width} srcdoc="{html.escape(page.read_text())}"></iframe>' for width in (1200, 340)
    )
    name = json.dumps(HOSTILE).replace("<", "\\u003c")
    script = f"""{Path(__file__).with_name("report_probe.js").read_text()}
        onload = async () => {{
            const seen = [await probe(frames[0].document, {name}), await probe(frames[1].document, {name})];
            document.body.replaceChildren(JSON.stringify(seen));
        }}"""
    page.with_name("frames.html").write_text(f"<meta charset=utf-8>{frames}<script>{script}</script>")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom --virtual-time-budget=20000"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={page.parent}/profile",
        page.with_name("frames.html").as_uri(),
    ]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(html.unescape(re.search(r"<body>(\[.*\])", output, re.DOTALL)[1]))


def test_every_model_is_browsed():
    assert [type(model).__name__ for model in MODELS] == [spec.name for spec in BUILT_IN]


@needs_browser
@pytest.mark.parametrize(
    "model",
    [MODELS[0], *(pytest.param(model, marks=pytest.mark.slow) for model in MODELS[1:])],
    ids=lambda model: type(model).__name__,
)
def test_the_controls_work(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = clone(model).fit(
        dcc.convert((FRAME.abs() * 2).round() if isinstance(model, dcc.Recommender) else FRAME, "m")
    )
    model.save("fit.zarr")
    pd.DataFrame({"kind": np.where(model.rows_[0], HOSTILE, "b")}, FRAME.index).rename_axis("id").to_csv("notes.csv")
    Path("sets.gmt").write_text("\t".join([HOSTILE, "a set", *model.coclusters_[0].row_names]))
    command = "report fit.zarr --annotations notes.csv --gene-sets sets.gmt"
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    for seen in browse(tmp_path / "fit.html"):
        assert (seen["title"], seen["drawn"], seen["overflow"]) == (f"{type(model).__name__} report", True, 0)
        assert any(seen["pictures"])
        assert seen["matches"][0] == "No member is named nobody."
        assert seen["matches"][1].startswith(f"{HOSTILE}: ")
        assert any(HOSTILE in names.splitlines() for names in seen["lists"])
        assert (seen["download"], seen["copied"]) == (seen["lists"][0], len(seen["lists"][0]))
        assert {"Best markers", "Enriched gene sets", "Associations"} <= set(seen["sections"])
        assert seen["sizes"] == sorted(model.summary().n_rows, reverse=True)[:500]
        largest = model.summary().sort_values("n_rows", ascending=False, kind="stable").reset_index().iloc[0]
        first = np.ravel(largest.get("row_cluster", largest.cocluster))[0]
        assert seen["chosen"][0].endswith(f"luster {first:.0f}")
        assert (seen["filtered"], seen["unexplained"]) == ([0, "Nothing matches."], [])


@needs_browser
@pytest.mark.slow
def test_views_and_a_table_are_browsed(tmp_path):
    table = planted_table(240)[0].replace({"plan": {"plus": HOSTILE}}).rename(index={0: HOSTILE})
    views = {HOSTILE: planted_views()[0]["protein"].set_axis(table.index), "table": dcc.open(table, categorical=True)}
    model = dcc.NBCC(max_iter=20).fit(views)
    for fitted, X in (model, views), (model.views_["table"], table):
        dcc.report(fitted, tmp_path / "fit.html", X=X, overwrite=True)
        for seen in browse(tmp_path / "fit.html"):
            assert (seen["title"], seen["drawn"], seen["overflow"], seen["unexplained"]) == ("NBCC report", True, 0, [])
            assert {"Best markers", "The views that set it apart"} <= set(seen["sections"])


def test_the_report_says_which_view_sets_each_cluster_apart():
    rng, groups = np.random.default_rng(0), np.arange(300) % 6
    views = {
        name: rng.normal(size=(300, 10)) + 4 * np.outer(groups == own, np.arange(10) % 2)
        for own, name in enumerate("ab")
    }
    model = dcc.NBCC(max_iter=20).fit(views)
    table = findings_of(model, {}, None, None).tables["rows"]["views"].set_index(["cluster", "view"]).contribution
    assert min(table[model.row_labels_[0], "a"], table[model.row_labels_[1], "b"]) > 0.85


@needs_browser
def test_an_empty_result_says_so(tmp_path):
    dcc.report(dcc.PONEOCC(min_rows=100).fit(FRAME), tmp_path / "fit.html", X=FRAME)
    for seen in browse(tmp_path / "fit.html"):
        assert "No significant co-cluster" in " ".join(seen["notes"])
        assert (seen["drawn"], seen["overflow"], "lists" in seen) == (True, 0, False)


@pytest.mark.parametrize("axis", ["rows", "columns"])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_a_picture_has_its_lines_standardised_across_members_and_then_others(axis, layout):
    values = np.random.default_rng(0).normal(size=(12, 12))
    picture = Picture.of(axis, np.array([9, 2]), np.array([5, 11]), 12)
    (encoded,) = painted([picture], dcc.open(layout(values), block_rows=5), are_counts=False)
    lines = (values.T if axis == "rows" else values)[np.ix_([9, 2], [5, 11, 0, 1, 2, 3, 4, 6, 7, 8, 9, 10])]
    steps = np.frombuffer(base64.b64decode(encoded["cells"]), np.int8).reshape(-1, encoded["width"])
    np.testing.assert_allclose(steps / 127 * 3, scipy.stats.zscore(lines, axis=1), atol=0.02)


@pytest.mark.slow
def test_a_million_rows_make_a_page_under_ten_megabytes(tmp_path):
    frame = dcc.datasets.make_checkerboard((10**6, 12)).matrix.to_pandas().rename(index="AAACCTGAGAAGGCCT-{}".format)
    dcc.report(dcc.Triclustering(30, 4, n_init=1, max_iter=2).fit(frame), tmp_path / "fit.html", X=frame)
    assert (tmp_path / "fit.html").stat().st_size < 10**7


@pytest.mark.parametrize("axis", ["rows", "columns"])
def test_a_cluster_lists_its_subclusters_with_their_markers(axis):
    rng, types = np.random.default_rng(0), np.repeat([0, 1, 2], [60, 40, 20])
    means = np.repeat([[9, 0, 0], [0, 9, 0], [0, 9, 4]], 5, axis=1)
    cells = pd.DataFrame(means[types] + rng.normal(size=(120, 15))).add_prefix("g")
    matrix = dcc.open(cells if axis == "rows" else cells.T)
    model = dcc.NBCC().fit(matrix).cut(**{f"n_{axis[:-1]}_clusters": 2})
    table = findings_of(model, {None: matrix}, None, None).tables[axis]["subclusters"]
    labels = getattr(model, f"{axis[:-1]}_labels_")
    assert table[["cluster", "members"]].to_numpy().tolist() == [[labels[-1], 40], [labels[-1], 20]]
    assert set(table["markers"].iloc[1].split(", ")[:5]) == set(cells.columns[10:])
