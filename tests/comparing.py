import numpy as np

from dcc.storage.records import encode


def assert_identical(one, other):
    """Everything that two fitted models would save is the same, bit for bit."""
    ours, theirs = {}, {}
    assert encode(one._fit, ours, "") == encode(other._fit, theirs, "")
    for name, values in ours.items():
        np.testing.assert_array_equal(values[:], theirs[name][:], name)
