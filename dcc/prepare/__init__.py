"""The matrix that users hold: opening it, and the steps that prepare it for a fit."""
