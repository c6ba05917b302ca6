"""What a fit finds. Everything that shows, exports or stores a fit reads a `Result`, and never a model."""
