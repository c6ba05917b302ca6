from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from sklearn.metrics import adjusted_rand_score

import dcc
from dcc.engine.session import open_session
from dcc.engine.stages import Run
from dcc.models.bayes.chains import schedule_of
from dcc.models.bayes.data.seeding import seed_grid
from dcc.models.bayes.ensemble.bin_votes import BLOCK_PRIOR
from dcc.models.bayes.ensemble.consensus import Consensus
from dcc.models.bayes.ensemble.inputs import as_votes
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.mondrian.algorithm import MondrianChain
from dcc.models.bayes.schedule import Schedule
from dcc.models.bayes.trees.moves import BinTable, update_tree
from dcc.models.bayes.trees.tree import Process, leaf_boxes, nodes
from tests.enumeration import block_evidence, canonical, distance, partitions, restaurant, urn


def tiling_prior(n_bins, budget):
    """The chance of each set of boxes, by integrating over the time of every first cut."""
    left = np.linspace(0, budget, 400)

    @cache
    def tilings(box):
        top, bottom, start, end = box
        sides = [((top, at, start, end), (at, bottom, start, end)) for at in range(top + 1, bottom)]
        sides += [((top, bottom, start, at), (top, bottom, at, end)) for at in range(start + 1, end)]
        uncut = np.exp(-len(sides) / n_bins * left)
        found = defaultdict(float, {frozenset([box]): uncut})
        for low, high in sides:
            for (one, first), (other, second) in product(tilings(low).items(), tilings(high).items()):
                found[one | other] += uncut * cumulative_trapezoid(first * second / uncut, left, initial=0) / n_bins
        return found

    return {boxes: chances[-1] for boxes, chances in tilings((0, n_bins, 0, n_bins)).items()}


def logs(weights):
    return {state: np.log(weight) for state, weight in weights.items()}


@pytest.mark.slow
def test_without_a_likelihood_the_chain_reproduces_its_prior():
    rng, tree, visited = np.random.default_rng(0), None, []
    nothing = BinTable(Categorical(np.arange(2.0), np.ones(2)), np.zeros((3, 3, 2)))
    for _ in range(20_000):
        tree, _ = update_tree(tree, Process(3, 1.2), nothing, rng)
        visited.append(frozenset(map(tuple, leaf_boxes(nodes(tree, 3)).tolist())))
    assert sum(tiling_prior(3, 1.2).values()) == pytest.approx(1, abs=1e-4)
    assert distance(visited, logs(tiling_prior(3, 1.2))) < 0.06
    assert distance(visited, logs(tiling_prior(3, 0.9))) > 0.12


def grid_labels(boxes, axis, bins):
    return canonical(np.searchsorted(sorted({box[2 * axis] for box in boxes}), bins, side="right"))


@pytest.mark.slow
@pytest.mark.parametrize("block_rows", [3, 1])
def test_the_chain_matches_the_summed_posterior(block_rows):
    values, model = (
        np.array([[1.0, 1], [1, 0], [0, np.nan]]),
        dcc.Mondrian(budget=1.5, burn_in=10, n_samples=4000, max_iter=4010),
    )
    with open_session(dcc.open(values, block_rows=block_rows), n_threads=1) as session:
        data = model._prepare(run := Run.of(session, 0), {})
        start = seed_grid(run.engine, data, (2, 2)), run.engine.rng()
        sampler = MondrianChain(data, model.budget, schedule_of(model, 0, 1), *start, n_bins=2, most_clusters=2)
        chain, history = run.iterate("sample", sampler), run.history
    labels = (map(canonical, axis.members.T) for axis in (chain.posterior.rows, chain.posterior.columns))
    visited = list(zip(*labels, history["n_blocks"][10:], strict=True))

    def posterior(budget):
        weights = defaultdict(float)
        for (boxes, prior), bins in product(tiling_prior(2, budget).items(), product([0, 1], repeat=5)):
            rows, columns = np.array(bins[:3]), np.array(bins[3:])
            cells = (values[(a <= rows) & (rows < b)][:, (c <= columns) & (columns < d)] for a, b, c, d in boxes)
            fit = sum(block_evidence(data.summary.family, own) for own in cells)
            weights[grid_labels(boxes, 0, rows), grid_labels(boxes, 1, columns), len(boxes)] += prior * np.exp(fit)
        return logs(weights)

    assert distance(visited, posterior(1.5)) < 0.055
    assert distance(visited, posterior(1.0)) > 0.11


