"""Matrices with known structure. Rows are generated when read, so they can be of any size."""

from dcc.datasets.synthetic import make_checkerboard, make_mondrian, make_planted, make_ratings

__all__ = ["make_checkerboard", "make_mondrian", "make_planted", "make_ratings"]
