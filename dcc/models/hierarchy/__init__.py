"""A tree over fine clusters, and the rule that chooses a level of it."""
