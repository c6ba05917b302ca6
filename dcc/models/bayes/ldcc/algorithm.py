"""LDCC's chain: workers update entries and rows; the coordinator, columns and blocks."""

from dataclasses import dataclass, replace

import numpy as np

from dcc._utils.validation import present
from dcc.engine.block_state import BlockState
from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.seeding import seed_grid
from dcc.models.bayes.data.warm_start import WarmStart
from dcc.models.bayes.ldcc import passes
from dcc.models.bayes.ldcc.passes import PriorEvidence
from dcc.models.bayes.ldcc.random_draws import draw_memberships
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.likelihoods.dirichlet import dirichlet_expected_log
from dcc.models.bayes.posterior.clustering import Chain, Clustering, assign, assign_again, grid_regions
from dcc.models.bayes.posterior.intervals import unknown_shifts
from dcc.models.bayes.posterior.samples import Memberships, Posterior
from dcc.models.bayes.predict.predictor import Lookup
from dcc.models.bayes.schedule import Schedule
from dcc.models.bayes.settling import UntilSettled
from dcc.results.partition import Assignment
from dcc.storage import spill
from dcc.storage.records import record

PASSES = {
    "gibbs": passes.gibbs,
    "collapsed-gibbs": passes.collapsed_gibbs,
    "cvb": passes.collapsed_variational,
    "vb": passes.mean_field,
}
VARIATIONAL = ("cvb", "vb")
_FIRST_CONCENTRATION = 0.3
# k-means often puts two groups under one centre, and this chain has no move that would part them.
_KMEANS_STARTS = 10
# Added to the parameters that Gibbs learned. Mean field weighs a count n as about n - 1/2, and CVB
# overfits if small soft counts can outweigh the prior.
_PRIOR_SHIFTS = {"vb": 0.5, "cvb": 0.25}
_PRIOR_RANGE = (1e-3, 1e3)
# A variational fit has converged when its objective moves less than this per entry.
_TOLERANCE = 2e-6


@record("LdccSample")
class LdccSample:
    """Counts of entries: per row (in block state), per column, and per block."""

    rows: BlockState | None
    columns: np.ndarray
    blocks: np.ndarray
    row_prior: np.ndarray
    column_prior: np.ndarray


@record("LdccState")
class LdccState:
    sweep: int
    now: LdccSample
    seeds: np.ndarray | None
    objective: float = -np.inf
    samples: tuple[LdccSample, ...] = ()


@record("LdccStart")
class SampledStart:
    """What a chain on a sample found. Each of all the rows has a `seeds` label, which picks one of the `mixtures`.

    `blocks` are those of that chain's samples. `moved` is the share of a row's mixture that another draw changes.
    """

    now: LdccSample
    seeds: np.ndarray
    mixtures: np.ndarray
    blocks: np.ndarray
    moved: float


