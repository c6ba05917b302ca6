"""Edge lists and square matrices, with one label a node."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import adjusted_rand_score as ari

import dcc

RNG, GROUPS = np.random.default_rng(0), np.arange(120) % 3
LINKS = np.triu(RNG.random((120, 120)) < np.where(np.equal.outer(GROUPS, GROUPS), 0.3, 0.02), 1)
WEIGHTS = LINKS * RNG.integers(2, 6, LINKS.shape)
NODES = pd.Index([f"n{number:03}" for number in range(120)])
EDGES = pd.DataFrame(dict(zip(["source", "target"], (NODES[ends] for ends in LINKS.nonzero()), strict=True)))
EDGES["weight"] = WEIGHTS[LINKS]


def assert_is_network(matrix, upper, nodes=NODES):
    np.testing.assert_array_equal(matrix.to_numpy(), upper + upper.T)
    assert list(matrix.row_names) == list(matrix.column_names) == list(nodes)
    assert matrix.absent == "zero"


@pytest.mark.parametrize(
    ("edges", "upper"),
    [
        (EDGES, WEIGHTS),
        (EDGES.iloc[:, :2], LINKS),
        (EDGES.iloc[::-1, ::-1].assign(date="2020-01-01", kind="call"), WEIGHTS),
        (EDGES.set_axis(["caller", "callee", "minutes"], axis=1), WEIGHTS),
        (pd.concat([EDGES, EDGES.rename(columns={"source": "target", "target": "source"})]), WEIGHTS),
        (EDGES.set_axis(["From", "To", "timestamp"], axis=1), LINKS),
    ],
)
def test_edge_lists_are_read_as_users_write_them(edges, upper, tmp_path):
    edges.to_csv(tmp_path / "edges.csv", index=False)
    for given in edges, tmp_path / "edges.csv":
        assert_is_network(dcc.open(given, network=True), upper)


def test_numbered_nodes_keep_their_order_under_comments(tmp_path):
    lines = "".join(f"{source}\t{target}\n" for source, target in np.argwhere(LINKS))
    for top in "", "# A graph\n# Nodes: 120\n# FromNodeId\tToNodeId\n":
        (tmp_path / "edges.txt").write_text(top + lines)
        assert_is_network(dcc.open(tmp_path / "edges.txt", network=True), LINKS, map(str, range(120)))


@pytest.mark.parametrize("size", [120, 6])
def test_square_matrices_are_networks(size, tmp_path):
    upper, nodes = WEIGHTS[:size, :size], NODES[:size]
    frame = pd.DataFrame(upper + upper.T, nodes, nodes)
    frame.to_csv(tmp_path / "square.csv")
    for given in frame, frame.iloc[:, ::-1], frame.where(upper > 0), tmp_path / "square.csv":
        assert_is_network(dcc.open(given, network=True), upper, nodes)
    for given in upper, scipy.sparse.coo_array(upper):
        assert_is_network(dcc.open(given, network=True), upper, range(size))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.argwhere(LINKS), "square matrix"),
        (np.zeros((4, 4)), "no links"),
        (pd.DataFrame(LINKS, NODES, NODES.str.upper()), "same nodes"),
        (EDGES.rename(columns={"weight": "calls"}).assign(minutes=1.5), "no clear weights"),
    ],
)
def test_what_is_no_network_is_refused(given, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.open(given, network=True)


@pytest.mark.parametrize(("columns", "likelihood"), [(3, "poisson"), (2, "bernoulli")])
def test_a_node_has_one_label_at_every_level(columns, likelihood, tmp_path):
    network = dcc.convert(EDGES.iloc[:, :columns], tmp_path / "network", network=True)
    dcc.NBCC(max_iter=40).fit(network).save(tmp_path / "fit")
    model, told = dcc.load(tmp_path / "fit"), dcc.NBCC(n_row_clusters=2, max_iter=40).fit(network)
    assert ari(GROUPS, model.row_labels_) > 0.95
    assert model.likelihood_ == likelihood
    for level in model, model.finest_, model.cut(2), model.cut(n_column_clusters=2), told:
        np.testing.assert_array_equal(level.row_labels_, level.column_labels_)
        means = level.summary().pivot(index="row_cluster", columns="column_cluster", values="mean")
        np.testing.assert_allclose(means, means.T, rtol=1e-4)
    assert len(set(told.row_labels_)) == len(set(model.cut(2).row_labels_)) == 2


def test_a_few_heavy_links_do_not_decide():
    trade = LINKS * np.random.default_rng(0).lognormal(8, 2, LINKS.shape)
    model = dcc.NBCC(max_iter=40).fit(dcc.open(trade, network=True))
    assert ari(GROUPS, model.row_labels_) > 0.95
    np.testing.assert_array_equal(model.predict(dcc.open(trade, network=True)), model.row_labels_)


def test_a_fit_reads_its_edges_as_a_network_and_recommends_only_new_links():
    edges = EDGES.iloc[:, :2]
    model = dcc.NBCC(max_iter=20).fit(dcc.open(edges, network=True))
    np.testing.assert_array_equal(model.predict(edges), model.row_labels_)
    picks = model.recommend(edges, 5)
    assert (picks.groupby("row")["rank"].agg(tuple).reindex(NODES) == (1, 2, 3, 4, 5)).all()
    is_taken = LINKS | LINKS.T | np.eye(120, dtype=bool)
    assert not is_taken[NODES.get_indexer(picks.row), NODES.get_indexer(picks.column)].any()
    assert dcc.markers(model, edges).name.isin(NODES).all()


@pytest.mark.parametrize(
    "text",
    [
        "gene1,gene2\nA1,B1\nB1,C1\nA1,D1\n",
        "A1,B1\nB1,C1\nA1,D1\n",
        "edge_id,one,other\n1,A1,B1\n2,B1,C1\n3,A1,D1\n4,D1,A1\n",
        "source,target,year\nA1,B1,2019\nB1,C1,2020\nA1,D1,2020\n",
        "A1\tpp\tB1\nB1\tpp\tC1\nA1\tpp\tD1\nD1\tpp\tA1\n",
        "% sym unweighted\n% 3 4 4\n1 2\n2 3\n1 4\n",
        "source,target\n1,2.0\n2,3.0\n1,4.0\n",
    ],
)
def test_small_files_give_the_same_graph(text, tmp_path):
    (tmp_path / "edges.txt").write_text(text)
    links = np.triu(dcc.open(tmp_path / "edges.txt", network=True).to_numpy())
    assert (np.argwhere(links).tolist(), links.max()) == ([[0, 1], [0, 3], [1, 2]], 1)


def test_a_first_line_that_could_be_an_edge_is_asked_about(tmp_path):
    (tmp_path / "edges.csv").write_text("MYC,MAX\nTP53,MDM2\nBRCA1,BARD1\nTP53,BRCA1\n")
    with pytest.raises(dcc.InputError, match="header=False"):
        dcc.open(tmp_path / "edges.csv", network=True)


def test_steps_that_part_the_axes_are_told():
    with pytest.warns(UserWarning, match="labelled apart"):
        dcc.NBCC(max_iter=4).fit(dcc.open(EDGES, network=True)[:100])
