from dataclasses import replace

import numpy as np

from dcc.storage.records import encode


def assert_identical(one, other):
    """Everything that two fitted models would save is the same, bit for bit, but for the input's path."""
    ours, theirs = {}, {}
    assert encode(replace(one._fit, origin=None), ours, "") == encode(replace(other._fit, origin=None), theirs, "")
    for name, values in ours.items():
        np.testing.assert_array_equal(values[:], theirs[name][:], name)
