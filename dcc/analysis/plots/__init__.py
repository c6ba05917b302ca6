"""Matplotlib figures of a result."""
