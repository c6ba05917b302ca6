"""Most of a huge matrix's refinement, on a sample. Each round on all of it would be another pass."""

from dataclasses import replace

import numpy as np

from dcc.engine.session import Engine, open_session
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import DenseSource
from dcc.models.poneocc.candidates import Candidate
from dcc.models.poneocc.refinement import MAX_ROUNDS, Rules, refine
from dcc.models.poneocc.sampling import study_sample
from dcc.models.poneocc.scaling import Scope

HUGE_CELLS = 2**28
# What follows on the whole matrix: one round that weeds, three more that move columns, and one for the rows alone.
FIRST_ROUND, LAST_ROUND = 12, 16
# It holds the rows that the probes saw, and as many again.
_SAMPLE_CELLS = 2**24


def is_rehearsed(scope: Scope) -> bool:
    return scope.shape[0] * scope.shape[1] > HUGE_CELLS


def rehearse(engine: Engine, scope: Scope, rules: Rules, candidates: tuple[Candidate, ...]) -> tuple[Candidate, ...]:
    sample_scope = replace(scope, usable_rows=np.empty(0, bool), columns=np.arange(scope.shape[1]))
    return study_sample(engine, scope, _SAMPLE_CELLS, _refined, sample_scope, rules, candidates, engine.seed)


def _refined(
    sample: np.ndarray, scope: Scope, rules: Rules, candidates: tuple[Candidate, ...], seed: int
) -> tuple[Candidate, ...]:
    scope = replace(scope, usable_rows=np.ones(len(sample), bool))
    with open_session(Matrix.unnamed(DenseSource(sample)), n_threads=1) as session:
        for number in range(1, MAX_ROUNDS + 1):
            candidates = refine(Engine(session, seed, (0, number)), scope, rules, candidates, number)
    return tuple(replace(candidate, is_settled=False) for candidate in candidates)
