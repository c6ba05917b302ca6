"""LDCC's Gibbs sampler against tomotopy's, and its time to a good RMSE against Surprise's, on MovieLens 100K."""

import numpy as np
import surprise
import tomotopy

import dcc
from benchmarks.harness.measuring import sampling_times, seconds, show_ratio
from benchmarks.harness.ratings import movielens, rmse
from benchmarks.harness.settings import cases, repeats


def sweeps(ratings):
    """For tomotopy, a user is a document and a film a word, so both visit the same entries."""
    topics = tomotopy.LDAModel(k=20, seed=0)
    for _, films in ratings.groupby("row").column:
        topics.add_doc(films.astype(str).tolist())
    # It would otherwise spend some of its time on its priors.
    topics.optim_interval = 0
    topics.train(200, workers=1)
    model, matrix = dcc.LDCC(n_row_clusters=20, n_column_clusters=20, max_iter=200), dcc.open(ratings)

    def our_sweep():
        return np.median(sampling_times(model, matrix, n_threads=1))

    # Turn about, so that both meet the same disturbances.
    times = [(our_sweep(), seconds(lambda: topics.train(20, workers=1), 5) / 20) for _ in repeats(5)]
    ours, theirs = len(ratings) / np.median(times, axis=0)
    details = f"dcc {ours / 1e6:.1f}, tomotopy {theirs / 1e6:.1f} million a second"
    show_ratio("LDCC entries / tomotopy tokens, one thread", ours / theirs, ">= 1.5", details)


def first_to_reach(goal, attempts):
    """The setting, time and RMSE of the first attempt that reaches `goal`, or else of the best."""
    tried = []
    for setting, fit, score in attempts:
        tried.append((setting, seconds(fit, 3), score()))
        if tried[-1][2] <= goal:
            break
    return min(tried, key=lambda attempt: attempt[2])


def our_attempts(train, test):
    for n_sweeps in cases((10, 20, 40, 80, 160, 320, 640)):
        model = dcc.LDCC(max_iter=n_sweeps)
        yield (
            f"{n_sweeps} sweeps",
            lambda model=model: model.fit(train, n_threads=1),
            lambda model=model: rmse(model, test),
        )


def their_attempts(train, test):
    data = surprise.Dataset.load_from_df(train, surprise.Reader(rating_scale=(1, 5))).build_full_trainset()
    for n_epochs in (1, 2, 5, 10, 20, 40):
        model = surprise.CoClustering(n_epochs=n_epochs, random_state=0)

        def score(model=model):
            return np.sqrt(
                np.mean([(model.predict(row, column).est - value) ** 2 for row, column, value in test.values])
            )

        yield f"{n_epochs} epochs", lambda model=model: model.fit(data), score


def run():
    sweeps(ratings := movielens())
    split = dcc.holdout(ratings)
    ours, theirs = first_to_reach(0.94, our_attempts(*split)), first_to_reach(0.96, their_attempts(*split))
    details = "dcc {}: {:.2f} s, RMSE {:.3f}; Surprise {}: {:.2f} s, {:.3f}".format(*ours, *theirs)
    show_ratio(
        "Surprise to RMSE 0.96 / LDCC to 0.94, in time", (ours[2] <= 0.94) * theirs[1] / ours[1], ">= 1", details
    )
