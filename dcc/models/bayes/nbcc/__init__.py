"""NBCC and FE-NBCC: one label per row and column, under Pitman-Yor priors."""
