"""The first stages of a fit of several views: each is summarised, and gets its likelihood, on its own."""

from dataclasses import replace
from functools import partial

import numpy as np

from dcc.engine.sample import is_sampled
from dcc.engine.session import Engine
from dcc.engine.stages import Run
from dcc.matrix.batches import Batches
from dcc.matrix.views import View, own_rows
from dcc.models.bayes.chains import data_of
from dcc.models.bayes.data.residuals import with_adapted_likelihoods
from dcc.models.bayes.data.summary import DataSummary, sample_share, summarise_data
from dcc.models.bayes.data.views import Views, with_rows_of_each
from dcc.prepare.views import naming_faults

# Beside that of a standardised number, if two categories are one standard deviation apart and equally common.
_CATEGORY_VARIANCE = 0.25


def prepared_views(run: Run, likelihoods: list[str], batches: Batches | None, takes_sample: bool) -> Views:
    share = sample_share(run.matrix) if takes_sample else 0.0
    summaries = run.once("summarise", partial(_summaries, likelihoods, batches, share), 0.1)
    if not all(summary.sample for summary in summaries):
        summaries = [replace(summary, sample=None) for summary in summaries]
    each, views = [], run.matrix.views
    for number, (view, summary) in enumerate(zip(views, summaries, strict=True)):
        part = _size_of(view) / sum(_size_of(other) for other in views if other.name == view.name)
        each.append(replace(data_of(summary, view.matrix, {}, None), number=number, positions=view.rows, part=part))
    return Views(tuple(with_adapted_likelihoods(run, each, until=0.15)))


def _size_of(view: View) -> float:
    """In a table, every heading counts. The parts of one have the same name."""
    if (columns := view.matrix.columns.categories) is None or columns.is_number.all():
        return view.matrix.shape[1]
    return _CATEGORY_VARIANCE * len(set(columns.headings))


def _summaries(likelihoods: list[str], batches: Batches | None, share: float, engine: Engine) -> list[DataSummary]:
    """Measurements are standardised, or their columns' clusters would be spent on levels that say nothing of rows."""
    is_taken, summaries = is_sampled(np.arange(engine.matrix.shape[0]), share), []
    if share:
        is_taken = with_rows_of_each(is_taken, [view.rows for view in engine.matrix.views])
    for number, (view, likelihood) in enumerate(zip(engine.matrix.views, likelihoods, strict=True)):
        summarise = partial(summarise_data, likelihood=likelihood, sampled_axis="rows", is_view=True)
        own_share = own_rows(is_taken, view.rows) if share else 0.0
        with naming_faults(view.name):
            summaries.append(summarise(engine.of_view(number), batches=_batches_of(view, batches), share=own_share))
    return summaries


def _batches_of(view: View, batches: Batches | None) -> Batches | None:
    """Those that it has items of, if they are several."""
    if batches is None:
        return None
    used, codes = np.unique(
        own_rows(batches.codes, view.rows if batches.axis == "rows" else view.columns), return_inverse=True
    )
    return replace(batches, names=batches.names[used], codes=codes.astype(np.int32)) if len(used) > 1 else None
