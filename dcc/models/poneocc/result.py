"""What a fit keeps."""

import numpy as np

from dcc.engine.session import Engine
from dcc.matrix.batches import Batches
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.selection.found import Found
from dcc.models.poneocc.signatures import RowScales, Signature, signatures_of
from dcc.results.overlapping import Ragged
from dcc.storage.records import record


@record("PoneoccResult")
class PoneoccResult:
    """The co-clusters, best first, and the positions that took no part. Format 1 ends with `settings`."""

    rows: Ragged
    signs: Ragged
    columns: Ragged
    profiles: Ragged
    scores: np.ndarray
    coherences: np.ndarray
    log_p_values: np.ndarray
    left_out_rows: np.ndarray
    left_out_columns: np.ndarray
    settings: dict[str, float]
    effect_sizes: np.ndarray | None = None
    stabilities: np.ndarray | None = None
    signatures: tuple[Signature, ...] | None = None
    controls: RowScales | None = None
    column_effects: ColumnEffects | None = None
    batches: Batches | None = None

    @classmethod
    def of(
        cls,
        engine: Engine,
        valid: ValidMask,
        effects: ColumnEffects,
        found: list[Found],
        settings: dict[str, float],
        batches: Batches | None,
    ) -> "PoneoccResult":
        signatures, controls, stabilities = signatures_of(engine, valid, effects, found, batches)
        return cls(
            Ragged.of([one.rows for one in found], np.int64),
            Ragged.of([one.signs for one in found], np.int8),
            Ragged.of([valid.columns[one.columns] for one in found], np.int64),
            Ragged.of([one.profile for one in found], np.float64),
            np.array([one.score for one in found], np.float64),
            np.array([one.coherence for one in found], np.float64),
            np.array([one.log_p_value for one in found], np.float64),
            np.flatnonzero(~valid.usable_rows),
            np.setdiff1d(np.arange(engine.matrix.shape[1]), valid.columns),
            settings,
            np.array([one.effect_size for one in found], np.float64),
            stabilities,
            signatures,
            controls,
            effects,
            batches,
        )
