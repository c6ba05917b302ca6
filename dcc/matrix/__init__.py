"""The lazy matrix, its row blocks, and the readers that produce it."""
