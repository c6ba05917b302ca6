"""The estimators and their algorithms."""

MODELS = ("PONEOCC", "LDCC", "NBCC", "Mondrian", "Ensemble")
