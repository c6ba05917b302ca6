"""dcc beside its peers, as ratios."""
