"""What the user should know about a finished fit."""

import numpy as np

from dcc.matrix.names import listed
from dcc.models.poneocc.counts import faintest
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.sizes import FEW_CELLS
from dcc.results.fit import Fit

# Columns differ grossly if their levels explain this share of a row, or their spreads differ by this factor.
_GROSS_SHARE = 0.15
_GROSS_RATIO = 4


def notes_on(fit: Fit) -> list[str]:
    batches, unused = fit.result.batches, "constant or all-missing"
    rows = (
        ("constant, all-missing or nearly empty" if faintest(fit) else unused)
        + " row(s)"
        + " within batches" * bool(batches)
    )
    notes = [
        f"Left out {len(positions):,} {noun}: {listed(names.index[positions])}."
        for noun, positions, names in [
            (rows, fit.result.left_out_rows, fit.rows),
            (
                f"{unused} column(s){', or alone in a batch' if batches else ''}",
                fit.result.left_out_columns,
                fit.columns,
            ),
        ]
        if len(positions)
    ]
    if fit.result.column_effects and (differences := _gross_differences(fit.result.column_effects)):
        notes.append(
            f"The columns differ grossly: {' and '.join(differences)}. The p-values allow for that. "
            "If it is an artefact, such as of sequencing depth, normalise the columns first."
        )
    if not len(fit.result.scores) and fit.options["significance"] and fit.rows.size * fit.columns.size < FEW_CELLS:
        notes.append(
            "No significant co-cluster was found, but so small a matrix may hold too little evidence for the test. "
            "significance=None (--significance 1) lists the best ones untested."
        )
    elif not len(fit.result.scores):
        wanted = "significant co-cluster" if fit.options["significance"] else "co-cluster"
        other = "residue" if fit.options["measure"] == "auto" else "auto"
        notes.append(
            f"No {wanted} was found. Try measure={other!r} or a larger effort; "
            "for a grid of blocks that covers the matrix, use NBCC."
        )
    return notes


def _gross_differences(effects: ColumnEffects) -> list[str]:
    differences = []
    if effects.trend_share > _GROSS_SHARE:
        differences.append(f"their levels explain {effects.trend_share:.0%} of a typical row's variance")
    low, high = np.quantile(effects.spreads, [0.05, 0.95])
    if high > _GROSS_RATIO * low:
        differences.append(f"some have {high / low:.1f} times the spread of others")
    return differences
