"""The report in a real browser, at a wide and at a narrow width."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright
from sklearn.base import clone

import dcc
from dcc.cli.main import main
from dcc.models.registry import BUILT_IN
from tests.analysis.test_maps import CUBE
from tests.views import planted_table, planted_views

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium"),
]
HOSTILE = "</script><img src=x onerror=\"document.title='ran'\">"
PLANTED = dcc.datasets.make_planted((120, 60), noise=0.05, mirrored=0.3)
FRAME = PLANTED.matrix.to_pandas().rename(index={PLANTED.coclusters[0].rows[0]: HOSTILE})
FRAME = FRAME.rename(index=str, columns="c{}".format).rename_axis(index="gene", columns="sample")
MODELS = [
    dcc.PONEOCC(),
    dcc.LDCC(max_iter=6),
    dcc.NBCC(max_iter=6, n_row_clusters=3, n_column_clusters=3),
    dcc.Mondrian(max_iter=6),
    dcc.Ensemble(dcc.NBCC(max_iter=6), n_runs=2, max_iter=6),
    dcc.Recommender(n_fits=2, max_iter=4),
    dcc.Triclustering(3, 3, n_init=1),
]


@pytest.fixture
def browse():
    """Opens a page. An error in its script fails the test."""
    errors = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.set_default_timeout(20_000)
        yield lambda path: (page.goto(Path(path).resolve().as_uri()), page)[1]
    assert not errors


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def lists(page):
    return [own.input_value().splitlines() for own in page.locator(".members textarea").all()]


def table_under(page, title):
    table = page.locator(f"h4:text-is('{title}') + div").first
    return pd.DataFrame([texts(line, "td") for line in table.locator("tbody tr").all()], columns=texts(table, "th"))


def check_layout(page):
    """Nothing runs off a phone's screen unannounced, no figure shrinks, and every heading is explained."""
    for width in 1200, 340:
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(
            """[...document.querySelectorAll(".scroll")].every((box) =>
                box.previousSibling.hidden === box.scrollWidth <= box.clientWidth + 1)"""
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        scales = page.locator(".figures img").evaluate_all("all => all.map(image => image.width / image.naturalWidth)")
        # The smallest legends have 8 points, at 120 dots an inch.
        assert min(scales) * 8 * 120 / 72 >= 9
    assert page.locator(".cue:visible").count()
    assert not page.locator("#explorer th[title='']").count()


def check_search(page):
    page.fill("#search", f"{HOSTILE.upper()}\nnobody")
    assert texts(page, "#matches p")[0] == "No member or marker is named nobody."
    assert texts(page, "#matches p")[1].startswith(f"{HOSTILE}: ")
    button = page.locator("#matches button").first
    title, place, size, kind = re.fullmatch(r"(.*): no. (\d+) of its (\d+) (.*)", button.text_content()).groups()
    button.click()
    assert texts(page, "#chosen h3") == [title]
    names = page.locator(f".members:has(h4:text-is('{size} {kind}')) textarea").input_value().splitlines()
    assert names[int(place) - 1] == HOSTILE
    with page.expect_download() as download:
        page.locator(".members a").first.click()
    assert Path(download.value.path()).read_text().splitlines() == lists(page)[0]
    page.locator(".members button").first.click()
    assert page.evaluate("String(getSelection())").splitlines() == lists(page)[0]

    marker = page.evaluate(
        "CONTENTS.entries.flatMap(one => one.groups).find(one => one.tables.markers?.size).tables.markers.lines[0][0]"
    )
    page.fill("#search", marker)
    page.locator("#matches button:has-text('marker 1,')").first.click()
    assert table_under(page, "Best markers").name[0] == marker


def check_address(page):
    last = page.locator("#choice option").last.get_attribute("value")
    page.select_option("#choice", last)
    members = lists(page)
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#choice"), texts(page, "#chosen h3"), lists(page)) == (last, [last], members)
    page.select_option("#choice", index=0)
    page.go_back()
    expect(page.locator("#chosen h3")).to_have_text([last])


def check_summary(page, summary):
    column = texts(page, "#summary th").index("n_rows")
    page.locator("#summary th button").nth(column).dblclick()
    sizes = f"#summary td:nth-child({column + 1})"
    assert list(map(int, texts(page, sizes))) == sorted(summary.n_rows, reverse=True)[:500]
    page.locator("#summary tbody tr").first.click()
    largest = summary.sort_values("n_rows", ascending=False, kind="stable").reset_index().iloc[0]
    assert texts(page, "#chosen h3")[0].endswith(
        f"luster {np.ravel(largest.get('row_cluster', largest.cocluster))[0]:.0f}"
    )
    page.select_option("#summary select", label="cocluster")
    for wanted, numbers in {"1": [1], "<= 1": [0, 1], "no such thing": []}.items():
        page.fill("#summary input", wanted)
        assert sorted(map(int, texts(page, "#summary td:first-child"))) == numbers
    assert texts(page, "#summary .aside")[-1] == "Nothing matches."


def test_every_model_is_browsed():
    assert [type(model).__name__ for model in MODELS] == [spec.name for spec in BUILT_IN]


@pytest.mark.parametrize(
    "model",
    [MODELS[0], *(pytest.param(model, marks=pytest.mark.slow) for model in MODELS[1:])],
    ids=lambda model: type(model).__name__,
)
def test_the_controls_work(model, browse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = FRAME.copy()
    frame.iloc[-25:, -15:] -= 4 * FRAME.to_numpy().std()
    model = clone(model).fit(
        dcc.convert((frame.abs() * 2).round() if isinstance(model, dcc.Recommender) else frame, "m")
    )
    model.save("fit.zarr")
    pd.DataFrame({"kind": np.where(model.rows_[0], HOSTILE, "b")}, FRAME.index).rename_axis("id").to_csv("notes.csv")
    Path("sets.gmt").write_text("\t".join([HOSTILE, "a set", *model.coclusters_[0].row_names]))
    command = "report fit.zarr --annotations notes.csv --gene-sets sets.gmt"
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    page = browse("fit.html")
    assert texts(page, ".about dd b")[:2] == ["gene", "sample"]
    assert re.match("The result (is|is not|may not be) final", page.text_content("#ending"))
    assert {"Enriched gene sets", "Associations"} <= set(texts(page, "#chosen h4"))
    assert page.locator("canvas").count()
    check_layout(page)
    check_search(page)
    check_address(page)
    check_summary(page, model.summary())
    assert page.title() == f"{type(model).__name__} report"


def test_a_lowered_level_has_its_members_as_markers(browse, tmp_path):
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 60))).rename(index="g{}".format)
    values.iloc[:40, :15] -= 4
    model = dcc.PONEOCC().fit(values)
    assert model.summary().loc[0, ["n_rows", "n_mirrored", "mostly"]].tolist() == [40, 0, "lowered"]
    dcc.report(model.with_cluster_names({0: HOSTILE}), tmp_path / "fit.html", X=values)
    page = browse(tmp_path / "fit.html")
    markers = table_under(page, "Best markers")
    assert (len(markers), set(markers.member)) == (20, {"lowered"})
    assert set(markers.name) <= set(values.index[:40])
    page.fill("#search", "g7")
    assert texts(page, "#matches button")[0] == f"Co-cluster: {HOSTILE}: no. 8 of its 40 lowered rows"


