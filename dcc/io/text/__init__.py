"""Delimited text: the one place where a file's layout is guessed."""
