"""The lazy matrix, its row blocks and its names."""