@pytest.mark.parametrize(
    "model",
    [
        dcc.NBCC(),
        *(pytest.param(own, marks=pytest.mark.slow) for own in (dcc.Mondrian(max_iter=40), dcc.Ensemble(n_runs=2))),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.slow
def test_a_subcluster_is_chosen_like_any_cluster(model, browse, tmp_path):
    rng, types = np.random.default_rng(0), np.repeat([0, 1, 2], [60, 40, 20])
    means = np.repeat([[9, 0, 0], [0, 9, 0], [0, 9, 4]], 5, axis=1)
    cells = pd.DataFrame(means[types] + rng.normal(size=(120, 15))).add_prefix("g").rename(index="cell{}".format)
    model = clone(model).fit(cells).cut(2)
    dcc.report(model.with_cluster_names({model.row_labels_[-1]: "T"}), tmp_path / "fit.html", X=cells)
    page = browse(tmp_path / "fit.html")
    page.select_option("#choice", "Row cluster: T")
    assert table_under(page, "Subclusters").members.tolist() == ["40", "20"]
    page.locator("#chosen tr[tabindex]").last.click()
    assert (page.input_value("#choice"), lists(page)) == ("Row subcluster 2", [list(cells.index[100:])])
    assert set(table_under(page, "Best markers").name[:5]) == set(cells.columns[10:])


@pytest.mark.parametrize(
    "model",
    [MODELS[-1], *(pytest.param(model, marks=pytest.mark.slow) for model in MODELS[:-2])],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.slow
def test_a_cube_has_coordinates_and_a_map_of_the_chosen_cluster(model, browse, tmp_path):
    has_layers = isinstance(model, dcc.Triclustering)
    dims = {"column_dims": "time", "layer_dims": "variable"} if has_layers else {"column_dims": ("variable", "time")}
    cube = dcc.open(CUBE + 20 * (CUBE.x > 8) * (CUBE.time.dt.year > 2008), **dims)
    model = clone(model).fit(cube)
    dcc.report(model, tmp_path / "fit.html", X=cube)
    page = browse(tmp_path / "fit.html")
    assert texts(page, ".about dd b")[0] == "y and x"
    first = model.to_pandas().query("cluster == 0")
    assert set(lists(page)[0]) <= {f"y={y:g}, x={x:g}" for y, x in zip(first.y, first.x, strict=True)}
    assert page.locator(".map img").evaluate("image => image.decode().then(() => image.naturalWidth)")
    assert all(re.search(word, page.text_content("#summary")) for word in ("leaf", r"20\d\d-01-01"))
    check_layout(page)


@pytest.mark.slow
def test_views_and_a_table_are_browsed(browse, tmp_path):
    table = planted_table(240)[0].replace({"plan": {"plus": HOSTILE}}).rename(index={0: HOSTILE})
    views = {HOSTILE: planted_views()[0]["protein"].set_axis(table.index), "table": dcc.open(table, categorical=True)}
    model = dcc.NBCC(max_iter=20).fit(views)
    for fitted, X in (model, views), (model.views_["table"], table):
        dcc.report(fitted, tmp_path / "fit.html", X=X, overwrite=True)
        page = browse(tmp_path / "fit.html")
        assert {"Best markers", "The views that set it apart"} <= set(texts(page, "#chosen h4"))
        check_layout(page)
        assert page.title() == "NBCC report"


@pytest.mark.slow
def test_an_empty_result_says_so(browse, tmp_path):
    dcc.report(dcc.PONEOCC(min_rows=100).fit(FRAME), tmp_path / "fit.html", X=FRAME)
    page = browse(tmp_path / "fit.html")
    assert "No significant co-cluster" in " ".join(texts(page, ".note"))
    assert page.locator("#explorer").is_hidden()
