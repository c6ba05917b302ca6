"""The estimators. A new model is a folder here, and an entry in `built_in.py`."""