@pytest.mark.slow
@pytest.mark.parametrize("is_mondrian", [False, True])
def test_the_consensus_matches_the_summed_posterior(is_mondrian):
    votes = as_votes([[0, 0, 1], [0, 1, 1], [0, 0, -1]]), as_votes([[0, 1], [0, 0], [0, 1]])
    with open_session(dcc.open([[0]]), n_threads=1) as session:
        sampler = Consensus(votes, is_mondrian, Schedule(3020, 20, 3000), n_bins=3, learns_prior=False)
        _, samples = Run.of(session, 0).iterate("agree", sampler)
    visited = [tuple(map(canonical, draws.labels)) for draws in samples]
    prior = defaultdict(float)
    if is_mondrian:
        grids = defaultdict(float)
        for boxes, chance in tiling_prior(3, 2.0).items():
            grids[grid_labels(boxes, 0, range(3)), grid_labels(boxes, 1, range(3))] += chance
        for ((rows, columns), chance), bins in product(grids.items(), product(range(3), repeat=5)):
            prior[canonical(np.take(rows, bins[:3])), canonical(np.take(columns, bins[3:]))] += chance
    else:
        prior |= {
            state: np.exp(restaurant(state[0], 1) + restaurant(state[1], 1))
            for state in product(partitions(3), partitions(2))
        }

    def evidence(own, labels):
        fits = np.where(own.labels < 0, np.nan, own.labels).T
        return sum(
            urn(fit[np.equal(labels, k)], [own.prior] * (2 if 1 in fit else 1)) for fit in fits for k in set(labels)
        )

    assert (
        distance(visited, {state: log + sum(map(evidence, votes, state)) for state, log in logs(prior).items()}) < 0.05
    )
    assert distance(visited, logs(prior)) > 0.15


@pytest.mark.slow
def test_the_consensus_of_nested_blocks_matches_the_summed_posterior():
    votes = as_votes([[0, 0, 1], [0, 1, 1]]), as_votes([[0, 1], [1, 0]])
    regions = np.array([[0, 0], [1, 2]]), np.array([[0, 1], [0, 1]])
    with open_session(dcc.open([[0]]), n_threads=1) as session:
        sampler = Consensus(votes, True, Schedule(3020, 20, 3000), n_bins=3, learns_prior=False, regions=regions)
        _, samples = Run.of(session, 0).iterate("agree", sampler)
    visited = [tuple(map(canonical, draws.labels)) for draws in samples]

    def posterior(regions):
        cast = [own[np.ix_(votes[0].labels[:, fit], votes[1].labels[:, fit])] for fit, own in enumerate(regions)]
        weights = defaultdict(float)
        for (boxes, prior), bins in product(tiling_prior(3, 2.0).items(), product(range(3), repeat=5)):
            rows, columns = np.array(bins[:3]), np.array(bins[3:])
            fit = sum(
                urn(own[(a <= rows) & (rows < b)][:, (c <= columns) & (columns < d)], [BLOCK_PRIOR] * (own.max() + 1))
                for (a, b, c, d), own in product(boxes, cast)
            )
            weights[grid_labels(boxes, 0, rows), grid_labels(boxes, 1, columns)] += prior * np.exp(fit)
        return logs(weights)

    assert distance(visited, posterior(regions)) < 0.05
    assert distance(visited, posterior(regions[::-1])) > 0.15


@pytest.mark.parametrize(
    "model",
    [dcc.Mondrian(max_iter=60), dcc.Ensemble(dcc.NBCC(max_iter=40), n_runs=2, consensus="mondrian")],
    ids=repr,
)
def test_finds_nested_blocks_and_orders_them(model, tmp_path):
    truth = dcc.datasets.make_mondrian((160, 120), n_blocks=6, noise=0.5)
    model.fit(truth.matrix).save(tmp_path / "fit")
    model, cells = dcc.load(tmp_path / "fit"), np.full((160, 120), -1)
    leaves = model.tree_[model.tree_.cocluster >= 0]
    assert len(leaves) == len(model.coclusters_) == 6
    for leaf in leaves.itertuples():
        found = model.coclusters_[leaf.cocluster]
        assert sorted(model.row_order_[leaf.row_start : leaf.row_stop]) == found.rows.tolist()
        assert sorted(model.column_order_[leaf.column_start : leaf.column_stop]) == found.columns.tolist()
        cells[np.ix_(found.rows, found.columns)] = leaf.cocluster
    assert (
        adjusted_rand_score(cells.ravel(), truth.means[truth.row_labels][:, truth.column_labels].ravel().astype(int))
        > 0.98
    )
