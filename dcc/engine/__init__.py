"""Sweeps over row blocks, the executors that run them, and the fit loop."""
