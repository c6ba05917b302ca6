"""`python -m benchmarks` runs the parts that `parts.py` lists. A folder or file is a section of docs/benchmarks.md."""
