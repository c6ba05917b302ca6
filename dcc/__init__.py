"""Co-clustering of matrices too large for memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dcc._utils.errors import InputError as InputError
from dcc.models.built_in import BUILT_IN as _BUILT_IN
from dcc.version import __version__ as __version__

if TYPE_CHECKING:
    from dcc import datasets as datasets
    from dcc import metrics as metrics
    from dcc import plots as plots
    from dcc.analysis.associations.table import associate as associate
    from dcc.analysis.comparing import compare as compare
    from dcc.analysis.enrichment import enrich as enrich
    from dcc.analysis.export import export as export
    from dcc.analysis.markers.table import markers as markers
    from dcc.analysis.pseudobulk import pseudobulk as pseudobulk
    from dcc.analysis.report.page import report as report
    from dcc.datasets.splitting import holdout as holdout
    from dcc.engine.jobs.handle import Job as Job
    from dcc.models.bayes.ensemble.estimator import Ensemble as Ensemble
    from dcc.models.bayes.ldcc.estimator import LDCC as LDCC
    from dcc.models.bayes.mondrian.estimator import Mondrian as Mondrian
    from dcc.models.bayes.nbcc.estimator import NBCC as NBCC
    from dcc.models.bayes.recommender.estimator import Recommender as Recommender
    from dcc.models.bayes.transferring import transfer as transfer
    from dcc.models.loading import load as load
    from dcc.models.poneocc.estimator import PONEOCC as PONEOCC
    from dcc.models.submitting import attach as attach
    from dcc.models.submitting import submit as submit
    from dcc.models.triclustering.estimator import Triclustering as Triclustering
    from dcc.prepare.matrix import Matrix as Matrix
    from dcc.prepare.opening import convert as convert
    from dcc.prepare.opening import open as open
    from dcc.results.cocluster import Cocluster as Cocluster

# Imported on first use, so that the command line and Dask workers start quickly.
_HOMES = {
    **{spec.name: spec.module for spec in _BUILT_IN},
    "Cocluster": "dcc.results.cocluster",
    "Job": "dcc.engine.jobs.handle",
    "Matrix": "dcc.prepare.matrix",
    "associate": "dcc.analysis.associations.table",
    "attach": "dcc.models.submitting",
    "compare": "dcc.analysis.comparing",
    "convert": "dcc.prepare.opening",
    "enrich": "dcc.analysis.enrichment",
    "export": "dcc.analysis.export",
    "holdout": "dcc.datasets.splitting",
    "load": "dcc.models.loading",
    "markers": "dcc.analysis.markers.table",
    "open": "dcc.prepare.opening",
    "pseudobulk": "dcc.analysis.pseudobulk",
    "report": "dcc.analysis.report.page",
    "submit": "dcc.models.submitting",
    "transfer": "dcc.models.bayes.transferring",
}
_MODULES = ("datasets", "metrics", "plots")

__all__ = ["InputError", *_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"dcc.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'dcc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