@dataclass(frozen=True)
class Ldcc:
    data: Data
    shape: tuple[int, int]
    inference: str
    concentration: float | None
    schedule: Schedule
    warmed: LdccState | None = None
    sampled: SampledStart | None = None

    def init(self, engine: Engine) -> LdccState:
        if self.warmed:
            return self._after_warm_up(self.warmed.now)
        if self.sampled:
            return LdccState(0, self.sampled.now, self.sampled.seeds)
        grid = seed_grid(engine, self.data, self.shape, _KMEANS_STARTS)
        columns = passes.mostly_one_cluster(self.shape[1])[grid.columns.labels]
        columns *= self.data.summary.columns.observed[:, None]
        row_prior, column_prior = (
            np.full(size, float(self.concentration or _FIRST_CONCENTRATION)) for size in self.shape
        )
        state = LdccState(0, LdccSample(None, columns, grid.blocks, row_prior, column_prior), grid.rows.labels)
        return replace(state, now=self._continued(state.now, self.data.start)) if self.data.start else state

    def _continued(self, seeded: LdccSample, start: WarmStart) -> LdccSample:
        """Labels alone would lose how mixed the items are."""
        point, summary = start.point, self.data.summary
        memberships = Lookup(point.columns, start.positions["columns"]).memberships(0)
        now = replace(seeded, columns=memberships * summary.columns.observed[:, None])
        if self.concentration is None:
            now = replace(now, row_prior=point.rows.prior[0], column_prior=point.columns.prior[0])
        # Other statistics are taken about a value that the data sets.
        has_same_classes = np.array_equal(getattr(start.family, "classes", [0]), getattr(summary.family, "classes", []))
        return replace(now, blocks=point.blocks[0]) if has_same_classes else now

    @property
    def warm_up(self) -> "Ldcc":
        """Variational methods start from a short Gibbs run, which also learns the Dirichlet parameters.

        Learned from expected counts, those run away: to infinity under CVB, and to zero under mean field.
        """
        return replace(self, inference="gibbs", schedule=Schedule(self.schedule.burn_in, self.schedule.burn_in, 1))

    def _after_warm_up(self, now: LdccSample) -> LdccState:
        shift = _PRIOR_SHIFTS[self.inference] if self.concentration is None else 0
        return LdccState(0, replace(now, row_prior=now.row_prior + shift, column_prior=now.column_prior + shift), None)

    @property
    def forming_sweeps(self) -> float:
        """Learning waits for clusters to form: until then, every item looks evenly mixed."""
        return min(self.schedule.burn_in / 10, 20)

    def until_settled(self) -> UntilSettled:
        return UntilSettled(self, 2 * int(self.forming_sweeps) + 4)

    def explained(self, state: LdccState) -> float:
        return state.objective - float(self.data.summary.family.log_marginal(state.now.blocks.sum(axis=(0, 1))))

    def step(self, state: LdccState, engine: Engine) -> tuple[LdccState, Report]:
        sweep, now, is_variational = state.sweep + 1, state.now, self.inference in VARIATIONAL
        is_learning = self.forming_sweeps < sweep <= self.schedule.burn_in
        is_learning &= self.concentration is None and not is_variational
        shared, objective = self._shared(now, engine, is_learning)
        rows = {"factors": self.data.summary.rows.factors} | ({} if state.seeds is None else {"seeds": state.seeds})
        swept = engine.sweep(PASSES[self.inference], shared, form=self.data.form, rows=rows, block_state=now.rows)
        found = swept.statistics
        now = replace(
            now, rows=swept.block_state, columns=found.columns, blocks=np.moveaxis(found.blocks, 0, -1).copy()
        )
        if is_learning:
            column_prior = _learned(now.column_prior, PriorEvidence.of(now.columns, now.column_prior))
            now = replace(now, row_prior=_learned(now.row_prior, found.prior_evidence), column_prior=column_prior)
        if is_variational:
            objective += found.bound
            is_done = abs(objective - state.objective) < _TOLERANCE * now.columns.sum()
            report = Report.optimising(objective, sweep / self.schedule.n_sweeps, is_done)
            return LdccState(sweep, now, None, objective, (now,)), report
        objective = float(self.data.summary.family.log_marginal(now.blocks).sum())
        samples = state.samples
        if self.schedule.is_kept(sweep):
            samples += (replace(now, rows=swept.block_state.only("counts"), columns=now.columns.astype(np.float32)),)
        return LdccState(sweep, now, None, objective, samples), self.schedule.report(sweep, objective)

    def finish(self, state: LdccState, engine: Engine) -> Chain:
        samples, (n_rows, n_columns) = state.samples, self.data.summary.shape
        rows = spill.empty((n_rows, len(samples), self.shape[0]), np.float32)
        columns = spill.empty((n_columns, len(samples), self.shape[1]), np.float32)
        for number, sample in enumerate(samples):
            assert sample.rows is not None
            columns[:, number] = _normalised(sample.columns + sample.column_prior)
            for span, kept in engine.read_state(sample.rows):
                rows[span, number] = _normalised(kept["counts"] + sample.row_prior)
        posterior = Posterior(
            _soft(rows, np.array([sample.row_prior for sample in samples])),
            _soft(columns, np.array([sample.column_prior for sample in samples])),
            np.array([sample.blocks for sample in samples]),
        )
        return Chain(posterior, self._clustering(posterior), state.objective)

    def _shared(self, now: LdccSample, engine: Engine, is_learning: bool) -> tuple[passes.Shared, float]:
        """What workers need, and the coordinator's terms of a variational objective."""
        family, shapes, bound = self.data.summary.family, now.columns + now.column_prior, 0.0
        is_categorical = isinstance(family, Categorical)
        is_live = (
            self.inference == "collapsed-gibbs" and is_categorical and engine.matrix.n_blocks == 1 and bool(now.rows)
        )
        if isinstance(family, Categorical) and is_live:
            # With one block nothing is stale, so columns and blocks can be integrated out as well.
            weights, table = shapes, now.blocks + family.prior
        elif self.inference == "vb":
            logs, table = dirichlet_expected_log(shapes), family.expected(now.blocks)
            bound = passes.dirichlet_bound(now.columns, now.column_prior, logs)
            weights, bound = (np.exp(logs), bound + family.log_marginal(now.blocks).sum() - (now.blocks * table).sum())
        elif self.inference == "cvb":
            lengths = self.data.summary.columns.observed
            bound = -lengths @ np.log(np.maximum(lengths - 1, 0) + now.column_prior.sum())
            weights, table = shapes, family.expected(now.blocks)
        else:
            rng = engine.rng()
            weights, table = draw_memberships(shapes, rng), family.draw(now.blocks, rng)
        table = np.ascontiguousarray(np.moveaxis(np.exp(table) if is_categorical and not is_live else table, -1, 0))
        mixtures = self.sampled.mixtures if self.sampled else passes.mostly_one_cluster(self.shape[0])
        shared = passes.Shared(now.row_prior, weights, table, is_live, is_learning, None if now.rows else mixtures)
        return shared, float(bound)

    def _clustering(self, posterior: Posterior) -> Clustering:
        """The mean over the chain. Clusters do not swap numbers within one chain on data of any size."""

        def summarise(name: str) -> tuple[Assignment, Memberships, np.ndarray]:
            axis, has_data, start = (
                getattr(posterior, name),
                getattr(self.data.summary, name).observed > 0,
                self.data.start,
            )
            if start:
                assignment, order = assign_again(axis.members[:], has_data, start.labels[name])
            else:
                assignment, order = assign(axis.members[:].mean(axis=1), has_data, drop_empty=False)
            return (
                assignment,
                _soft(present(assignment.probabilities)[:, None], axis.prior.mean(axis=0)[None, order]),
                order,
            )

        rows, row_point, row_order = summarise("rows")
        columns, column_point, column_order = summarise("columns")
        blocks = posterior.blocks[:, row_order][:, :, column_order]
        point = Posterior(row_point, column_point, blocks.mean(axis=0)[None])
        # A few sweeps of all rows show less of the doubt than the chain on the sample did.
        if self.sampled and len(self.sampled.blocks) > len(blocks):
            blocks = self.sampled.blocks[:, row_order][:, :, column_order]
        shifts = self.data.summary.family.mean(blocks) - self.data.summary.family.mean(blocks.mean(axis=0))
        shifts = shifts if len(shifts) > 1 else unknown_shifts(self.shape)
        return Clustering(rows, columns, point, grid_regions(self.shape), mean_shifts=shifts)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)


def _soft(members: np.ndarray, prior: np.ndarray) -> Memberships:
    return Memberships(members, prior, np.empty((*prior.shape, 0)))


def _learned(prior: np.ndarray, evidence: PriorEvidence) -> np.ndarray:
    """One step of Minka's fixed point for the Dirichlet-multinomial."""
    return np.clip(prior * evidence.per_cluster / evidence.overall, *_PRIOR_RANGE)
