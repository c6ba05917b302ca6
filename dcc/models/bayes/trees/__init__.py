"""Nested cuts of a grid: the Mondrian process, its moves, and the search for a good tree."""
