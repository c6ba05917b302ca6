"""Samples that are small enough for the tests' matrices to get one."""

from dcc.engine.sample import SampleSize


def shrink_samples(patch):
    patch("dcc.models.bayes.data.summary.FOR_CHAINS", SampleSize(400, 256, 2**24, per_position=200))
    patch("dcc.models.poneocc.prepare.scaling.ROWS_FOR_COCLUSTERS", SampleSize(float("inf"), 512, 40_000))
    patch("dcc.models.bayes.ldcc.estimator.FOR_MIXTURES", SampleSize(400, 256, 2**24, per_position=200))
