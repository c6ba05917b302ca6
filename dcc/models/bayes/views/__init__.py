"""Fits of several matrices on the same rows, and of tables that mix numbers with categories."""
