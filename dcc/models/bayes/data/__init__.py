"""The matrix as the Bayesian models see it: its summary, its entries, and its rows and columns as items."""
