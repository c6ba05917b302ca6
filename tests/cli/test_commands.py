import subprocess
import sys

import pytest
from click.testing import CliRunner

import dcc
from dcc.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dcc.datasets.make_planted().matrix.to_pandas().rename(index="g{}".format, columns="c{}".format).to_csv(
        "m.csv"
    )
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


def test_the_demo_finds_what_it_planted():
    done = subprocess.run([sys.executable, "-m", "dcc", "demo"], capture_output=True, text=True, check=True)
    assert float(done.stdout.split("recovery")[1].split()[0]) >= 0.95
    assert "Traceback" not in done.stderr


def test_help_needs_no_heavy_import():
    check = "import sys, dcc.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
