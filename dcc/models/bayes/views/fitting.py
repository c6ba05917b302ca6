"""From the views that were swept, back to those that the user gave."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from dcc.engine import statistics
from dcc.matrix.digest import Digest
from dcc.matrix.matrix import Matrix
from dcc.matrix.views import Positions
from dcc.models.bayes.posterior.joint import JointResult
from dcc.models.bayes.posterior.result import BayesResult
from dcc.models.bayes.views.profiles import with_column_sums
from dcc.prepare.views import views_of
from dcc.results.fit import Fit, ViewFit


class ViewResult(NamedTuple):
    result: BayesResult
    digest: Digest | None


def joint_fit(matrix: Matrix, swept: Fit, client: Any) -> Fit:
    """`swept` is the fit of `as_swept(matrix)`."""
    return replace(_fit_of(matrix, None, swept, iter(swept.result), client), notes=swept.notes)


def _fit_of(matrix: Matrix, rows: Positions, swept: Fit, results: Iterator[ViewResult], client: Any) -> Fit:
    result: Any
    if views := views_of(matrix):
        fits = [
            _fit_of(view.matrix, rows if view.rows is None else view.rows, swept, results, client) for view in views
        ]
        result = JointResult(
            tuple(ViewFit(view.name, view.rows, view.columns, fit) for view, fit in zip(views, fits, strict=True))
        )
        digest = None if matrix.views else statistics.digest(matrix, client)
    else:
        result, digest = next(results)
    fit = replace(Fit.of(matrix, result), options=swept.options, history=swept.history, digest=digest)
    return with_column_sums(fit, matrix, rows, client)
