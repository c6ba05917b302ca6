"""What users conclude from a fit."""
