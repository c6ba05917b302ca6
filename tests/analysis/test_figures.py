"""What the heatmaps and the dot plot hold, read back from their artists."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform

import dcc
from dcc.analysis.plots.style import cluster_colours

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RATES = np.tile([[9, 1, 1], [1, 9, 1], [1, 1, 9]], (12, 6)) * np.geomspace(1, 30, 18)
FRAME = pd.DataFrame(np.random.default_rng(0).poisson(RATES)).rename(index="cell {}".format, columns="$g_{}^$".format)


@pytest.fixture(scope="module")
def model():
    return dcc.NBCC(likelihood="poisson", max_iter=20).fit(FRAME).cut(3, 3)


def drawn(plot, *arguments, **options):
    ax = plot(*arguments, ax=Figure().subplots(), **options)
    ax.figure.savefig(io.BytesIO(), format="svg")
    return ax


def test_names_bars_and_cells_are_in_one_order(model):
    kinds = pd.Series(["a", "b", None] * 12, FRAME.index, name="kind")
    ax = drawn(dcc.plots.heatmap, model, FRAME, row_annotations=kinds[::-1])
    rows = FRAME.index.get_indexer([text.get_text() for text in ax.get_yticklabels()])
    columns = FRAME.columns.get_indexer([text.get_text().replace("\\", "") for text in ax.get_xticklabels()])
    assert np.array_equal(ax.images[0].get_array() > 0, rows[:, None] % 3 == columns % 3)
    clusters, annotation = (strip.images[0].get_array()[:, 0] for strip in ax.child_axes[:2])
    np.testing.assert_allclose(clusters, cluster_colours(model.row_labels_[rows]))
    assert pd.factorize(annotation.sum(axis=1))[0].tolist() == pd.factorize(rows % 3)[0].tolist()
    with pytest.raises(dcc.InputError, match="no annotation 'age'"):
        drawn(dcc.plots.heatmap, model, FRAME, column_annotations="age")


def test_the_dendrogram_is_the_top_of_the_models_hierarchy(model):
    lines = drawn(dcc.plots.partition, model).child_axes[1].collections[0].get_segments()
    assert [line[:, 0].max() for line in lines] == pytest.approx(model.row_linkage_[-2:, 2])
    names, order = model.row_labels_, model.result_.structure.order("rows")
    first_pair = model.finest_.row_labels_[order[lines[0][[0, -1], 1].astype(int)]]
    assert len(set(names[order[lines[0][[0, -1], 1].astype(int)]])) == 2
    assert squareform(cophenet(model.row_linkage_))[tuple(first_pair)] == pytest.approx(lines[0][:, 0].max())


@pytest.mark.parametrize("axis", ["rows", "columns"])
def test_each_clusters_markers_are_darkest_in_it(model, axis):
    ax = drawn(dcc.plots.markers, model, dcc.open(FRAME, block_rows=7), 2, axis=axis)
    assert ax.collections[0].get_array().reshape(3, 6).argmax(axis=0).tolist() == [0, 0, 1, 1, 2, 2]


def test_a_coclusters_columns_come_first_and_its_rows_by_sign():
    planted = dcc.datasets.make_planted((120, 60), noise=0.05, mirrored=0.4)
    found = dcc.PONEOCC(effort=0.2).fit(planted.matrix).coclusters_[0]
    ax = drawn(dcc.plots.cocluster, found, planted.matrix, column_annotations=pd.Series(np.arange(60.0)))
    picture = ax.images[0].get_array()
    assert picture.shape == (len(found.rows), 60)
    correlations = np.corrcoef(picture[:, : len(found.columns)])[0]
    assert correlations == pytest.approx(np.sort(found.signs)[::-1] * found.signs.max(), abs=0.1)


@pytest.mark.parametrize("n_dropped", [0, 6])
def test_a_fit_is_drawn_alike_from_before_its_steps_and_after(n_dropped):
    prepared = dcc.open(FRAME).sel(rows=FRAME.index[n_dropped:]).log1p()
    model = dcc.NBCC(max_iter=6).fit(prepared)

    def values(X):
        images = drawn(dcc.plots.heatmap, model, X), drawn(dcc.plots.cocluster, model.coclusters_[0], X)
        line = drawn(dcc.plots.profiles, model.coclusters_[0], X).lines[-1].get_ydata()
        return np.concatenate([line, *(ax.images[0].get_array().ravel() for ax in images)])

    np.testing.assert_array_equal(values(FRAME), values(prepared))
    np.testing.assert_array_equal(values(prepared.to_pandas()), values(prepared))


def test_long_names_leave_room_for_the_dots():
    frame = FRAME.rename(columns=lambda name: f"A film with a title that goes on for a very long time, part {name}")
    ax = dcc.plots.markers(dcc.NBCC(max_iter=6).fit(frame), frame)
    ax.figure.draw_without_rendering()
    assert min(label.get_window_extent().y0 for label in ax.get_xticklabels()) >= 0
    assert ax.get_window_extent().height > ax.figure.dpi


@pytest.mark.parametrize("plot", [dcc.plots.heatmap, dcc.plots.markers])
def test_a_name_that_is_cut_says_so_and_keeps_its_ends(plot):
    frame = FRAME.set_axis([f"Bacteria;{'clade;' * 200}species {number}" for number in range(18)], axis=1)
    ax = drawn(plot, dcc.NBCC(max_iter=6).fit(frame), frame)
    names = [label.get_text() for label in ax.get_xticklabels()]
    assert len(set(names)) == len(names) > 1
    assert all(name.startswith("Bacteria;") and "…" in name and len(name) <= 60 for name in names)


def test_an_empty_result_is_drawn():
    model = dcc.PONEOCC(min_rows=36, effort=0).fit(FRAME)
    assert not drawn(dcc.plots.markers, model, FRAME).get_xticklabels()
    assert drawn(dcc.plots.heatmap, model, FRAME).images[0].get_array().shape == FRAME.shape
