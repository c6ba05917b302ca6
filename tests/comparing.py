from dataclasses import replace

import numpy as np

from dcc.storage.records import encode


def assert_identical(one, other, but=()):
    """Everything that two fitted models would save is the same, bit for bit, but for its path and some options."""
    ours, theirs = {}, {}
    fits = [replace(own._fit, origin=None, options=own._fit.options | dict.fromkeys(but)) for own in (one, other)]
    assert encode(fits[0], ours, "") == encode(fits[1], theirs, "")
    for name, values in ours.items():
        np.testing.assert_array_equal(values[:], theirs[name][:], name)
