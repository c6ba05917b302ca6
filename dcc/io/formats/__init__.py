"""One reader per format. Each returns a `Matrix`, and `io/dispatch.py` picks among them."""
