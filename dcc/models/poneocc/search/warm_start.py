"""A warm start: most of a huge matrix's refinement, on a sample. Each round on all of it would be another pass."""

from dataclasses import replace

import numpy as np

from dcc.engine.session import Engine, open_session
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import DenseSource
from dcc.models.poneocc.column_effects import ColumnEffects
from dcc.models.poneocc.rules import Rules
from dcc.models.poneocc.sampling import study_sample
from dcc.models.poneocc.scaling import SAMPLE_CELLS, ValidMask
from dcc.models.poneocc.search.candidates import Candidate
from dcc.models.poneocc.search.refinement import MAX_ROUNDS, refine

HUGE_CELLS = 2**28
# What follows on the whole matrix: one round that weeds, three more that move columns, and one for the rows alone.
FIRST_ROUND, LAST_ROUND = 12, 16


def is_worthwhile(valid: ValidMask) -> bool:
    return valid.sample is not None or valid.shape[0] * valid.shape[1] > HUGE_CELLS


def refine_on_sample(
    engine: Engine, valid: ValidMask, effects: ColumnEffects, rules: Rules, candidates: tuple[Candidate, ...]
) -> tuple[Candidate, ...]:
    arguments = valid.of_sample(0), effects, rules, candidates, engine.seed
    # The sample holds the rows that the probes saw, and as many again. One that is kept needs no copy.
    if valid.sample:
        return _refined(valid.sample.rows, *arguments)
    return study_sample(engine, valid, SAMPLE_CELLS, _refined, *arguments)


def _refined(
    sample: np.ndarray,
    valid: ValidMask,
    effects: ColumnEffects,
    rules: Rules,
    candidates: tuple[Candidate, ...],
    seed: int,
) -> tuple[Candidate, ...]:
    valid = valid.of_sample(len(sample))
    with open_session(Matrix.unnamed(DenseSource(sample)), n_threads=1) as session:
        for number in range(1, MAX_ROUNDS + 1):
            candidates = refine(Engine(session, seed, (0, number)), valid, effects, rules, candidates, number)
    return tuple(replace(candidate, is_converged=False) for candidate in candidates)
