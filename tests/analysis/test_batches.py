"""Reading a fit that had batches, and preparing a matrix for one."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dcc
from dcc.cli.main import main
from tests.batches import UNEVEN, in_batches

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("kind", ["counts", "gaussian"])
def test_markers_are_those_of_a_regression_on_the_cluster_and_the_batches(kind):
    data = in_batches(kind, UNEVEN, effect=1)
    model = dcc.NBCC(max_iter=30).fit(dcc.open(data.values, block_rows=250), row_batches=data.batches)
    found = dcc.markers(model, data.values, 10).query("cluster == 0")
    assert set(found.position % 6) == {data.types[model.row_labels_ == 0][0]}

    depths = model.result_.size_factors("rows")[:, None]
    values = np.log1p(data.values / depths * np.median(depths)) if kind == "counts" else data.values
    design = np.column_stack([model.row_labels_ == 0, np.eye(2)[data.batches]])
    slopes, squares = np.linalg.lstsq(design, values[:, found.position], rcond=None)[:2]
    np.testing.assert_allclose(found.effect_size, slopes[0] / np.sqrt(squares / 598), rtol=1e-4)


@pytest.mark.parametrize("kind", ["counts", "gaussian"])
def test_markers_across_the_batches_and_heatmaps_are_without_the_effects(kind):
    data = in_batches(kind, shape=(300, 120), effect=1)
    model = dcc.NBCC(max_iter=30, likelihood=kind.replace("counts", "poisson"))
    model.fit(cells := data.to_anndata(), row_batches="donor")
    marked = dcc.markers(model, cells, 20, axis="columns").query(f"cluster == {model.column_labels_[0]}")
    assert set(data.types[marked.position]) == {0}

    def spread_within_a_cluster(**options):
        picture = dcc.plots.heatmap(model, cells, **options).images[0].get_array()
        return picture[np.sort(model.row_labels_[model.result_.structure.order("rows")]) == 0][:50].std(axis=0).mean()

    assert spread_within_a_cluster() < spread_within_a_cluster(batch_effects=True)


@pytest.mark.parametrize("axis", ["columns", "rows"])
def test_the_most_variable_within_batches_are_not_the_batch_s(axis):
    data = in_batches(effect=0)
    counts = data.values + np.random.default_rng(0).poisson(30, (600, 120)) * np.outer(
        data.batches == 0, np.arange(120) % 6 == 5
    )
    matrix = dcc.open(counts if axis == "columns" else counts.T, block_rows=50)
    assert 5 in set(matrix.most_variable(60, axis).names(axis).index % 6)
    assert set(matrix.most_variable(60, axis, batches=data.batches).names(axis).index % 6) == {0, 1, 2}


def test_the_command_takes_a_heading_or_a_table_and_the_report_shows_the_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = in_batches().to_anndata()
    cells.obs["donor"] = cells.obs.donor.map({"d0": "1.1", "d1": "1.10", "d2": "NA"})
    cells.write_h5ad("cells.h5ad")
    cells.obs[::-1].to_csv("donors.csv", sep=";")
    for name, batches in {"one": "donor", "two": "donors.csv"}.items():
        line = f"fit cells.h5ad -o {name} --most-variable 100 --row-batches {batches} --max-iter 20"
        assert "because there are batches" in CliRunner().invoke(main, line, catch_exceptions=False).output
    model = dcc.load("one")
    pd.testing.assert_frame_equal(model.batch_effects_, dcc.load("two").batch_effects_, check_names=False)
    assert "within batches" in str(model.result_.fit.preparation.steps[0])
    assert "not apply" in CliRunner().invoke(main, "fit cells.h5ad -o f --model poneocc --row-batches donor").stderr

    dcc.report(model, "report.html")
    tables = json.loads(re.search("const CONTENTS = (.*);", (tmp_path / "report.html").read_text())[1])["batches"]
    assert [line[1:] for line in tables["makeUp"]["lines"]] == pd.crosstab(
        model.row_labels_, cells.obs.donor
    ).to_numpy().tolist()
    assert tables["effects"]["lines"][0][0] == model.batch_effects_.index[0]
