"""From a log of who chose what to recommendations, also for a user whom the fit never saw.

python ratings.py              on generated data
python ratings.py ratings.csv  on your own (user, item) or (user, item, rating) table
"""

import sys

import numpy as np
import pandas as pd

import dcc


def generated_log():
    """Three kinds of users, each of which mostly chooses from its own third of the items."""
    is_own = np.arange(600)[:, None] % 3 == np.arange(150) % 3
    users, items = np.nonzero(np.random.default_rng(0).random(is_own.shape) < np.where(is_own, 0.4, 0.02))
    return pd.DataFrame({"user": users, "item": items})


log = dcc.open(sys.argv[1] if sys.argv[1:] else generated_log(), absent="missing")
train, test = dcc.holdout(log, 0.2)
model = dcc.Recommender().fit(train)
picks = model.recommend(train, 10)
print(f"held-out NDCG@10: {dcc.metrics.ndcg(picks, test):.3f}")
print(picks.head(5).to_string(index=False))

# Cold start: a newcomer chooses a few items, and is placed without refitting.
first_visit = pd.DataFrame({"user": "newcomer", "item": picks.column[:5]})
print(model.recommend(first_visit, 3).to_string(index=False))
