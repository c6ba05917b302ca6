import sys
from contextlib import ExitStack

import dask
import pytest

from dcc.engine.cluster import local_cluster

# Dask's monitoring takes about a sixth of a core, and the shared cluster is idle for most of a run.
SELDOM_MONITORED = {
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "500ms",
    "distributed.worker.memory.monitor-interval": "1s",
    "distributed.worker.profile.enabled": False,
}


@pytest.fixture(scope="session")
def cluster():
    """A client of two worker processes. It is not the default client, so tests must pass it."""
    with ExitStack() as stack:
        # Only while it starts, so that clusters which tests start have Dask's defaults.
        with dask.config.set(SELDOM_MONITORED):
            client = stack.enter_context(local_cluster(2))
        yield client


@pytest.fixture(autouse=True)
def _closing_figures():
    """pyplot warns at the 21st open figure, in whichever test that is."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
