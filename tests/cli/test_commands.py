import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score

import dcc
from dcc.cli.main import main
from tests.choices import planted_log
from tests.views import planted_table, planted_views


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dcc.datasets.make_planted().matrix.to_pandas().rename(index="g{}".format, columns="c{}".format).to_csv("m.csv")
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


def test_convert_fit_and_describe(run):
    assert "200 rows x 150 columns" in run("convert m.csv m.zarr").output
    assert "2 co-clusters" in run("fit m.zarr -o fit.zarr --model poneocc --measure residue").output
    assert "measure='residue'" in run("info fit.zarr").output
    assert dcc.load("fit.zarr").coclusters_[0].row_names[0].startswith("g")
    assert "--overwrite" in run("fit m.zarr -o fit.zarr").output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("info typo.zarr", "does not exist"),
        ("fit m.csv -o f --top-fraction 2", "top_fraction"),
        ("fit m.csv -o m.csv/f", "Cannot write"),
        ("fit m.csv -o f --workers 2 --threads 2", "only one"),
    ],
)
def test_faults_are_one_message_and_a_failing_exit(run, line, message):
    result = run(line)
    assert result.exit_code == 1
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.slow
def test_the_demo_finds_what_it_planted():
    done = subprocess.run([sys.executable, "-m", "dcc", "demo"], capture_output=True, text=True, check=True)
    assert float(done.stdout.split("recovery")[1].split()[0]) >= 0.95
    assert "Traceback" not in done.stderr


def test_help_needs_no_heavy_import():
    check = "import sys, dcc.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_fit_with_features_then_predict(run):
    ratings = dcc.datasets.make_ratings((40, 20), density=0.5).matrix.to_pandas()
    ratings = ratings.rename(index="u{}".format, columns="={}".format).rename_axis(index="user", columns="item")
    ratings.stack().dropna().rename("rating").to_csv("r.csv")
    Path("users.csv").write_text("user;age;city\nu1;20,5;Oslo\nu2;NA;Rome\nu3;44;Oslo\nu4;31;\nnew;30;Rome\n")
    Path("pairs.csv").write_text("user,item\nu1,=3\nnew,=3\nstranger,=4\n")
    assert "categorical" in run("fit r.csv -o f --model nbcc --max-iter 20 --row-features users.csv").output
    assert "stranger" in run("predict f pairs.csv -o p.csv").stderr
    table = pd.read_csv("p.csv")
    assert table.unseen.tolist() == [False, False, True]
    assert table.column[0] == "'=3"
    assert table.prediction[0] == pytest.approx(dcc.load("f").predict("u1", "=3")[0], 1e-5)
    assert len(run("predict f r.csv --top 2").stdout.splitlines()) == 1 + 2 * 40
    run("predict f r.csv --impute -o full.zarr")
    assert dcc.open("full.zarr").to_pandas().notna().all(axis=None)
    assert "does not apply" in run("fit r.csv -o g --model ldcc --discount 0.1").stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [('g,income\ng1,"1,200"\ng2,900\n', "thousands"), ("g0,24,M\ng1,31,F\n", "Add a header")],
)
def test_unclear_feature_files_are_refused(run, text, message):
    Path("features.csv").write_text(text)
    assert message in run("fit m.csv -o f --model nbcc --row-features features.csv").stderr


def test_a_log_is_fitted_refitted_and_ranked_among_candidates(run):
    planted_log().to_csv("log.csv", index=False)
    Path("stock.txt").write_text("i0\ni1\ni2\n")
    assert run("fit log.csv -o old.zarr --model recommender --n-fits 2 --weighted").exit_code == 0
    assert run("fit log.csv -o new.zarr --model recommender --init old.zarr").exit_code == 0
    assert run("predict new.zarr log.csv --top 1 --candidates stock.txt -o top.parquet").exit_code == 0
    model = dcc.load("new.zarr")
    assert model.n_iter_ == 10
    expected = model.recommend("log.csv", 1, columns=["i0", "i1", "i2"])
    pd.testing.assert_frame_equal(pd.read_parquet("top.parquet"), expected, check_dtype=False)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("rate", "flags", "expected"), [(0.3, "", "NBCC"), (0.3, "--effort 0", "PONEOCC"), (30, "", "PONEOCC")]
)
def test_without_a_model_the_input_chooses_one(rate, flags, expected, tmp_path):
    np.save(tmp_path / "m.npy", np.random.default_rng(0).poisson(rate, (40, 20)))
    outcome = CliRunner().invoke(main, f"fit {tmp_path}/m.npy -o {tmp_path}/fit --max-iter 2 {flags}")
    assert f"Fitting {expected}, because" in outcome.output
    assert type(dcc.load(tmp_path / "fit")).__name__ == expected


@pytest.mark.slow
def test_views_tables_and_networks(run):
    views, groups = planted_views()
    views["rna"].write_h5ad("counts.h5ad")
    views["protein"].iloc[:200].to_csv("protein.csv")
    fitted = run("fit rna=counts.h5ad protein.csv -o views.zarr --max-iter 20 --row-batches donor")
    assert "view protein: weight 0." in fitted.output
    assert adjusted_rand_score(groups[:200], dcc.load("views.zarr").row_labels_[:200]) > 0.97
    Path("pairs.csv").write_text("cell220,protein11\n")
    assert "--view" in run("predict views.zarr pairs.csv").output
    assert run("predict views.zarr pairs.csv --view protein -o p.csv").exit_code == 0
    assert pd.read_csv("p.csv").prediction[0] == pytest.approx(100, abs=0.5)
    assert "Two views are named 'protein'" in run("fit protein.csv protein=counts.h5ad -o other.zarr").output
    assert "Only NBCC" in run("fit counts.h5ad protein.csv --model LDCC -o other.zarr").output

    planted_table()[0].to_csv("table.csv", index=False)
    assert "lift" in run("fit table.csv --categorical -o table.zarr --max-iter 20").output
    assert "'plan=basic'" in run("info table.csv --category plan").output
    pd.DataFrame({"from": list("aabddec"), "to": list("bcceffd")}).to_csv("edges.csv", index=False)
    assert "the input is a network" in run("fit edges.csv --network -o nodes.zarr --max-iter 20").output
    for fit in "views", "table", "nodes":
        assert run(f"report {fit}.zarr").exit_code == 0
        assert "are left out" not in Path(f"{fit}.html").read_text()
