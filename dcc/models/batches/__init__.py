"""Estimating the effects of batches, for any model."""
