"""Predictions from a posterior: for cells, for whole rows, and for rows that the fit never saw."""
