"""The estimators. A new model is a folder here with a `SPEC`, and a line in `registry.py`."""
