import pytest

from dcc.engine.cluster import local_cluster


@pytest.fixture(scope="session")
def cluster():
    """A client of two worker processes. It is not the default client, so tests must pass it."""
    with local_cluster(2) as client:
        yield client
