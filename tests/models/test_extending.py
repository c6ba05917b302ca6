"""A model and a likelihood that the package has never heard of."""

import ast
from concurrent.futures import CancelledError
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import digamma, gammaln
from sklearn.metrics import adjusted_rand_score

import dcc
from dcc.cli.main import main
from dcc.models import registry
from dcc.models.base import Where
from dcc.models.bayes.likelihoods.family import Family
from dcc.storage.location import Location
from dcc.storage.records import record
from tests.comparing import assert_identical
from tests.models import block_means
from tests.models.block_means import BlockMeans
from tests.stopping import stop

BOARD = dcc.datasets.make_checkerboard((120, 30), means=[[0, 4, 8], [4, 8, 0], [8, 0, 4]])
MATRIX = dcc.open(BOARD.matrix.to_numpy(), block_rows=50)


def test_the_model_is_short_and_knows_neither_dask_nor_zarr():
    source = Path(block_means.__file__).read_text()
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {(getattr(node, "module", None) or node.names[0].name).split(".")[0] for node in imports} == {
        "dataclasses",
        "numpy",
        "dcc",
    }
    assert len(source.splitlines()) < 100


def test_it_fits_on_a_cluster_and_resumes(cluster, tmp_path):
    expected = BlockMeans().fit(MATRIX, n_threads=1)
    assert adjusted_rand_score(BOARD.row_labels, expected.to_pandas().cluster) == 1
    assert adjusted_rand_score(BOARD.column_labels, expected.to_pandas("columns").cluster) == 1
    where, resumed, reports = Where(cluster, checkpoint=Location.of(tmp_path)), BlockMeans(), []
    with pytest.raises(CancelledError):
        resumed._fit_matrix(MATRIX, where, stop, {})
    resumed._fit_matrix(MATRIX, where, reports.append, {})
    assert len(reports) == 4
    assert_identical(resumed, expected)


def test_the_command_fits_loads_exports_and_reports_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dcc.convert(MATRIX, "m.zarr")
    lines = ["fit m.zarr -o fit.zarr --model blockmeans --n-clusters 3", "export fit.zarr -o m.csv", "report fit.zarr"]
    for line in lines:
        assert CliRunner().invoke(main, line, catch_exceptions=False).exit_code == 0
    assert_identical(dcc.load("fit.zarr"), BlockMeans().fit(MATRIX))
    np.testing.assert_allclose(np.sort(dcc.load("fit.zarr").summary()["mean"]), np.repeat([0, 4, 8], 3), atol=0.1)
    assert len(pd.read_csv("m.csv")) == 120
    assert Path("fit.html").read_text().count("<figure>") == 3
    assert "does not apply to NBCC" in CliRunner().invoke(main, "fit m.zarr -o f --model nbcc --n-clusters 3").stderr


def test_its_results_reach_plots_cubes_and_anndata():
    cube = xarray.DataArray(MATRIX.to_numpy().reshape(10, 12, 30), dims=("y", "x", "time"))
    model = BlockMeans().fit(dcc.open(cube, column_dims="time"))
    assert adjusted_rand_score(BOARD.row_labels, model.to_xarray().values.ravel()) == 1
    (line,) = dcc.plots.convergence(model, ax=Figure().subplots()).lines
    np.testing.assert_array_equal(line.get_ydata(), model.history_.objective)
    model.annotate(cells := anndata.AnnData(MATRIX.to_numpy()))
    assert adjusted_rand_score(BOARD.row_labels, cells.obs.dcc_cluster) == 1


@pytest.mark.parametrize("spec", registry.BUILT_IN, ids=lambda spec: spec.name)
def test_every_option_of_a_model_is_a_flag(spec):
    flags = {flag.name for flag in spec.flags} | {"random_state"}
    # On the command line, an ensemble's max_iter is its base's.
    others = {"base", "max_iter"} if spec.default_base else set()
    assert registry.model_class(spec.name)().get_params().keys() == flags | others


@record("Exponential")
class Exponential(Family):
    """Waiting times, with a Gamma(1, `scale`) prior on their rate."""

    names = ("exponential",)
    width = 2
    scale: float

    @classmethod
    def for_data(cls, values, name):
        return cls(values.mean)

    def encode(self, values):
        return values.astype(np.float32)

    def statistics(self, encoded, exposures):
        return np.column_stack([np.ones(len(encoded)), encoded])

    def deviations(self, cells):
        return np.log1p(cells.values)

    def _posterior(self, sums):
        return 1 + sums[..., 0], self.scale + sums[..., 1]

    def log_marginal(self, sums):
        shape, rate = self._posterior(sums)
        return gammaln(shape) - shape * np.log(rate) + np.log(self.scale)

    def draw(self, sums, rng):
        shape, rate = self._posterior(sums)
        rates = rng.gamma(shape, 1 / rate)
        return np.stack([np.log(rates), -rates], -1)

    def expected(self, sums):
        shape, rate = self._posterior(sums)
        return np.stack([digamma(shape) - np.log(rate), -shape / rate], -1)

    def log_predictive(self, sums, encoded, exposure):
        shape, rate = self._posterior(sums)
        return stats.lomax.logpdf(encoded, shape, scale=rate)

    def mean(self, sums):
        shape, rate = self._posterior(sums)
        return rate / shape

    def interval(self, sums, level):
        shape, rate = self._posterior(sums)
        return stats.invgamma.interval(level, shape, scale=rate)


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [dcc.NBCC(max_iter=40), dcc.LDCC(n_row_clusters=3, n_column_clusters=3, max_iter=40)],
    ids=lambda model: type(model).__name__,
)
def test_a_new_family_needs_no_kernel(model, layout, tmp_path):
    means = np.exp(BOARD.means / 1.5)[BOARD.row_labels][:, BOARD.column_labels]
    times = np.random.default_rng(0).exponential(means).round(1)
    model.set_params(likelihood="exponential").fit(layout(times)).save(tmp_path / "fit")
    loaded = dcc.load(tmp_path / "fit")
    assert loaded.likelihood_ == "exponential"
    assert adjusted_rand_score(BOARD.row_labels, loaded.row_labels_) == 1
    assert loaded.perplexity(times) == pytest.approx(np.exp(-stats.expon.logpdf(times, scale=means).mean()), rel=0.1)
