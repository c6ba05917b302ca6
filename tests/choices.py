"""Planted counts, and a log of who chose what."""

import numpy as np
import pandas as pd
import scipy.sparse


def planted_counts(shape=(240, 90), n_groups=3, seed=0):
    """Row i and column j are in groups i % n_groups and j % n_groups. Counts are ten times as common within a group."""
    rows, columns = (np.arange(size) % n_groups for size in shape)
    rng = np.random.default_rng(seed)
    rates = np.where(rows[:, None] == columns, 1, 0.1) * rng.gamma(8, 1 / 8, (shape[0], 1))
    return scipy.sparse.csr_array(rng.poisson(rates).astype(np.float32))


def planted_log(n_users=150, n_items=60, seed=0):
    """Users choose half the items of their own group of three, and few others. Names are like "u7" and "i7"."""
    rng = np.random.default_rng(seed)
    is_own = np.arange(n_users)[:, None] % 3 == np.arange(n_items) % 3
    users, items = np.nonzero(rng.random(is_own.shape) < np.where(is_own, 0.5, 0.02))
    return pd.DataFrame({"user": [f"u{user}" for user in users], "item": [f"i{item}" for item in items]})


def groups_of(names):
    return np.array([int(name[1:]) % 3 for name in names])
