"""The first stages of a fit of several views: each is summarised, and gets its likelihood, on its own."""

from dataclasses import replace
from functools import partial

import numpy as np

from dcc.engine.sample import is_sampled
from dcc.engine.session import Engine
from dcc.engine.stages import Run
from dcc.matrix.batches import Batches
from dcc.matrix.views import View, own_rows
from dcc.models.bayes.data.items import Data
from dcc.models.bayes.data.residuals import with_adapted_likelihoods
from dcc.models.bayes.data.summary import DataSummary, sample_share, summarise_data
from dcc.models.bayes.data.views import Views, with_rows_of_each
from dcc.models.bayes.likelihoods.features import join_features
from dcc.prepare.views import naming_faults


def prepared_views(run: Run, likelihoods: list[str], batches: Batches | None, takes_sample: bool) -> Views:
    share = sample_share(run.matrix) if takes_sample else 0.0
    summaries = run.once("summarise", partial(_summaries, likelihoods, batches, share), 0.1)
    if not all(summary.sample for summary in summaries):
        summaries = [replace(summary, sample=None) for summary in summaries]
    each = []
    for number, (view, summary) in enumerate(zip(run.matrix.views, summaries, strict=True)):
        sides = (join_features(None, names, "") for names in (view.matrix.rows, view.matrix.columns))
        each.append(Data(summary, *sides, summary.form(), number=number, positions=view.rows))
    return Views(tuple(with_adapted_likelihoods(run, each, until=0.15)))


def _summaries(likelihoods: list[str], batches: Batches | None, share: float, engine: Engine) -> list[DataSummary]:
    """Measurements are standardised, or their columns' clusters would be spent on levels that say nothing of rows."""
    is_taken, summaries = is_sampled(np.arange(engine.matrix.shape[0]), share), []
    if share:
        is_taken = with_rows_of_each(is_taken, [view.rows for view in engine.matrix.views])
    for number, (view, likelihood) in enumerate(zip(engine.matrix.views, likelihoods, strict=True)):
        options = {"batches": _batches_of(view, batches), "share": own_rows(is_taken, view.rows) if share else 0.0}
        with naming_faults(view.name):
            summaries.append(summarise_data(engine.of_view(number), likelihood, "rows", standardises=True, **options))
    return summaries


def _batches_of(view: View, batches: Batches | None) -> Batches | None:
    """Those that it has items of, if they are several."""
    if batches is None:
        return None
    used, codes = np.unique(
        own_rows(batches.codes, view.rows if batches.axis == "rows" else view.columns), return_inverse=True
    )
    return replace(batches, names=batches.names[used], codes=codes.astype(np.int32)) if len(used) > 1 else None
