"""The one selection among all candidates, and the list that comes of it."""
