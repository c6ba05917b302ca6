"""Profiles are searched for on the sample, if there is one. What is found then takes its pick of the whole matrix."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine.stages import Run
from dcc.models.poneocc.prepare.column_effects import ColumnEffects, find_column_effects
from dcc.models.poneocc.prepare.scaling import ValidMask, find_valid


@dataclass(frozen=True)
class SearchedPart:
    """`columns` are the positions of a sample of columns."""

    run: Run
    valid: ValidMask
    effects: ColumnEffects
    columns: np.ndarray | None = None
    column_share: float = 1


@contextmanager
def searched_part(run: Run, valid: ValidMask, effects: ColumnEffects) -> Iterator[SearchedPart]:
    part = SearchedPart(run, valid, effects)
    if (sample := valid.sample or valid.column_sample) is None:
        yield part
        return
    with run.in_memory(sample.matrix) as local:
        if valid.sample:
            part = SearchedPart(local, valid.of_scaled_rows(len(sample.positions)), effects)
        else:
            # The rows may vary only in columns that the sample lacks.
            with suppress(InputError):
                narrow, share = (
                    find_valid(local.engine, cleaning=valid.cleaning.at(sample.positions)),
                    len(sample.positions) / valid.shape[1],
                )
                own = find_column_effects(local.engine, narrow)
                part = SearchedPart(local, narrow, own, sample.positions, share)
        yield part
